"""A head, as the stages of the pipeline hand it on. `Face` is what users get in the end."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from barnsight.arrays import Array, Box, Points
from barnsight.bundle.landmarks import CORE
from barnsight.vision.angles import Pose
from barnsight.vision.boxes import box_around


@dataclass(frozen=True)
class Head:
    """One head at any stage after the pose net, in the pixels of the whole image."""

    score: float
    pose: Pose
    points: Points
    """If it shows no face, they only span its box, and its pose means nothing."""
    confidences: Array
    face_score: float = 1.0

    @cached_property
    def box(self) -> Box:
        return box_around(self.points[:CORE])


def boxes_of(heads: Sequence[Head]) -> Array:
    """Return the heads' boxes as one array, (heads, 4)."""
    return np.reshape([head.box for head in heads], (-1, 4))
