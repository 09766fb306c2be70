"""Tells a live picture from a frozen or blank one, such as a relay sends for a dead camera."""

import math

from barnsight.arrays import Array
from barnsight.observing.cadence import max_frame_seconds
from barnsight.observing.pixel_sample import PixelSample
from barnsight.vision.head import Head

FROZEN_SECONDS = 60
# Two frames of a time-lapse may be a minute apart, and prove little.
_MIN_FROZEN_FRAMES = 4
# After movement, an encoder takes some key frames to settle on a frozen picture.
_SETTLING_SECONDS = 10


class FreezeDetector:
    """Watches one camera's frames for signs of life: movement, or a sensor's noise.

    A minute of frames without either is a `fault`, until the next sign.
    """

    def __init__(self, fps: float) -> None:
        self.fault: str | None = None
        self._max_frame_seconds = max_frame_seconds(fps)
        self._last_frame = self._moved_at = -math.inf
        self._shape: tuple[int, ...] = ()
        self._still_seconds, self._still_frames, self._noise_changes = 0.0, 0, 0
        self._reference: PixelSample
        self._last_change: PixelSample

    def update(self, grey: Array, heads: list[Head], seconds: float) -> bool:
        """Take the next frame. Return whether it shows that the picture has been live until now."""
        sample = PixelSample(grey)
        # An outage is no time in which the picture stood still.
        self._still_seconds += min(seconds - self._last_frame, self._max_frame_seconds)
        self._still_frames += 1
        self._last_frame = seconds
        if grey.shape != self._shape or sample.has_moved_from(self._reference, heads):
            self._shape, self._moved_at = grey.shape, seconds
            self._reference, self._last_change, self._noise_changes = sample, sample, 0
            # A relay that gives up on a frozen picture, and sends black, has mended nothing.
            is_live = not (self.fault and sample.is_blank)
        else:
            is_live = self._has_noise(sample, seconds)
        if is_live:
            self.fault, self._still_seconds, self._still_frames = None, 0, 1
        elif self._still_seconds >= FROZEN_SECONDS and self._still_frames >= _MIN_FROZEN_FRAMES:
            self.fault = f"its picture has been {self._reference.fault_name} for over a minute"
        return is_live

    def _has_noise(self, sample: PixelSample, seconds: float) -> bool:
        """Return true at every second change by noise, since one key frame proves nothing."""
        # Compression may hide noise between key frames, so compare with the last change.
        if not sample.differs_by_noise_from(self._last_change):
            return False
        self._last_change = sample
        self._noise_changes += seconds >= self._moved_at + _SETTLING_SECONDS
        if self._noise_changes < 2:
            return False
        self._noise_changes = 0
        return True
