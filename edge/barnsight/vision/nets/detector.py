"""Proposes boxes that may hold a head, by running a centre heat map net over an image pyramid."""

from collections.abc import Iterator

import cv2
import numpy as np

from barnsight.arrays import Array, Image
from barnsight.bundle.nets import INPUT_MULTIPLE, MAX_INPUT_PIXELS, OUTSIDE_GREY, Net
from barnsight.vision.boxes import area, box_at, extent, intersection, non_max_suppression
from barnsight.vision.crops import shrink

CELL_PIXELS = 8
MAX_PROPOSALS = 1024
FACE_PIXELS = (18, 112)
"""The shortest and longest face that the net learns. Larger faces are found a level further up."""

_FIRST_SCALE = 0.6
_LEVEL_STEP = 4
# An upper level's boxes under this many of its pixels are mostly wool, or faces that the level
# below finds too.
_DOUBTFUL_PIXELS, _DOUBTFUL_SHARE = 28, 0.3
# Of the picture's shorter edge. A larger face would hide a flock.
_SPARING_SHARE = 2 / 3
# In a level's pixels. A face that reaches further from a region is found on the next level.
_CONTEXT_PIXELS = 48


def propose(
    net: Net, image: Image, min_score: float, regions: Array | None = None, sparing: bool = False
) -> tuple[Array, Array]:
    """Return boxes (n, 4) in the image's pixels and their scores (n,), best first.

    Given `regions`, which are boxes too, it looks only for faces that touch one.
    A `sparing` search, as among a flock, leaves out huge faces and scores doubtful boxes lower.
    """
    found = []
    for number, level in enumerate(_pyramid(image, _SPARING_SHARE if sparing else 1)):
        to_full = np.tile(np.divide(image.shape[:2], level.shape[:2])[::-1], 2)
        wanted = None if regions is None else regions / to_full
        for left, top, right, bottom in _search_boxes(level, wanted):
            boxes, scores = _detect(net, level[top:bottom, left:right], min_score)
            if sparing and number:
                scores[extent(boxes).max(axis=1) < _DOUBTFUL_PIXELS] *= _DOUBTFUL_SHARE
            found.append(((boxes + np.tile([left, top], 2)) * to_full - 0.5, scores))
    boxes, scores = (np.concatenate(part) for part in zip(*found, strict=True))
    if regions is not None:
        touching = intersection(boxes[:, None], regions).any(axis=1)
        boxes, scores = boxes[touching], scores[touching]
    best = non_max_suppression(boxes, scores)[:MAX_PROPOSALS]
    return boxes[best], scores[best]


def component_boxes(mask: Array) -> Array:
    """Return the box of each connected component of a boolean mask, in its cells."""
    stats = cv2.connectedComponentsWithStats(mask.view(np.uint8))[2][1:]
    return np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]])


def _search_boxes(level: Image, regions: Array | None) -> list[list[int]]:
    """Return boxes that cover the regions and their context, aligned to the level's grid."""
    height, width = level.shape[:2]
    if regions is None:
        return [[0, 0, width, height]]
    tiles = np.zeros((-(-height // INPUT_MULTIPLE), -(-width // INPUT_MULTIPLE)), bool)
    wider = np.maximum(regions + _CONTEXT_PIXELS * np.array([-1, -1, 1, 1]), 0)
    for left, top, right, bottom in np.rint(wider / INPUT_MULTIPLE).astype(int):
        tiles[top:bottom, left:right] = True
    parts = component_boxes(tiles)
    around_all = np.concatenate([parts[:, :2].min(axis=0), parts[:, 2:].max(axis=0)])[None]
    return (INPUT_MULTIPLE * min(around_all, parts, key=lambda boxes: area(boxes).sum())).tolist()


def _pyramid(image: Image, share: float) -> Iterator[Image]:
    """Yield ever smaller copies, until the net could find a face that spans that share of one."""
    scale = min(_FIRST_SCALE, MAX_INPUT_PIXELS / max(image.shape[:2]))
    while True:
        height, width = (max(1, round(edge * scale)) for edge in image.shape[:2])
        image = shrink(image, width, height)
        yield image
        if share * min(height, width) <= FACE_PIXELS[1]:
            return
        scale = 1 / _LEVEL_STEP


def _detect(net: Net, level: Image, min_score: float) -> tuple[Array, Array]:
    """Run the net on an image, and return the boxes and scores of the heat map's peaks."""
    height, width = level.shape[:2]
    padded = cv2.copyMakeBorder(
        level, 0, -height % INPUT_MULTIPLE, 0, -width % INPUT_MULTIPLE,
        cv2.BORDER_CONSTANT, value=(OUTSIDE_GREY,) * 3,
    )  # fmt: skip
    outputs = net(padded[None])
    heat = outputs["heat"][0]
    rows, columns = np.nonzero((heat >= min_score) & (heat == cv2.dilate(heat, None)))
    best = np.argsort(-heat[rows, columns])[:MAX_PROPOSALS]
    rows, columns = rows[best], columns[best]
    shapes = outputs["boxes"][0][:, rows, columns].T
    middles = (np.column_stack([columns, rows]) + 0.5 + shapes[:, :2]) * CELL_PIXELS
    return box_at(middles, np.exp(shapes[:, 2:]) * CELL_PIXELS), heat[rows, columns]
