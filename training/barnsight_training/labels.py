"""Labelled photos, as every trainer and the evaluation see them."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from barnsight.cameras.photos import read_photo
from barnsight.vision.angles import Pose
from barnsight.vision.arrays import Array, Box, Image, Points
from barnsight.vision.boxes import area, box_around, extent, intersection, iou
from barnsight.vision.scheme import CORE
from barnsight_training.template import densify, fit_template

# People draw a box this much looser than the points' extent, at the median.
_BOX_SLACK = 1.09


@dataclass(frozen=True)
class LabelledFace:
    points: Points
    """All 25, the unlabelled ones inferred."""
    labelled: Array
    visible: Array
    pose: Pose
    size: float
    """The mean edge of the labelled box: the unit of every landmark error."""
    by_model: bool
    synthetic: bool = False

    @classmethod
    def grow(
        cls, points: Points, flags: Array, size: float | None = None, by_model: bool = False
    ) -> "LabelledFace":
        """From 25 points with COCO's flags: 0 unlabelled, 1 hidden, 2 visible."""
        labelled = flags > 0
        fit = fit_template(points, labelled)
        size = size or _BOX_SLACK * float(extent(box_around(points[:CORE])).mean())
        return cls(densify(points, labelled, fit), labelled, flags == 2, fit.pose, size, by_model)

    @cached_property
    def box(self) -> Box:
        return box_around(self.points[:CORE])


@dataclass(eq=False)
class Photo:
    path: Path
    fold: int
    faces: list[LabelledFace] = field(default_factory=list)
    unclear: list[Box] = field(default_factory=list)
    """Heads without points: neither faces to find nor mistakes to report."""
    look_alikes: list[Box] = field(default_factory=list)
    """Heads seen from behind and those of other species, which are not faces."""
    complete: bool = False
    """Whether every head is marked, so that all else is known to be background."""
    sheepless: bool = False

    @cached_property
    def image(self) -> Image:
        return read_photo(self.path)

    def is_background(self, box: Box) -> bool:
        """Whether calling this box a face would certainly be wrong."""
        faces = np.reshape([face.box for face in self.faces], (-1, 4))
        unclear = np.reshape(self.unclear, (-1, 4))
        if (iou(box, faces) > 0.15).any() or (intersection(box, unclear) > 0.2 * area(box)).any():
            return False
        return self.complete or bool((intersection(box, faces) > 0.8 * area(box)).any())
