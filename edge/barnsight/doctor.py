"""`barnsight doctor`: tries every part that the daemon needs, and says how to mend each."""

import errno
import os
import platform
import secrets
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from barnsight import Analyzer, __version__, host
from barnsight.backends.backend import BackendError
from barnsight.backends.choice import BackendChoice, on_gpu
from barnsight.bundle import Bundle
from barnsight.cameras.decoding import DESKTOP_GPU_SIGN, JETSON_SIGN
from barnsight.cameras.video import is_clip, read_video
from barnsight.cameras.video_error import LoginRefused, VideoError
from barnsight.config import Settings
from barnsight.errors import BarnsightError
from barnsight.publish.clock import clock_synced, is_plausible, utc_text
from barnsight.publish.outbox import outbox_path
from barnsight.publish.session import BrokerError, Publication, Session
from barnsight.publish.store import RESERVE_BYTES

_USB_FIX = "Check its cable, and that this user is in the group video."
_SERVICE_STATE = Path("/var/lib/barnsight")
_HIDDEN_FROM_SERVICE = ("/home", "/root", "/tmp", "/var/tmp")
_LIBRARIES = ("av", "numba", "numpy", "onnxruntime", "paho-mqtt")


@dataclass(frozen=True)
class Finding:
    """Its text holds no URL, login or secret."""

    verdict: Literal["ok", "note", "FAIL"]
    part: str
    text: str

    def __str__(self) -> str:
        return f"{self.verdict:4}  {self.part}: {self.text}"


def about_this_device() -> str:
    libraries = ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)
    system = f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}"
    return f"Barnsight {__version__} on {system}, with {libraries}"


def adopt_service_folders() -> None:
    """So that the installed settings mean here what they mean in the unit."""
    os.environ.setdefault("STATE_DIRECTORY", str(_SERVICE_STATE))
    os.environ.setdefault("CREDENTIALS_DIRECTORY", "/run/credentials/barnsight.service")


def examine(settings: Settings, as_service: bool) -> Iterator[Finding]:
    """It disturbs no daemon that is running."""
    state_dir = settings.state_dir or host.default_state_dir()
    yield Finding("ok", "Settings", f"device {settings.device}, cameras {len(settings.cameras)}.")
    if as_service:
        yield from _sandbox(settings, state_dir)
    yield _clock()
    yield from _disk(settings, state_dir)
    analyzer = None
    try:
        analyzer = Analyzer(settings.model, BackendChoice.CPU, precision=settings.precision)
    except BarnsightError as error:
        yield Finding("FAIL", "Bundle", str(error))
    else:
        yield Finding("ok", "Bundle", f"{analyzer.model_id} passes its self-check.")
        yield _gpu(settings, analyzer.bundle, state_dir)
    yield from _broker(settings)
    for name, camera in settings.cameras.items():
        yield _camera(name, camera.source, analyzer)


def _sandbox(settings: Settings, state_dir: Path) -> Iterator[Finding]:
    if not state_dir.is_relative_to(_SERVICE_STATE):
        fix = f"Allow it with `systemctl edit barnsight`: ReadWritePaths={state_dir}"
        yield Finding("note", "Service", f"by default it cannot write to {state_dir}. {fix}")
    cameras = settings.cameras.values()
    values = [
        value for part in (settings, settings.mqtt, settings.web, *cameras) for _, value in part
    ]
    for path in (*values, *(camera.source for camera in cameras)):
        if isinstance(path, Path) and any(map(path.is_relative_to, _HIDDEN_FROM_SERVICE)):
            yield Finding("FAIL", "Service", f"it cannot see {path}. Move that to /etc/barnsight.")


def _clock() -> Finding:
    now, fix = utc_text(time.time()), "Run `timedatectl set-ntp true`, and let NTP through."
    if not is_plausible(time.time()):
        return Finding("FAIL", "Clock", f"it reads {now}, so times are wrong and TLS fails. {fix}")
    if clock_synced():
        return Finding("ok", "Clock", f"{now}, synchronised.")
    return Finding("note", "Clock", f"{now}, not known to be synchronised. {fix}")


def _disk(settings: Settings, state_dir: Path) -> Iterator[Finding]:
    free_bytes = host.free_bytes(state_dir) or 0
    try:
        with tempfile.TemporaryFile(buffering=0, dir=host.nearest_existing(state_dir)) as probe:
            probe.write(b"?")
    except OSError as error:
        text = f"{state_dir} cannot be written ({error.strerror}), so the outbox is off."
        yield Finding("FAIL", "Disk", f"{text} Check its owner and the card, or set state_dir.")
        return
    room = f"{state_dir} has {free_bytes / 1e6:.0f} MB free"
    if free_bytes <= RESERVE_BYTES:
        yield Finding("FAIL", "Disk", f"{room}, so the outbox is off. Free some space.")
    elif free_bytes < RESERVE_BYTES + settings.outbox_mb * 1e6:
        yield Finding("note", "Disk", f"{room}, less than a full outbox needs. Free some space.")
    else:
        yield Finding("ok", "Disk", f"{room}.")
    for file in set(state_dir.glob("outbox-*.sqlite")) - {outbox_path(state_dir, settings.device)}:
        fix = "If this device was renamed, run it once under its old name to send them."
        yield Finding("note", "Disk", f"{file} may hold another device's messages. {fix}")


def _gpu(settings: Settings, bundle: Bundle, state_dir: Path) -> Finding:
    if settings.backend == BackendChoice.CPU:
        return Finding("ok", "GPU", "none is used, as the settings ask.")
    # Engines that another user left in the daemon's folder could never be replaced.
    ours = host.nearest_existing(state_dir).stat().st_uid == os.geteuid()
    try:
        with tempfile.TemporaryDirectory() as scratch:
            engines = state_dir / "engines" if ours else Path(scratch)
            backend = on_gpu(bundle, engines, settings.precision)
    except BackendError as error:
        fix = "Install NVIDIA's driver, and run the installer again."
        if settings.backend == BackendChoice.TENSORRT:
            return Finding("FAIL", "GPU", f"{error}. {fix} Or set `backend: cpu`.")
        if any(map(os.path.exists, (DESKTOP_GPU_SIGN, JETSON_SIGN))):
            return Finding("note", "GPU", f"the CPU is used, because {error}. {fix}")
        return Finding("ok", "GPU", "there is none, so the CPU is used.")
    return Finding("ok", "GPU", f"{backend.hardware} passes the self-check in {backend.precision}.")


def _broker(settings: Settings) -> Iterator[Finding]:
    """Under its own client id and on its own topics, so that no subscriber is misled."""
    part, prefix = f"Broker {settings.mqtt.address}", f"barnsight/{settings.device}/"
    places = [prefix, *(f"{prefix}{camera}/" for camera in settings.cameras)]
    try:
        # The daemon needs a retained will. An empty one leaves nothing behind.
        will = Publication(f"{prefix}doctor", b"", retain=True)
        client_id = f"barnsight-{secrets.token_hex(6)}"
        with closing(Session.open(settings.mqtt, client_id, will)) as session:
            answers = session.publish([Publication(f"{at}doctor", b"{}") for at in places])
            session.leave()
    except BrokerError as error:
        yield Finding("FAIL", part, f"it {error}.")
        return
    if refused := [at for at, answer in zip(places, answers, strict=True) if answer.is_failure]:
        text = f"it refused {refused[0]}doctor. Allow all of {prefix}# for this login in its ACL."
        yield Finding("FAIL", part, text)
    elif session.version == "5":
        yield Finding("ok", part, f"it takes messages under {prefix}, by MQTT 5.")
    else:
        text = "it takes the login. MQTT 3.1.1 hides a refused topic, so check with a subscriber."
        yield Finding("note", part, text)
    if settings.mqtt.exposed:
        yield Finding("note", part, "others on the network can read the login. Set mqtt.tls.")


def _camera(name: str, source: str | Path, analyzer: Analyzer | None) -> Finding:
    try:
        with closing(read_video(source)) as frames:
            image = next(frames).image()
    except VideoError as error:
        if str(error) == os.strerror(errno.EBUSY):
            return Finding("note", f"Camera {name}", "it is in use, most likely by the daemon.")
        fix = "Check its power, its network and its url."
        if isinstance(error, LoginRefused):
            fix = "Check its username and password. It may have locked the account for a while."
        elif isinstance(source, Path):
            fix = "Check the file." if is_clip(source) else _USB_FIX
        return Finding("FAIL", f"Camera {name}", f"{error}. {fix}")
    seen = f", faces in view: {len(analyzer.analyze(image))}" if analyzer else ""
    return Finding("ok", f"Camera {name}", f"{image.shape[1]}x{image.shape[0]}{seen}.")
