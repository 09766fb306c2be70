"""From an image to heads: detector, pose net, PI-ERT."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from barnsight.vision.arrays import Array, Box, Image
from barnsight.vision.boxes import SAME_FACE_IOU, distinct, iou
from barnsight.vision.detector import Net, propose
from barnsight.vision.pose import Head, look, look_closely

# The first look has only the detector's rough box, so it drops just what is plainly no face.
_WORTH_A_CLOSER_LOOK = 0.1
_STEADY_IOU = 0.75


@dataclass(frozen=True)
class Pipeline:
    detector: Net
    pose: Net
    align: Callable[[Image, Head], Head]
    min_proposal_score: float
    min_face_score: float

    def __call__(self, image: Image, known: Sequence[Box] = (), search: bool = True) -> list[Head]:
        """Every sheep face in a BGR image, in that image's pixels, the surest first.

        `known` are the faces' boxes in the frame before. Without `search` the detector rests,
        unless one of them has moved off.
        """
        steady: list[Head] = []
        moved: list[Head] = []
        for box, head in zip(known, look_closely(self.pose, image, known), strict=True):
            stayed = head.score >= self.min_face_score and iou(box, head.box) > _STEADY_IOU
            (steady if stayed else moved).append(head)
        heads = steady + (self._others(image, steady, moved) if search or moved else [])
        return [self.align(image, head) for head in _best(heads, self.min_face_score)]

    def _others(self, image: Image, steady: list[Head], moved: list[Head]) -> list[Head]:
        boxes, _ = propose(self.detector, image, self.min_proposal_score)
        taken = _boxes(steady)
        boxes = boxes[(iou(boxes[:, None], taken) <= SAME_FACE_IOU).all(axis=1)]
        glimpses = _best(moved + look(self.pose, image, list(boxes)), _WORTH_A_CLOSER_LOOK)
        return look_closely(self.pose, image, [glimpse.box for glimpse in glimpses])


def _boxes(heads: list[Head]) -> Array:
    return np.reshape([head.box for head in heads], (-1, 4))


def _best(heads: list[Head], min_score: float) -> list[Head]:
    heads = [head for head in heads if head.score >= min_score]
    scores = np.array([head.score for head in heads])
    return [heads[index] for index in distinct(_boxes(heads), scores, drop_nested=True)]
