"""A GPU that is there but does not work, and cores that the power mode keeps offline."""

import os
import subprocess
import sys

import cv2
import pytest

from barnsight import Analyzer
from barnsight.backends import late_gpu
from barnsight.commands.checks.gpu import check_bundle_and_gpu
from barnsight.commands.demo import CLIP
from barnsight.settings.daemon import Settings
from barnsight.system import host
from testbed.servers import wait_until

LATE_DRIVER = """
from pathlib import Path
from unittest.mock import MagicMock

class Error(Exception): ...

def init():
    with Path(__file__).with_name("tries").open("a") as tries:
        tries.write("+")
    if not Path(__file__).with_name("loaded").exists():
        raise Error("cuInit failed: no CUDA-capable device is detected")

Device = Stream = Event = event_flags = device_attribute = MagicMock()
Device().compute_capability.return_value = 8, 7
"""


@pytest.fixture
def stubs(tmp_path, monkeypatch):
    """A folder whose modules this process and its children import before any others."""
    (folder := tmp_path / "stubs").mkdir()
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
    monkeypatch.syspath_prepend(folder)
    return folder


@pytest.fixture
def pycuda(stubs):
    """A pycuda whose driver answers once its folder holds the file `loaded`."""
    (folder := stubs / "pycuda").mkdir()
    (folder / "__init__.py").touch()
    (folder / "driver.py").write_text(LATE_DRIVER)
    yield folder
    for name in ("pycuda", "pycuda.driver"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    ("fitted", "choice", "is_problem"),
    [(True, "auto", True), (True, "cpu", False), (False, "auto", False)],
)
def test_an_unused_gpu_is_a_problem_unless_the_settings_ask_for_the_cpu(
    monkeypatch, tmp_path, fitted, choice, is_problem
):
    monkeypatch.setitem(sys.modules, "pycuda", None)
    monkeypatch.setattr(host, "has_gpu", lambda: fitted)
    given = {"backend": choice, "cameras": {"pen": {"url": str(CLIP)}}}
    bundle, gpu = check_bundle_and_gpu(Settings.model_validate(given), tmp_path)
    assert (bundle.verdict, gpu.verdict) == ("ok", "note" if is_problem else "ok")
    assert ("is not installed" in gpu.text and "installer" in gpu.text) == is_problem


def test_a_driver_that_comes_late_is_noticed(pycuda, monkeypatch):
    monkeypatch.setattr(late_gpu, "FIRST_PAUSE_SECONDS", 0.01)
    gpu = late_gpu.LateGpu(Analyzer().backend)
    wait_until(lambda: len((pycuda / "tries").read_text()) > 2)
    assert not gpu.arrived
    (pycuda / "loaded").touch()
    wait_until(lambda: gpu.arrived)


@pytest.mark.parametrize("aborts", [True, False])
def test_with_cores_offline_the_cpu_works_or_the_power_mode_is_named(stubs, two_sheep, aborts):
    (stubs / "present").write_text("0-11\n")
    (stubs / "online").write_text("0-7\n")
    if aborts:
        (stubs / "onnxruntime.py").write_text("import os\nos.abort()\n")
    cv2.imwrite(photo := str(stubs / "ewes.jpg"), two_sheep)
    program = (
        "import pathlib; from barnsight.commands import cli; from barnsight.system import host\n"
        f"host.CPU_LISTS = pathlib.Path({str(stubs)!r}); cli.main()"
    )
    command = [sys.executable, "-c", program, "analyze", "--backend", "cpu", photo]
    result = subprocess.run(command, capture_output=True, text=True, cwd=stubs)
    assert (result.returncode, result.stdout.count('"landmarks"')) == ((1, 0) if aborts else (0, 2))
    assert ("power mode" in result.stderr and "nvpmodel" in result.stderr) == aborts
    assert "damaged" not in result.stderr and "Traceback" not in result.stderr


@pytest.mark.parametrize("as_service", [False, True])
def test_the_daemon_reports_a_late_driver_and_starts_again_once_it_answers(
    barn, pycuda, monkeypatch, as_service
):
    if as_service:
        monkeypatch.setenv("NOTIFY_SOCKET", str(barn.folder / "systemd"))
    subscriber = barn.open_broker()
    barn.settings["backend"] = "auto"
    hurried = (
        "from barnsight.daemon import loop; from barnsight.backends import late_gpu\n"
        "loop.STATS_SECONDS = late_gpu.FIRST_PAUSE_SECONDS = late_gpu.MAX_PAUSE_SECONDS = 1"
    )
    daemon = barn.start_daemon(first=hurried, pen={"url": str(CLIP), "fps": 1})

    def reports(text):
        return any(text in health for health in subscriber.texts("health"))

    wait_until(lambda: reports("The GPU is not used, because CUDA finds no usable GPU"))
    (pycuda / "loaded").touch()
    if as_service:
        assert daemon.wait(60) == 0
    else:  # the same process, which now gets past the driver
        wait_until(lambda: reports("because TensorRT cannot be loaded"))
        assert daemon.poll() is None
