"""The daemon: take the newest frame of the camera that is most overdue, analyse it, publish."""

import logging
import math
import signal
import threading
import time
from dataclasses import dataclass
from functools import partial

from barnsight.analyzer import Analyzer, Follower
from barnsight.cameras.camera import Arrival, Camera
from barnsight.cameras.video import VideoError
from barnsight.config import CameraSettings, Settings
from barnsight.publish.messages import Envelopes, encode, frame_fields, model_message
from barnsight.publish.mqtt import OFFLINE, ONLINE, Publisher

log = logging.getLogger(__name__)

_IDLE_SECONDS = 0.2
_CAMERA_STOP_SECONDS = 1.0


@dataclass
class Pace:
    """Spaces events out to a mean rate, and makes up for no more than one that came late."""

    per_second: float
    due: float = 0.0

    def count(self, now: float) -> None:
        period = 1 / self.per_second
        self.due = self.due + period if now < self.due + period else now + period


@dataclass
class _Watch:
    """One camera, and where its analysis stands."""

    name: str
    camera: Camera
    follow: Follower
    analysing: Pace
    publishing: Pace | None
    showed_faces: bool = False


class Daemon:
    def __init__(self, settings: Settings) -> None:
        if settings.web:
            log.warning("The web settings have no effect: this version has no live view.")
        self._analyzer = Analyzer(settings.model, settings.backend, settings.state_dir)
        self._publisher = Publisher(settings.mqtt, settings.device)
        self._publisher.retain("model", encode(model_message(self._analyzer, settings.smoothing)))
        self._envelopes = Envelopes(settings.device, self._analyzer.model_id)
        self._frame_came = threading.Event()
        self._watches = [
            self._watch(*item, settings.smoothing) for item in settings.cameras.items()
        ]
        self._stopping = False

    def run(self) -> None:
        """Until SIGTERM or SIGINT. The calling thread does all inference."""
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._stop)
        for watch in self._watches:
            watch.camera.start()
        self._publisher.start()
        try:
            while not self._stopping:
                self._serve_one()
        finally:
            self._close()

    def _stop(self, *_: object) -> None:
        self._stopping = True  # no lock here: the signal may come while this thread holds it

    def _watch(self, name: str, settings: CameraSettings, smoothing: bool) -> _Watch:
        camera = Camera(name, settings.source, self._frame_came.set, partial(self._report, name))
        publishing = Pace(settings.publish_fps) if settings.publish_fps else None
        follow = self._analyzer.follower(smoothing)
        return _Watch(name, camera, follow, Pace(settings.fps), publishing)

    def _report(self, camera: str, online: bool) -> None:
        self._publisher.retain(f"{camera}/status", ONLINE if online else OFFLINE)

    def _serve_one(self) -> None:
        self._frame_came.clear()
        now, wait_seconds = time.monotonic(), _IDLE_SECONDS
        for watch in sorted(self._watches, key=lambda watch: watch.analysing.due):
            if watch.analysing.due > now:
                wait_seconds = min(wait_seconds, watch.analysing.due - now)
            elif arrival := watch.camera.take():
                watch.analysing.count(now)
                self._analyse(watch, arrival)
                return
        self._frame_came.wait(wait_seconds)

    def _analyse(self, watch: _Watch, arrival: Arrival) -> None:
        try:
            image = arrival.frame.image()
        except VideoError as error:
            log.error("Camera %s is left alone: %s. Change its format.", watch.name, error)
            watch.camera.stop()
            watch.analysing.due = math.inf
            self._report(watch.name, online=False)
            return
        faces = watch.follow(image, arrival.monotonic)
        if faces and watch.publishing:
            if arrival.monotonic < watch.publishing.due:
                return
            watch.publishing.count(arrival.monotonic)
        if faces or watch.showed_faces:
            envelope = self._envelopes.next(
                watch.name, "faces", arrival.monotonic, arrival.unix_time
            )
            self._publisher.send(
                f"{watch.name}/faces", encode(envelope | frame_fields(image, faces))
            )
        watch.showed_faces = bool(faces)

    def _close(self) -> None:
        deadline = time.monotonic() + _CAMERA_STOP_SECONDS
        for watch in self._watches:
            watch.camera.stop()
        for watch in self._watches:
            watch.camera.join(deadline)
            self._report(watch.name, online=False)
        self._publisher.close()
        log.info("Stopped.")
