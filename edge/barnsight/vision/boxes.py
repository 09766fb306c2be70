"""Boxes, as left, top, right and bottom along an array's last axis."""

from collections.abc import Sequence

import numpy as np

from barnsight.arrays import Array, Box, Points

SAME_FACE_IOU = 0.4
_NESTED_SHARE = 0.75
NO_BOXES = np.empty((0, 4))


def box_around(points: Points) -> Box:
    return np.concatenate([points.min(axis=-2), points.max(axis=-2)], axis=-1)


def box_at(middle: Array, width_height: Array | float) -> Box:
    return np.concatenate([middle - width_height / 2, middle + width_height / 2], axis=-1)


def box_from_corner(corner_and_size: Sequence[float]) -> Box:
    """Return the box that is given as x, y, width and height."""
    x, y, width, height = corner_and_size
    return np.array([x, y, x + width, y + height])


def scaled(box: Box, factor: float) -> Box:
    """Return the box made that many times as large, around the same middle."""
    return box_at(centre(box), factor * extent(box))


def centre(box: Box) -> Array:
    return (box[..., :2] + box[..., 2:]) / 2


def extent(box: Box) -> Array:
    """Return the width and height."""
    return box[..., 2:] - box[..., :2]


def long_edge(box: Box) -> float:
    left, top, right, bottom = box.tolist()
    return float(max(right - left, bottom - top))


def area(box: Box) -> Array:
    return np.maximum(extent(box).prod(axis=-1), 1e-9)


def intersection(a: Box, b: Box) -> Array:
    edges = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    return np.maximum(edges, 0).prod(axis=-1)


def iou(a: Box, b: Box) -> Array:
    """Return the intersection over union. Leading axes broadcast."""
    shared = intersection(a, b)
    return shared / (area(a) + area(b) - shared)


def apart_from(boxes: Array, others: Array, *, drop_nested: bool = False) -> Array:
    """Return, for each box, whether it overlaps none of the `others` enough to be the same face."""
    return np.logical_not(_duplicates(boxes, others, drop_nested).any(axis=1))


def _duplicates(boxes: Array, others: Array, or_nested: bool) -> Array:
    """Return which boxes (rows) and others (columns) are one face, or one lies in the other."""
    shared, areas, other_areas = intersection(boxes[:, None], others), area(boxes), area(others)
    duplicates = shared > SAME_FACE_IOU * (areas[:, None] + other_areas - shared)
    if or_nested:
        duplicates |= shared > _NESTED_SHARE * np.minimum(areas[:, None], other_areas)
    return duplicates


def non_max_suppression(boxes: Array, scores: Array, *, drop_nested: bool = False) -> list[int]:
    """Return the indices of the boxes, best first, without duplicates of a better one."""
    if len(boxes) < 2:
        return list(range(len(boxes)))
    duplicates = _duplicates(boxes, boxes, drop_nested)
    kept, dropped = [], np.zeros(len(boxes), bool)
    for index in np.argsort(-scores, kind="stable").tolist():
        if not dropped[index]:
            kept.append(index)
            dropped |= duplicates[index]
    return kept
