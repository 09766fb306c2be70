"""One camera's analysis: which frames are looked at, and what is said of them."""

import threading
import time
from collections.abc import Callable

from barnsight.analyzer import Follower
from barnsight.cameras.camera import Arrival, Camera
from barnsight.config import CameraSettings
from barnsight.pace import Pace
from barnsight.publish.coverage import Coverage
from barnsight.publish.messages import Message, frame_fields
from barnsight.vision.face import Face


class Watch:
    """`on_due` gets it whenever a frame awaits analysis, and not again until its `release`."""

    def __init__(
        self, name: str, settings: CameraSettings, follower: Follower,
        on_due: Callable[["Watch"], None], hardware_decoding: bool,
    ) -> None:  # fmt: skip
        self.name, self.settings, self.follower = name, settings, follower
        self.camera = Camera(name, settings.source, self.offer, hardware_decoding)
        self._on_due, self._pace, self._claim = on_due, Pace(settings.fps), threading.Lock()
        self._publishing = Pace(settings.publish_fps) if settings.publish_fps else None
        self._showed_faces = False
        self._tallies = threading.Lock()
        self._coverage = Coverage(settings.fps, time.monotonic())
        self._delays: list[float] = []
        self._stats_began, self._received_before = time.monotonic(), 0

    def offer(self) -> None:
        due = self.camera.has_frame and self._pace.is_nearly_due(time.monotonic())
        if due and self._claim.acquire(blocking=False):
            self._on_due(self)

    def take(self) -> Arrival | None:
        self._pace.count(time.monotonic())
        return self.camera.take()

    def release(self) -> None:
        self._claim.release()
        self.offer()

    def note(self, arrival: Arrival, faces: list[Face]) -> Message | None:
        """The fields of a `faces` message, if one is due."""
        with self._tallies:
            now = time.monotonic()
            self._coverage.count(arrival.frame, bool(faces), now)
            self._delays.append(now - arrival.monotonic)
        if faces and self._publishing:
            if arrival.monotonic < self._publishing.due:
                return None
            self._publishing.count(arrival.monotonic)
        worth_saying, self._showed_faces = faces or self._showed_faces, bool(faces)
        return frame_fields(arrival.frame, faces) if worth_saying else None

    def take_coverage(self) -> Message:
        with self._tallies:
            return self._coverage.take(time.monotonic())

    def take_stats(self, now: float) -> Message:
        """Rates and delays are since the last call."""
        with self._tallies:
            delays, self._delays = self._delays, []
        seconds, self._stats_began = max(now - self._stats_began, 1e-3), now
        before, self._received_before = self._received_before, self.camera.received
        fault = self.camera.fault
        return {
            "online": fault is None,
            "fault": fault,
            "decoder": self.camera.decoding.name,
            "received_fps": round((self._received_before - before) / seconds, 1),
            "analysed_fps": round(len(delays) / seconds, 1),
            "delay_ms": round(1000 * sum(delays) / len(delays)) if delays else None,
            "worst_delay_ms": round(1000 * max(delays)) if delays else None,
            "skipped_frames": self.camera.skipped,
        }
