"""Proposes boxes that may hold a face, by running a centre heat map net over an image pyramid."""

from collections.abc import Callable, Iterator, Mapping

import cv2
import numpy as np

from barnsight.vision.arrays import Array, Image
from barnsight.vision.boxes import box_at, distinct
from barnsight.vision.crops import OUTSIDE_GREY, shrink

Net = Callable[[Array], Mapping[str, Array]]
"""Takes uint8 BGR images, (batch, height, width, 3), and returns its outputs by name."""

CELL_PIXELS = 8
INPUT_MULTIPLE = 32
MAX_INPUT_PIXELS = 1280
MAX_PROPOSALS = 64
FACE_PIXELS = (18, 112)
"""The shortest and longest face that the net learns. Larger faces are found a level further up."""

_FIRST_SCALE = 0.6
_LEVEL_STEP = 4


def propose(net: Net, image: Image, min_score: float) -> tuple[Array, Array]:
    """Boxes (n, 4) in the image's pixels and their scores (n,), best first."""
    found = [_search(net, level, image.shape, min_score) for level in _pyramid(image)]
    boxes, scores = (np.concatenate(part) for part in zip(*found, strict=True))
    best = distinct(boxes, scores)[:MAX_PROPOSALS]
    return boxes[best], scores[best]


def _pyramid(image: Image) -> Iterator[Image]:
    scale = min(_FIRST_SCALE, MAX_INPUT_PIXELS / max(image.shape[:2]))
    while True:
        height, width = (max(1, round(edge * scale)) for edge in image.shape[:2])
        image = shrink(image, width, height)
        yield image
        if min(height, width) <= FACE_PIXELS[1]:
            return
        scale = 1 / _LEVEL_STEP


def _search(
    net: Net, level: Image, full_shape: tuple[int, ...], min_score: float
) -> tuple[Array, Array]:
    height, width = level.shape[:2]
    padded = cv2.copyMakeBorder(
        level, 0, -height % INPUT_MULTIPLE, 0, -width % INPUT_MULTIPLE,
        cv2.BORDER_CONSTANT, value=(OUTSIDE_GREY,) * 3,
    )  # fmt: skip
    outputs = net(padded[None])
    heat = outputs["heat"][0]
    rows, columns = np.nonzero((heat >= min_score) & (heat == cv2.dilate(heat, None)))
    best = np.argsort(-heat[rows, columns])[: 2 * MAX_PROPOSALS]
    rows, columns = rows[best], columns[best]
    shapes = outputs["boxes"][0][:, rows, columns].T
    middles = (np.column_stack([columns, rows]) + 0.5 + shapes[:, :2]) * CELL_PIXELS
    to_full = np.array([full_shape[1] / width, full_shape[0] / height])
    edges = np.exp(shapes[:, 2:]) * CELL_PIXELS
    return box_at(middles * to_full - 0.5, edges * to_full), heat[rows, columns]
