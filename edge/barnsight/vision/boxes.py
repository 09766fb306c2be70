"""Boxes, as left, top, right and bottom along an array's last axis."""

import numpy as np

from barnsight.vision.arrays import Array, Box, Points

SAME_FACE_IOU = 0.4
SAME_FACE_SHARE = 0.75


def box_around(points: Points) -> Box:
    return np.concatenate([points.min(axis=-2), points.max(axis=-2)], axis=-1)


def box_at(middle: Array, width_height: Array | float) -> Box:
    return np.concatenate([middle - width_height / 2, middle + width_height / 2], axis=-1)


def centre(box: Box) -> Array:
    return (box[..., :2] + box[..., 2:]) / 2


def extent(box: Box) -> Array:
    """Width and height."""
    return box[..., 2:] - box[..., :2]


def long_edge(box: Box) -> float:
    return float(extent(box).max())


def area(box: Box) -> Array:
    return np.maximum(extent(box).prod(axis=-1), 1e-9)


def intersection(a: Box, b: Box) -> Array:
    edges = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    return np.maximum(edges, 0).prod(axis=-1)


def iou(a: Box, b: Box) -> Array:
    """Intersection over union. Leading axes broadcast."""
    shared = intersection(a, b)
    return shared / (area(a) + area(b) - shared)


def distinct(boxes: Array, scores: Array, *, drop_nested: bool = False) -> list[int]:
    """Indices of the boxes, best first, without those that repeat a better one."""
    kept: list[int] = []
    for index in np.argsort(-scores, kind="stable").tolist():
        box, better = boxes[index], boxes[kept]
        repeats = iou(box, better) > SAME_FACE_IOU
        if drop_nested:
            smaller = np.minimum(area(box), area(better))
            repeats |= intersection(box, better) > SAME_FACE_SHARE * smaller
        if not repeats.any():
            kept.append(index)
    return kept
