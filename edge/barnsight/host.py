"""The computer that the daemon runs on: its folders, its vital signs, and systemd."""

import os
import shutil
import socket
from contextlib import suppress
from pathlib import Path


def default_state_dir() -> Path:
    if from_systemd := os.environ.get("STATE_DIRECTORY"):
        return Path(from_systemd.split(":")[0])
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "barnsight"


def cores() -> int:
    """Those that this process may run on."""
    return len(os.sched_getaffinity(0))


def nearest_existing(path: Path) -> Path:
    return next(place for place in (path, *path.absolute().parents) if os.path.exists(place))  # noqa: PTH110


def free_bytes(folder: Path) -> int | None:
    """On the disk that holds the folder, or would."""
    with suppress(OSError):
        return shutil.disk_usage(nearest_existing(folder)).free
    return None


def temperature_celsius(zones: Path = Path("/sys/class/thermal")) -> float | None:
    """Of the hottest sensor."""
    readings = []
    for sensor in zones.glob("thermal_zone*/temp"):
        # A Jetson's powered-down zones fail to read, and read as None when they have no data.
        with suppress(OSError, TypeError, ValueError):
            readings.append(int(sensor.read_bytes()) / 1000)
    return max(readings, default=None)


def tell_systemd(state: str) -> None:
    """As `sd_notify` does. Outside a service it does nothing."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        address = "\0" + address[1:] if address.startswith("@") else address
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
            line.sendto(state.encode(), socket.MSG_DONTWAIT, address)
