"""From an image to heads: detector, pose net, PI-ERT."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from barnsight.vision.arrays import Image
from barnsight.vision.boxes import distinct
from barnsight.vision.detector import Net, propose
from barnsight.vision.pose import Head, look, look_closely

# The first look has only the detector's rough box, so it drops just what is plainly no face.
_WORTH_A_CLOSER_LOOK = 0.1


@dataclass(frozen=True)
class Pipeline:
    detector: Net
    pose: Net
    align: Callable[[Image, Head], Head]
    min_proposal_score: float
    min_face_score: float

    def __call__(self, image: Image) -> list[Head]:
        """Every sheep face in a BGR image, in that image's pixels, the surest first."""
        boxes, _ = propose(self.detector, image, self.min_proposal_score)
        glimpses = _best(look(self.pose, image, list(boxes)), _WORTH_A_CLOSER_LOOK)
        heads = look_closely(self.pose, image, [glimpse.box for glimpse in glimpses])
        return [self.align(image, head) for head in _best(heads, self.min_face_score)]


def _best(heads: list[Head], min_score: float) -> list[Head]:
    heads = [head for head in heads if head.score >= min_score]
    boxes = np.reshape([head.box for head in heads], (-1, 4))
    scores = np.array([head.score for head in heads])
    return [heads[index] for index in distinct(boxes, scores, drop_nested=True)]
