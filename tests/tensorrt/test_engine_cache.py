"""What is built again at the next start, and what is not."""

import os
import shutil

import numpy as np
import pytest

from barnsight import Analyzer, BarnsightError
from barnsight.bundle.bundle import Bundle
from barnsight_export.cli import engine

pytestmark = pytest.mark.filterwarnings("ignore:Use :DeprecationWarning")


def start(gpu, bundle=None, **options):
    """Open an analyzer. Return its precision, and how many builds that took."""
    before = gpu.builds
    backend = Analyzer(bundle and bundle.folder, **options).backend
    return f"{backend.name} {backend.precision}", gpu.builds - before


def test_engines_are_cached_and_rebuilt_when_stale_or_damaged(gpu, tmp_path):
    engine(state_dir=tmp_path)
    Analyzer(state_dir=tmp_path)
    assert gpu.builds == 3
    cached = next((tmp_path / "engines").glob("*.engine"))
    cached.write_bytes(cached.read_bytes()[:-1])
    Analyzer(state_dir=tmp_path)
    assert gpu.builds == 4
    gpu.tensorrt.__version__ = "11.4.0"
    Analyzer(state_dir=tmp_path)
    assert gpu.builds == 7
    gpu.name = "Another GPU"
    Analyzer(state_dir=tmp_path)
    assert gpu.builds == 10
    kept = sorted(file.suffix for file in (tmp_path / "engines").iterdir())
    assert kept == [".engine", ".engine", ".engine", ".timings"]
    gpu.sources.clear()  # as after a new driver, the stored engines no longer load
    assert Analyzer(state_dir=tmp_path).backend.precision == "fp16" and gpu.builds == 13


def test_kernel_timings_pass_from_one_build_to_the_next(gpu):
    Analyzer()
    assert [bool(timings) for timings in gpu.timings_given] == [False, True, True]


def test_each_power_mode_keeps_its_own_engines(gpu):
    builds = []
    for gpu.multiprocessors in (8, 16, 8, 16):
        builds.append(start(gpu)[1])
    assert builds == [3, 3, 0, 0]


def test_a_stored_engine_that_fails_its_self_check_is_built_anew_without_the_old_timings(gpu):
    start(gpu)
    gpu.timings_given.clear()
    gpu.spoil = lambda _, values: values * np.nan if gpu.builds == 3 else values
    assert [start(gpu), start(gpu)] == [("tensorrt fp16", 3), ("tensorrt fp16", 0)]
    assert not gpu.timings_given[0]


def test_an_engine_that_fails_again_is_left_alone_until_it_is_asked_for(gpu, caplog):
    start(gpu)
    half, sound = Bundle.open().onnx("pose", "fp16"), gpu.spoil
    gpu.spoil = lambda model, values: values + 5 * (model == half)
    assert [start(gpu), start(gpu)] == [("tensorrt fp32", 5), ("tensorrt fp32", 0)]
    assert "`edge-export engine` tries again" in caplog.text
    gpu.spoil = sound
    engine()
    assert start(gpu) == ("tensorrt fp16", 0)


def test_a_failed_int8_build_is_not_repeated(gpu, int8_bundle):
    gpu.refuses = lambda model: model == int8_bundle.onnx("detector", "int8")
    starts = [start(gpu, int8_bundle) for _ in range(2)]
    assert starts == [("tensorrt fp16", 4), ("tensorrt fp16", 0)]


def test_nor_is_one_that_killed_the_process(gpu, int8_bundle, tmp_path):
    def crash(_):
        shutil.copytree(tmp_path / "state", tmp_path / "as-it-died")
        raise KeyboardInterrupt

    gpu.refuses = crash
    with pytest.raises(KeyboardInterrupt):
        start(gpu, int8_bundle)
    assert not list((tmp_path / "state/engines").iterdir())  # Ctrl-C is no failure
    gpu.refuses = lambda _: False
    assert start(gpu, int8_bundle, state_dir=tmp_path / "as-it-died") == ("tensorrt fp16", 3)


def test_a_gpu_that_could_build_nothing_for_a_while_is_not_given_up(gpu):
    gpu.refuses = lambda _: True
    assert start(gpu)[0].startswith("cpu ")
    gpu.refuses = lambda _: False
    assert start(gpu)[0] == "tensorrt fp16"


def test_root_leaves_nothing_in_the_services_folder(gpu, tmp_path, monkeypatch):
    if os.geteuid():
        pytest.skip("needs root")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "own"))
    (service := tmp_path / "service").mkdir()
    os.chown(service, 999, 999)
    assert start(gpu, state_dir=service) == ("tensorrt fp16", 3)
    with pytest.raises(BarnsightError, match="sudo -u barnsight"):
        engine(state_dir=service)
    assert not list(service.iterdir()) and list(tmp_path.glob("own/barnsight/engines/*.engine"))
