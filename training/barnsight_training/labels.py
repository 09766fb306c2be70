"""Labelled photos, as every trainer and the evaluation see them."""

import logging
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from barnsight.cameras.photos import read_photo
from barnsight.vision.angles import Pose
from barnsight.vision.arrays import Array, Box, Image, Points
from barnsight.vision.boxes import (
    area,
    box_around,
    box_at,
    centre,
    extent,
    intersection,
    iou,
    long_edge,
)
from barnsight.vision.scheme import CORE
from barnsight_training.template import densify, fit_template

log = logging.getLogger(__name__)

FOLDS = 5
# People draw a box this much looser than the points' extent, at the median.
BOX_SLACK = 1.09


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
    margins: Array
    """From the core points' box to the labelled one, edge by edge, in its widths and heights."""
    synthetic: bool = False

    @classmethod
    def grow(
        cls, points: Points, flags: Array, box: Box | None = None, by_model: bool = False
    ) -> "LabelledFace":
        """From 25 points with COCO's flags: 0 unlabelled, 1 hidden, 2 visible."""
        tight = box_around(points[:CORE])
        if not np.isfinite(points).all() or long_edge(tight) < 4:
            raise ValueError("its points span no face")
        if box is None or not (extent(box) > 0).all():
            box = box_at(centre(tight), BOX_SLACK * extent(tight))
        labelled, margins = flags > 0, (box - tight) / np.tile(np.maximum(extent(tight), 1), 2)
        fit = fit_template(points, labelled)
        dense, size = densify(points, labelled, fit), float(extent(box).mean())
        return cls(dense, labelled, flags == 2, fit.pose, size, by_model, margins)

    @cached_property
    def box(self) -> Box:
        return box_around(self.points[:CORE])

    @property
    def labelled_box(self) -> Box:
        return loosened(self.box, self.margins)

    @property
    def judged(self) -> Array:
        """The core points that errors are measured on: the visible ones, if there are any."""
        return self.visible[:CORE] | ~self.visible[:CORE].any()


def loosened(tight: Box, margins: Array) -> Box:
    return tight + np.tile(np.maximum(extent(tight), 1), 2) * margins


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
    shoot: str = ""
    """Photos of one shoot show the same animal, where the labels say so."""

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


PhotoFace = tuple[Photo, LabelledFace]


def faces_in(photos: Iterable[Photo]) -> list[PhotoFace]:
    return [(photo, face) for photo in photos for face in photo.faces]


def fold_by_name(name: str) -> int:
    return zlib.crc32(name.encode()) % FOLDS


def warn_of_partial(faces: int, source: Path) -> None:
    if faces:
        log.warning(
            "%d faces in %s lack some of the 8 points, and are not trained on. "
            "Place hidden points by guess, and mark them occluded.", faces, source,
        )  # fmt: skip


def mostly_labelled(faces: list[PhotoFace]) -> Array:
    """For each landmark. One that few faces have labelled is still mostly the template's."""
    return np.mean([face.labelled for _, face in faces], axis=0) > 0.5
