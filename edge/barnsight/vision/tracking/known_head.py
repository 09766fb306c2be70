"""A head that is followed from frame to frame, and what is remembered of it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from barnsight.arrays import Array
from barnsight.vision.boxes import SAME_FACE_IOU, iou
from barnsight.vision.detection import Detection, boxes_of
from barnsight.vision.tracking.flow import FlowTemplate

# A head that overlaps its expected place by less may be another.
_EXPECTED_IOU = 0.2


class KnownHead(NamedTuple):
    """A head in the latest frame, which was measured then or earlier."""

    head: Detection
    lineage: int
    """A number that measurements share for as long as they surely are of one head."""
    measured_at: float
    template: FlowTemplate | None = None
    """Only while the head looks as it did when it was measured."""
    is_due: bool = False
    is_restless: bool = False


def known_boxes(known: Sequence[KnownHead]) -> Array:
    return boxes_of([each.head for each in known])


def are_as_expected(found: Array, expected: Array) -> list[bool]:
    """Tell for each box whether it lies on the expected one of the same index, and on no other."""
    overlaps = iou(found[:, None], expected)
    is_on_own = overlaps.diagonal() > _EXPECTED_IOU
    np.fill_diagonal(overlaps, 0)
    return (is_on_own & (overlaps.max(axis=1, initial=0) < SAME_FACE_IOU)).tolist()
