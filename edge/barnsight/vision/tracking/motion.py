"""Estimates roughly where heads have gone since the last frame, however they have changed."""

import cv2
import numpy as np

from barnsight.arrays import Array
from barnsight.vision.boxes import centre
from barnsight.vision.crops import sampled
from barnsight.vision.detection import Detection, boxes_of

_LONG_EDGE_PIXELS = 256
_FLOW = {
    "winSize": (16, 16),
    "maxLevel": 3,
    "criteria": (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.1),
}


class CoarseFlow:
    """Optical flow on small copies of one camera's frames, which it makes only when asked."""

    def __init__(self) -> None:
        self._greys: list[Array] = []
        self._small: list[Array | None] = []

    def advance(self, grey: Array) -> None:
        self._greys, self._small = [*self._greys[-1:], grey], [*self._small[-1:], None]

    def moved(self, heads: list[Detection]) -> list[tuple[Detection, float]]:
        """Return the last frame's heads in this one, each with its change in grey levels."""
        if not heads:
            return []
        before, now = self._shrunk(0), self._shrunk(1)
        scale = np.divide(now.shape, self._greys[1].shape)[::-1]
        starts = np.clip(centre(boxes_of(heads)) * scale, 0, np.subtract(now.shape[::-1], 1))
        ends, found, errors = cv2.calcOpticalFlowPyrLK(
            before, now, starts.astype(np.float32), None, **_FLOW
        )
        shifts = np.where(found, (ends - starts) / scale, 0)
        errors = np.where(found, errors, np.inf)
        return [
            (head.moved(head.points + shift), error)
            for head, shift, error in zip(heads, shifts, errors.ravel().tolist(), strict=True)
        ]

    def _shrunk(self, index: int) -> Array:
        if (small := self._small[index]) is None:
            grey = self._greys[index]
            scale = min(1, _LONG_EDGE_PIXELS / max(grey.shape))
            height, width = (max(1, round(edge * scale)) for edge in grey.shape)
            small = self._small[index] = sampled(grey, width, height)
        return small
