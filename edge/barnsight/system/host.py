"""Knows the computer that the daemon runs on: its folders, disks, hardware and systemd."""

import ctypes
import os
import shutil
import socket
import sys
from contextlib import suppress
from pathlib import Path

SERVICE_STATE = Path("/var/lib/barnsight")
JETSON_RELEASE = Path("/etc/nv_tegra_release")
NVIDIA_DEVICE = Path("/dev/nvidiactl")
PCI_DEVICES = Path("/sys/bus/pci/devices")
CPU_LISTS = Path("/sys/devices/system/cpu")

_NVIDIA_VENDOR, _DISPLAY_CLASS = "0x10de", "0x03"


def default_state_dir() -> Path:
    """Return the service's folder under systemd or its account, and else the user's own."""
    if from_systemd := os.environ.get("STATE_DIRECTORY"):
        return Path(from_systemd.split(":")[0])
    return SERVICE_STATE if Path.home() == SERVICE_STATE else personal_state_dir()


def personal_state_dir() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "barnsight"


def belongs_to_another(folder: Path) -> bool:
    """Tell whether the folder is another user's, who could not replace what we leave in it."""
    return nearest_existing(folder).stat().st_uid not in (0, os.geteuid())


def release_free_memory() -> None:
    """Give memory that has been freed back to the system, which glibc does only when asked."""
    getattr(ctypes.CDLL(None), "malloc_trim", int)(0)


def cores() -> int:
    """Count the cores that this process may run on."""
    return len(os.sched_getaffinity(0))


def cpu_features() -> str:
    """Return the kernel's list of the instructions that this CPU has."""
    lines = _read(Path("/proc/cpuinfo")).splitlines()
    return next((line for line in lines if line.startswith(("flags", "Features"))), "")


def has_cores_offline() -> bool:
    """Tell whether some cores are switched off, as most power modes of a Jetson Orin do."""
    return _read(CPU_LISTS / "online") != _read(CPU_LISTS / "present")


def has_gpu() -> bool:
    """Tell whether an NVIDIA GPU is fitted, also when its driver is not loaded."""
    on_the_bus = any(
        _read(device / "vendor") == _NVIDIA_VENDOR
        and _read(device / "class").startswith(_DISPLAY_CLASS)
        for device in PCI_DEVICES.glob("*")
    )
    return on_the_bus or JETSON_RELEASE.exists() or NVIDIA_DEVICE.exists()


def _read(kernel_file: Path) -> str:
    with suppress(OSError):
        return kernel_file.read_text().strip()
    return ""


def nearest_existing(path: Path) -> Path:
    return next(place for place in (path, *path.absolute().parents) if os.path.exists(place))  # noqa: PTH110


def free_bytes(folder: Path) -> int | None:
    """Return the free space on the disk that holds the folder, or would hold it."""
    with suppress(OSError):
        return shutil.disk_usage(nearest_existing(folder)).free
    return None


def temperature_celsius(thermal_dir: Path = Path("/sys/class/thermal")) -> float | None:
    """Return the reading of the hottest sensor."""
    readings = []
    for sensor in thermal_dir.glob("thermal_zone*/temp"):
        # A Jetson's powered-down zones fail to read, and read as None when they have no data.
        with suppress(OSError, TypeError, ValueError):
            readings.append(int(sensor.read_bytes()) / 1000)
    return max(readings, default=None)


def sd_notify(state: str) -> None:
    """Send systemd a state, such as READY=1. Outside a service it does nothing."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        address = "\0" + address[1:] if address.startswith("@") else address
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
            line.sendto(state.encode(), socket.MSG_DONTWAIT, address)


def restart_process() -> None:
    """Run this process's command anew. A service returns instead, for systemd to restart it."""
    if "NOTIFY_SOCKET" not in os.environ:
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
