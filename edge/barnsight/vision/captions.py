"""Writes captions on an image where they cover neither a head nor each other."""

from collections.abc import Iterable

import cv2
import numpy as np

from barnsight.arrays import Array, Image, Points

Colour = tuple[int, int, int]

_FONT, _BACKGROUND = cv2.FONT_HERSHEY_SIMPLEX, (30, 30, 30)
# Landmarks lie inside a head's outline, so this share of its size stays clear around them.
_FACE_MARGIN = 0.1


class Captions:
    """Writes on `canvas`, clear of the heads, each of which is given by its points in pixels."""

    def __init__(self, canvas: Image, heads: Iterable[Points]) -> None:
        self._canvas = canvas
        self._taken = np.zeros(canvas.shape[:2], np.uint8)
        for points in heads:
            hull = cv2.convexHull(np.rint(points).astype(np.int32))
            margin = max(2, round(_FACE_MARGIN * np.ptp(points, axis=0).max()))
            cv2.fillConvexPoly(self._taken, hull, 1)
            cv2.polylines(self._taken, [hull], True, 1, 2 * margin)

    def write(self, text: str, anchor: Array, reach: float, size: float, colour: Colour) -> bool:
        """Write the text in the free place nearest to `anchor`, with a line that leads to it.

        Return False, and write nothing, if there is no room within `reach` pixels.
        """
        thickness = max(1, round(1.5 * size))
        (width, ascent), descent = cv2.getTextSize(text, _FONT, size, thickness)
        extent = np.array([width + 2, ascent + descent + 1])
        corner = self._nearest_free_corner(extent, anchor, reach)
        if corner is None:
            return False
        (left, top), (right, bottom) = corner.tolist(), (corner + extent).tolist()
        leader = np.rint([anchor, np.clip(anchor, corner, corner + extent)]).astype(np.int32)
        cv2.polylines(self._canvas, [leader], False, colour, 1, cv2.LINE_AA)
        self._taken[max(0, top - 1) : bottom + 1, max(0, left - 1) : right + 1] = 1
        patch = self._canvas[top:bottom, left:right]
        patch[:] = _BACKGROUND
        cv2.putText(patch, text, (1, ascent + 1), _FONT, size, colour, thickness, cv2.LINE_AA)
        return True

    def _nearest_free_corner(self, extent: Array, anchor: Array, reach: float) -> Array | None:
        """Return the top left corner of the nearest free rectangle of that width and height."""
        left, top = np.maximum(anchor - reach - extent, 0).astype(int)
        right, bottom = np.maximum(anchor + reach + extent, 0).astype(int)
        region, (width, height) = self._taken[top:bottom, left:right], extent
        if region.shape[0] < height or region.shape[1] < width:
            return None
        sums, step = cv2.integral(region), max(1, height // 4)
        rows = sums[height::step] - sums[:-height:step]
        free = np.argwhere(rows[:, width::step] == rows[:, :-width:step])
        if not len(free):
            return None
        corners = free[:, ::-1] * step + (left, top)
        return corners[np.square(corners + extent / 2 - anchor).sum(axis=1).argmin()]
