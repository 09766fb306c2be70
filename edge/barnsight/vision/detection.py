"""A head, as the stages of the pipeline hand it on. Users get a `Head` in the end."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from barnsight.arrays import Array, Box, Points
from barnsight.bundle.landmarks import CORE, LANDMARKS
from barnsight.vision.angles import Pose
from barnsight.vision.boxes import centre

_NOSE = LANDMARKS.index("nose")


@dataclass(frozen=True)
class Detection:
    """One head at any stage after the pose net, in the pixels of the whole image."""

    score: float
    """That it is a head."""
    pose: Pose
    points: Points
    """If it shows no face, they only span its box, and its pose means nothing."""
    confidences: Array
    face_score: float = 1.0
    has_face: bool = True

    @cached_property
    def box(self) -> Box:
        xs, ys = self.points[:CORE].T.tolist()  # for so few, Python is quicker than NumPy
        return np.array([min(xs), min(ys), max(xs), max(ys)])

    def moved(self, points: Points, pose: Pose | None = None) -> "Detection":
        """Return a copy with these points. It is made so often that `replace` would be slow."""
        return Detection(
            self.score, pose or self.pose, points, self.confidences, self.face_score, self.has_face
        )

    @property
    def corner_and_size(self) -> tuple[float, float, float, float]:
        left, top, right, bottom = self.box.tolist()
        return left, top, right - left, bottom - top

    @property
    def place(self) -> tuple[float, float]:
        x, y = (self.points[_NOSE] if self.has_face else centre(self.box)).tolist()
        return x, y


def boxes_of(heads: Sequence[Detection]) -> Array:
    """Return the heads' boxes as one array, (heads, 4)."""
    return np.array([head.box for head in heads]).reshape(-1, 4)
