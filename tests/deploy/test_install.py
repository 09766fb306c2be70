"""The installer, run for real under a scratch root."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.servers import program

REPOSITORY = Path(__file__).parents[2]
PYTHON = "/usr/bin/python3"


@pytest.fixture
def root():
    program("systemd-sysusers")
    if os.geteuid() or subprocess.run([PYTHON, "-c", "import ensurepip"]).returncode:
        pytest.skip("needs root, and Debian's python3-venv")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)  # the service's user must get in
        yield Path(folder)


def installer(root, *arguments, clone=REPOSITORY):
    command = [clone / "deploy/install.sh", "--root", root, "--cpu", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=1200)


def succeeds(root, *arguments):
    result = installer(root, *arguments)
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr[-2000:]
    return (root / "opt/barnsight").resolve()


def test_install_upgrade_refuse_roll_back_and_uninstall(root, tmp_path):
    settings, kept = root / "etc/barnsight/barn.yaml", root / "var/lib/barnsight/outbox"
    first = succeeds(root)
    assert subprocess.check_output([root / "usr/local/bin/barnsight", "--version"])
    assert (root / "etc/systemd/system/multi-user.target.wants/barnsight.service").is_symlink()
    assert settings.stat().st_mode & 0o777 == 0o640
    assert settings.stat().st_gid == kept.parent.stat().st_gid != 0
    assert "no earlier version" in installer(root, "rollback").stderr

    settings.write_text(mine := settings.read_text() + "smoothing: false\n")
    kept.write_text("unsent")
    second = succeeds(root)
    assert second != first

    broken = shutil.copytree(
        REPOSITORY, tmp_path / "clone", ignore=shutil.ignore_patterns(".*", "runs", "build")
    )
    (broken / "edge/barnsight/models/sheep/ert-0.npz").write_text("baa")
    assert "Nothing was switched" in installer(root, clone=broken).stderr
    assert set(first.parent.glob("[0-9]*")) == {first, second}
    assert (root / "opt/barnsight").resolve() == second

    assert [succeeds(root, "rollback") for _ in range(2)] == [first, second]
    succeeds(root, "uninstall")
    assert not list((root / "opt").iterdir()) and not list(root.rglob("barnsight.service"))
    assert (settings.read_text(), kept.read_text()) == (mine, "unsent")
    succeeds(root, "uninstall", "--purge")
    assert not settings.exists() and not kept.exists()


def test_on_a_jetson_pip_leaves_the_systems_opencv_numpy_and_tensorrt_in_charge(root):
    """The Jetson is a double: a Python whose own packages are like JetPack's."""
    system = root / "jetpack"
    version = subprocess.check_output(
        [PYTHON, "-c", "import sys; print('%d.%d' % sys.version_info[:2])"]
    )
    library = f"lib/python{version.decode().strip()}"
    shutil.copytree(
        Path("/usr", library), system / library, ignore=shutil.ignore_patterns("config-*")
    )
    (system / "bin").mkdir()
    python = shutil.copy(Path(PYTHON).resolve(), system / "bin/python3")
    packages = system / "lib/python3/dist-packages"
    pip = [sys.executable, "-m", "pip", "--python", PYTHON, "install", "--target", packages]
    subprocess.run([*pip, "opencv-python-headless==4.8.1.78", "numpy==1.26.*"], check=True)
    shutil.rmtree(next(packages.glob("opencv*.dist-info")))
    (packages / "tensorrt.py").write_text("__version__ = '10.3.0'\n")
    (root / "etc").mkdir()
    (root / "etc/nv_tegra_release").write_text("# R36 (release), REVISION: 4.3, BOARD: generic\n")
    (root / "etc/group").write_text("video:x:44:\n")

    version = succeeds(root, "--python", python)

    probe = "import cv2, numpy, tensorrt; print(cv2.__file__, numpy.__file__, tensorrt.__file__)"
    places = subprocess.check_output([version / "bin/python", "-c", probe], text=True).split()
    assert all(Path(place).is_relative_to(packages) for place in places)
    assert not list(version.glob("lib/*/site-packages/dlib*"))
    assert "video:x:44:barnsight" in (root / "etc/group").read_text()
