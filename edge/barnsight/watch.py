"""One camera's analysis: which frames are looked at, and what is said of them."""

import time
from dataclasses import dataclass

from barnsight.analyzer import Follower
from barnsight.cameras.camera import Arrival, Camera
from barnsight.config import CameraSettings
from barnsight.publish.coverage import Coverage
from barnsight.publish.messages import Message, frame_fields


@dataclass
class Pace:
    """Spaces events out to a mean rate, and makes up for no more than one that came late."""

    per_second: float
    due: float = 0.0

    def count(self, now: float) -> None:
        period = 1 / self.per_second
        self.due = self.due + period if now < self.due + period else now + period


class Watch:
    def __init__(self, camera: Camera, settings: CameraSettings, follow: Follower) -> None:
        self.camera, self.settings, self._follow = camera, settings, follow
        self.pace = Pace(settings.fps)
        self.coverage = Coverage(settings.fps, time.monotonic())
        self._publishing = Pace(settings.publish_fps) if settings.publish_fps else None
        self._showed_faces = False
        self._delays: list[float] = []
        self._stats_began, self._received_before = time.monotonic(), 0

    def analyse(self, arrival: Arrival) -> Message | None:
        """The fields of a `faces` message, if one is due."""
        image = arrival.frame.image()
        faces = self._follow(image, arrival.monotonic)
        now = time.monotonic()
        self.coverage.count(image, bool(faces), now)
        self._delays.append(now - arrival.monotonic)
        if faces and self._publishing:
            if arrival.monotonic < self._publishing.due:
                return None
            self._publishing.count(arrival.monotonic)
        worth_saying, self._showed_faces = faces or self._showed_faces, bool(faces)
        return frame_fields(image, faces) if worth_saying else None

    def take_stats(self, now: float) -> Message:
        """Rates and delays are since the last call."""
        delays, self._delays = self._delays, []
        seconds, self._stats_began = max(now - self._stats_began, 1e-3), now
        before, self._received_before = self._received_before, self.camera.received
        fault = self.camera.fault
        return {
            "online": fault is None,
            "fault": fault,
            "received_fps": round((self._received_before - before) / seconds, 1),
            "analysed_fps": round(len(delays) / seconds, 1),
            "delay_ms": round(1000 * sum(delays) / len(delays)) if delays else None,
            "worst_delay_ms": round(1000 * max(delays)) if delays else None,
            "skipped_frames": self.camera.skipped,
        }
