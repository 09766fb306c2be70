"""Decides when and where the detector runs: where the picture has changed since it last did."""

import math

import cv2
import numpy as np

from barnsight.arrays import Array
from barnsight.vision.boxes import scaled
from barnsight.vision.nets.detector import component_boxes
from barnsight.vision.picture import Picture
from barnsight.vision.tracking import changes

_CHECK_SECONDS = 0.15  # between two checks for change
_IDLE_CHECK_SECONDS = 0.3  # the same, once the whole scene has long been quiet
_NEW_SECONDS = 0.55  # between two regular searches of what is new
_MOVED_SECONDS = 5.0  # the same, of what has only moved
_FULL_SECONDS = 120.0  # the same, of the full frame
_QUIET_SECONDS = 10.0  # without change, after which a cell is quiet
_ONSET_CELLS = 16  # quiet cells that must change at once to start quick searches
_QUICK_SECONDS = 1.0  # for which quick searches go on
# Among a busy flock, every so many frames are searched, as far as these waits allow.
_BUSY_FRAMES, _MIN_BUSY_SECONDS, _MAX_BUSY_SECONDS = 4, 0.35, 0.75
_HEAD_MASK_SCALE = 1.3
# A brightness that differs from every real one.
_UNSEARCHED = -1000


class SearchScheduler:
    """Schedules the detector's searches for one camera at one frame size.

    What is new is searched just often enough to find a newcomer within a second. What has only
    moved waits longer. A rare full search finds what changed too faintly to be noticed.
    Something new in a quiet part adds quick searches between those.
    """

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._grid = changes.grid_shape(shape)
        self._cell_pixels = np.tile(np.divide(shape[:2], self._grid)[::-1], 2)
        self._searched_brightness = np.full(self._grid, _UNSEARCHED, np.int16)
        self._searched_thumbnail: Array = np.empty(0)
        self._changed_at = np.full(self._grid, -math.inf)
        self._next_check = self._next_moved = self._next_full = -math.inf
        self._quick_until = self._searched_at = -math.inf
        self._frames_since = 0

    def invalidate(self, boxes: Array) -> None:
        """Have these places searched again, even if they do not change."""
        self._mask_heads(self._searched_brightness, boxes, _UNSEARCHED)

    def next_search(
        self, picture: Picture, seconds: float, heads: Array, busy: bool
    ) -> Array | None:
        """Return the boxes to search now, if any, outside those of the known `heads`.

        Among a `busy` flock, all that has changed counts as new, and no search is a quick one.
        """
        self._frames_since += 1
        wait = _MAX_BUSY_SECONDS if self._frames_since < _BUSY_FRAMES else _MIN_BUSY_SECONDS
        if seconds < (self._searched_at + wait if busy else self._next_check):
            return None
        self._next_check = seconds + _CHECK_SECONDS
        brightness = changes.cell_brightness(picture.grey, self._grid)
        if seconds >= self._next_full:
            self._next_full, self._next_moved = seconds + _FULL_SECONDS, seconds + _MOVED_SECONDS
            thumbnail = changes.thumbnail_of(picture.grey, self._grid)
            return self._recorded_search(np.ones(self._grid, bool), brightness, thumbnail, seconds)
        difference = cv2.absdiff(brightness, self._searched_brightness)
        changed = changes.change_mask(self._mask_heads(difference, heads))
        next_new = self._searched_at + _NEW_SECONDS
        if not changed.any():
            if seconds > next_new + _QUIET_SECONDS:
                self._next_check = seconds + _IDLE_CHECK_SECONDS
            return None
        quiet = self._changed_at < seconds - _QUIET_SECONDS
        self._changed_at[changed] = seconds
        onset = np.count_nonzero(changed & quiet) >= _ONSET_CELLS
        if not (busy or onset or seconds < self._quick_until or seconds >= next_new):
            return None

        thumbnail = changes.thumbnail_of(picture.grey, self._grid)
        if busy:
            return self._recorded_search(changed, brightness, thumbnail, seconds)
        residual = changes.residual_change(self._searched_thumbnail, thumbnail, changed)
        new = changes.change_mask(self._mask_heads(residual, heads))
        new |= changed & (self._searched_brightness == _UNSEARCHED)
        if np.count_nonzero(new & quiet) >= _ONSET_CELLS:
            self._quick_until = seconds + _QUICK_SECONDS
        if seconds >= self._next_moved:
            self._next_moved = seconds + _MOVED_SECONDS
            return self._recorded_search(new | changed, brightness, thumbnail, seconds)
        if seconds >= next_new:
            return self._recorded_search(new, brightness, thumbnail, seconds)
        return self._search(new) if seconds < self._quick_until else None

    def _recorded_search(
        self, mask: Array, brightness: Array, thumbnail: Array, seconds: float
    ) -> Array | None:
        """Return a search of the masked cells, and record them as searched."""
        self._searched_at, self._searched_thumbnail, self._frames_since = seconds, thumbnail, 0
        self._searched_brightness[mask] = brightness[mask]
        return self._search(mask)

    def _search(self, mask: Array) -> Array | None:
        return component_boxes(mask) * self._cell_pixels if mask.any() else None

    def _mask_heads(self, cells: Array, heads: Array, value: int = 0) -> Array:
        """Overwrite the cells around the heads with `value`, in place."""
        if len(heads):
            boxes = scaled(heads, _HEAD_MASK_SCALE) / self._cell_pixels
            for left, top, right, bottom in np.maximum(boxes, 0).round().astype(int):
                cells[top:bottom, left:right] = value
        return cells
