import inspect
import logging
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from barnsight import Analyzer, BarnsightError
from barnsight.backends import int8_choice
from barnsight.backends.engines import PROFILES, build_engine
from barnsight.bundle.bundle import Bundle
from barnsight.bundle.nets import NET_NAMES
from tests.support import fake_gpu
from tests.tensorrt.parity import assert_same_faces

rtx = pytest.importorskip("tensorrt_rtx", reason="needs the tensorrt-test extra")
pytestmark = pytest.mark.filterwarnings("ignore:Use :DeprecationWarning")


@pytest.mark.parametrize("precision", ["fp16", "fp32"])
@pytest.mark.parametrize("net", NET_NAMES)
def test_real_engines_build_from_the_shipped_nets(net, precision):
    model = Bundle.open().onnx(net, precision)
    assert len(build_engine(rtx, model, PROFILES[net])[0]) > len(model) / 4


def test_a_real_engine_builds_from_the_species_net():
    model = Bundle.open().onnx("species", "fp16")
    assert len(build_engine(rtx, model, PROFILES["species"])[0]) > len(model) / 4


def test_a_graph_that_does_not_parse_is_an_error():
    with pytest.raises(BarnsightError, match="cannot parse"):
        build_engine(rtx, b"baa", PROFILES["pose"])


@pytest.mark.parametrize(
    "double", [fake_gpu.Runtime, fake_gpu.ICudaEngine, fake_gpu.IExecutionContext]
)
def test_the_double_keeps_the_real_signatures(double):
    public = {name: member for name, member in vars(double).items() if not name.startswith("_")}
    assert public
    for name, member in public.items():
        real = getattr(getattr(rtx, double.__name__), name)
        assert isinstance(member, property) == isinstance(real, property)
        if not isinstance(member, property):
            overloads = re.findall(rf"{name}\((self: .*)\) ->", real.__doc__)
            required = [re.findall(r"(\w+): [^=,]+(?:,|$)", overload) for overload in overloads]
            assert [
                p.name
                for p in inspect.signature(member).parameters.values()
                if p.default is p.empty
            ] in required


def test_auto_picks_tensorrt_says_so_and_finds_the_same_faces(gpu, analyzer, two_sheep, caplog):
    caplog.set_level(logging.INFO, "barnsight")
    on_gpu = Analyzer()
    assert (on_gpu.backend.name, on_gpu.backend.precision) == ("tensorrt", "fp16")
    assert "Back end: tensorrt" in caplog.text and on_gpu.backend.problem is None
    with ThreadPoolExecutor(1) as other_thread:
        other_thread.submit(assert_same_faces, on_gpu, analyzer, two_sheep).result()


def test_workers_share_the_gpu_and_a_few_contexts(gpu, two_sheep):
    on_gpu = Analyzer()
    images = [two_sheep[:, :width] for width in (704, 640, 560, 480, 400)]
    alone, gpu.context_shapes = list(map(on_gpu.analyze, images)), []
    assert on_gpu.backend.workers > 1 and len(alone[0]) == 2
    with ThreadPoolExecutor(on_gpu.backend.workers) as workers:
        assert list(workers.map(on_gpu.analyze, images)) == alone
    on_gpu.analyze(two_sheep[:380, :670])
    assert not gpu.context_shapes and gpu.library.launches > 20


@pytest.mark.parametrize(
    ("call", "error"), [("cuStreamBeginCapture_v2", 900), ("cuGraphLaunch", 0)]
)
def test_a_graph_that_is_refused_or_does_nothing_is_not_used(gpu, analyzer, two_sheep, call, error):
    setattr(gpu.library, call, lambda *_: error)
    assert_same_faces(Analyzer(backend="tensorrt"), analyzer, two_sheep)


@pytest.mark.parametrize("net", NET_NAMES)
def test_real_engines_build_with_every_layer_in_int8(net):
    from barnsight_calibration.quantising import Quantiser

    bundle = Bundle.open()
    images = bundle.arrays(bundle.manifest.self_check)[f"{net}.images"]
    quantiser = Quantiser(bundle.onnx(net, "fp16"), [images])
    assert build_engine(rtx, quantiser.model(quantiser.layers), PROFILES[net])[0]


@pytest.mark.parametrize(
    ("broken", "int8_seconds", "asked", "used"),
    [
        ((), 1, "auto", "int8"),
        ((), 1.9, "auto", "fp16"),
        ((), 9, "int8", "int8"),
        (("int8",), 1, "int8", "fp16"),
        (("int8", "fp16"), 1, "auto", "fp32"),
        ((), 1, "fp32", "fp32"),
    ],
)
def test_the_precision_is_the_fastest_that_passes_the_self_check(
    gpu, int8_bundle, monkeypatch, broken, int8_seconds, asked, used
):
    spoilt = [int8_bundle.onnx("pose", precision) for precision in broken]
    gpu.spoil = lambda model, values: values + 5 * (model in spoilt)
    monkeypatch.setattr(int8_choice, "speedup", lambda *_: 2 / int8_seconds)
    assert Analyzer(int8_bundle.folder, "tensorrt", precision=asked).backend.precision == used


def test_an_fp16_engine_that_gives_nan_is_replaced_by_fp32(gpu):
    half = Bundle.open().onnx("pose", "fp16")
    gpu.spoil = lambda model, values: values * np.nan if model == half else values
    backend = Analyzer(backend="tensorrt").backend
    assert (backend.name, backend.precision) == ("tensorrt", "fp32")


def test_engines_that_drift_are_never_used(gpu):
    gpu.spoil = lambda _, values: values + 0.5
    backend = Analyzer().backend
    assert backend.name == "cpu" and "fail the self-check" in backend.problem
    assert not backend.awaits_driver
    with pytest.raises(BarnsightError, match="fail the self-check"):
        Analyzer(backend="tensorrt")


def test_without_a_driver_tensorrt_is_not_touched(gpu, caplog):
    def init():
        raise gpu.pycuda.driver.Error("cuInit failed")

    caplog.set_level(logging.INFO, "barnsight")
    gpu.pycuda.driver.init, gpu.tensorrt.Runtime = init, pytest.fail
    backend = Analyzer().backend
    assert backend.name == "cpu" and backend.awaits_driver
    assert "cuInit failed" in backend.problem and backend.problem in caplog.text
    with pytest.raises(BarnsightError, match=r"cannot run: CUDA finds no usable GPU \(cuInit"):
        Analyzer(backend="tensorrt")


def test_an_old_tensorrt_is_named(gpu):
    gpu.tensorrt.__version__ = "8.6.1"
    with pytest.raises(BarnsightError, match=r"8\.6\.1 is older than 10\.3"):
        Analyzer(backend="tensorrt")
