"""Puts portraits into a flock: heads cut out along their landmarks, and set against wool."""

from collections.abc import Iterable

import cv2
import numpy as np
from numpy.random import Generator

from barnsight.arrays import Array, Box, Image, Points
from barnsight.vision.boxes import box_around, centre, extent, long_edge
from barnsight_training.augment.transforms import blend, log_uniform
from barnsight_training.labels.template import EARS, RIGID

_CIRCLE = np.array([(np.cos(angle), np.sin(angle)) for angle in np.arange(16) * np.pi / 8])


def silhouette(points: Points, edge: int, margin: float) -> Array:
    """Return the mask of a head and its ears in a square crop, grown by `margin` of its size."""
    thickness = max(1, round(2 * margin * long_edge(box_around(points))))
    return hulls([points[RIGID], *points[EARS]], edge, thickness)


def hulls(parts: Iterable[Points], edge: int, thickness: int) -> Array:
    """Return the mask of the parts' convex hulls, with an outline of that thickness."""
    mask = np.zeros((edge, edge), np.uint8)
    for part in parts:
        hull = cv2.convexHull(np.rint(part).astype(np.int32))
        cv2.fillConvexPoly(mask, hull, 1)
        cv2.polylines(mask, [hull], True, 1, thickness)
    return mask


def outline_in(box: Box) -> Points:
    """Return the ellipse in a head's box. The box's own corners would swell a rotated head."""
    return centre(box) + extent(box) / 2 * _CIRCLE


def oval(rng: Generator, box: Box, edge: int, low: float, high: float) -> Array:
    """Return an oval mask, from `low` to `high` times the size of the box."""
    axes = (extent(box) + long_edge(box)) / 2 * rng.uniform(low, high, 2)
    mask = np.zeros((edge, edge), np.uint8)
    return cv2.ellipse(mask, (centre(box).tolist(), axes.tolist(), 0), 1, -1)


def darkened(rng: Generator, image: Image, mask: Array, feather_pixels: float) -> Image:
    """Make a black-faced or pied breed from a white one."""
    if rng.random() < 0.4:
        blots = rng.standard_normal((round(len(mask) / feather_pixels / 2),) * 2, np.float32)
        mask = mask & (cv2.resize(blots, mask.shape, interpolation=cv2.INTER_CUBIC) > -0.2)
    grey = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    gain = log_uniform(rng, 0.15, 0.5)
    dark = cv2.addWeighted(image, 0.4 * gain, grey, 0.6 * gain, rng.uniform(0, 20))
    return blend(image, dark, mask, feather_pixels)


def tinted_like(image: Image, other: Image, mask: Array) -> Image:
    """Scale the image towards the mean colour that `other` has under the mask."""
    have, want = np.add(cv2.mean(image)[:3], 10), np.add(cv2.mean(other, mask)[:3], 10)
    return cv2.transform(image, np.diag(np.clip(want / have, 0.5, 1.8)))
