"""Samples a frame's pixels, and compares two samples for movement and for sensor noise."""

from functools import cached_property

import cv2
import numpy as np

from barnsight.arrays import Array
from barnsight.vision.head import Head

# Columns and rows: of single pixels, whose noise shows, and of cells, in which it averages out.
_PIXELS, _CELLS = (192, 120), (48, 40)
# A clock in the picture changes no more than this share of the rows. Even with the ripples that
# compression leaves around it, it spares the second share.
_CLOCK_SHARE, _ROW_QUANTILE = 0.15, 0.7
# The bounds of the two thresholds, which grow with the picture's detail, are in grey levels.
_MIN_MOVEMENT, _MAX_MOVEMENT = 10, 16
# Encoding one picture again changes it too, but by less than this share of its detail.
_MIN_NOISE_SHARE = 0.13
_MIN_NOISE, _MAX_NOISE = 0.05, 1.0
_BLACK_LEVEL = 20


class PixelSample:
    """Some 20,000 pixels, spread evenly over a grey frame."""

    def __init__(self, grey: Array) -> None:
        self._pixels = cv2.resize(grey, _PIXELS, interpolation=cv2.INTER_NEAREST)
        self._cells = cv2.resize(self._pixels, _CELLS, interpolation=cv2.INTER_AREA)
        self._cells_per_pixel = np.divide(_CELLS, grey.shape[::-1])

    @property
    def is_blank(self) -> bool:
        """Whether it has one colour, but for a clock or a few words."""
        return self._detail < _MIN_NOISE

    @property
    def fault_name(self) -> str:
        """What to call the picture if it never changes: frozen, black or blank."""
        if not self.is_blank:
            return "frozen"
        return "black" if np.median(self._cells) < _BLACK_LEVEL else "blank"

    def has_moved_from(self, earlier: "PixelSample", heads: list[Head]) -> bool:
        """Return whether more has changed than a clock would, or most of one of these heads."""
        changes = cv2.absdiff(self._cells, earlier._cells)
        by_row = changes.max(axis=1)
        if np.count_nonzero(by_row > _MAX_MOVEMENT) > _CLOCK_SHARE * len(by_row):
            return True  # at any level of detail, which is slow to judge
        threshold = min(max(earlier._detail * 2, _MIN_MOVEMENT), _MAX_MOVEMENT)
        share = np.count_nonzero(by_row > threshold) / len(by_row)
        if share == 0 or share > _CLOCK_SHARE:
            return bool(share)
        changed = changes > threshold
        return any(self._covers_head(changed, head) for head in heads)

    def differs_by_noise_from(self, earlier: "PixelSample") -> bool:
        """Return whether the pixels differ all over, by more than compression alone explains."""
        threshold = min(max(_MIN_NOISE_SHARE * earlier._detail, _MIN_NOISE), _MAX_NOISE)
        return _row_difference(self._pixels, earlier._pixels) > threshold

    @cached_property
    def _detail(self) -> float:
        return _row_difference(self._pixels[:, 1:], self._pixels[:, :-1])

    def _covers_head(self, changed: Array, head: Head) -> bool:
        corner, extent = np.reshape(head.box, (2, 2)) * self._cells_per_pixel
        (left, top), (right, bottom) = np.maximum([corner, corner + extent + 1], 0).astype(int)
        rows = np.count_nonzero(changed[top:bottom, left:right], axis=1)
        return bool(np.count_nonzero(rows) > len(rows) / 2)


def _row_difference(pixels: Array, others: Array) -> float:
    """Return the mean difference in a row that differs much, but less than a clock's rows."""
    rows = np.sort(cv2.absdiff(pixels, others).sum(axis=1, dtype=np.uint32))
    return float(rows[int(_ROW_QUANTILE * len(rows))] / pixels.shape[1])
