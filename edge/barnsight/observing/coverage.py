"""How much of each minute a camera was analysed for, which tells an empty pen from a blind one."""

import statistics
from dataclasses import dataclass, field

import cv2
import numpy as np

from barnsight.publish.messages import Message
from barnsight.vision.arrays import Image
from barnsight.vision.crops import shrink
from barnsight.vision.picture import Pixels

_SAMPLE_SECONDS = 20
_SAMPLE_PIXELS = 640
_COLOURLESS_LEVELS = 6


def reach_seconds(fps: float) -> float:
    """The longest time that one analysed frame stands for."""
    return max(1.5, 1.5 / fps)


def is_colourless(image: Image) -> bool:
    """As a camera's picture is in infrared. A coloured clock or name in a corner is allowed for."""
    return bool(np.percentile(np.ptp(image[::8, ::8], axis=2), 95) <= _COLOURLESS_LEVELS)


def sharpness(image: Image) -> float:
    """Fine detail over contrast, so that dusk alone does not lower it. A dirty lens does."""
    scale = min(1, _SAMPLE_PIXELS / max(image.shape[:2]))
    height, width = (max(1, round(edge * scale)) for edge in image.shape[:2])
    grey = cv2.cvtColor(shrink(image, width, height), cv2.COLOR_BGR2GRAY)
    detail, contrast = (
        cv2.meanStdDev(part)[1].item() for part in (cv2.Laplacian(grey, cv2.CV_16S), grey)
    )
    return detail / (contrast + 1)


@dataclass
class _Tally:
    began: float
    frames: int = 0
    analysed_seconds: float = 0
    face_seconds: float = 0
    samples: list[tuple[bool, float]] = field(default_factory=list)


class Coverage:
    """A frame stands for the time until the next, but not for an outage. Times are monotonic."""

    def __init__(self, fps: float, now: float) -> None:
        self._reach_seconds = reach_seconds(fps)
        self._tally = _Tally(now)
        self._counted = self._seen_until = self._next_sample = now
        self._face_in_view = False

    def count(self, picture: Pixels, has_face: bool, now: float) -> None:
        self._advance(now)
        self._seen_until, self._face_in_view = now + self._reach_seconds, has_face
        self._tally.frames += 1
        if now >= self._next_sample or not self._tally.samples:
            self._next_sample = now + _SAMPLE_SECONDS
            image = picture[:, :]
            self._tally.samples.append((is_colourless(image), sharpness(image)))

    def take(self, now: float) -> Message:
        """The figures since the last call."""
        self._advance(now)
        tally, self._tally = self._tally, _Tally(now)
        colourless, sharp = zip(*tally.samples, strict=True) if tally.samples else ((), ())
        return {
            "seconds": round(now - tally.began, 1),
            "seconds_analysed": round(tally.analysed_seconds, 1),
            "seconds_with_face": round(tally.face_seconds, 1),
            "frames": tally.frames,
            "infrared": statistics.mean(colourless) > 0.5 if colourless else None,
            "sharpness": round(statistics.median(sharp), 3) if sharp else None,
        }

    def _advance(self, now: float) -> None:
        seconds = max(0, min(now, self._seen_until) - self._counted)
        self._tally.analysed_seconds += seconds
        self._tally.face_seconds += seconds * self._face_in_view
        self._counted = max(self._counted, now)
