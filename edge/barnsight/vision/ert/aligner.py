"""Pose-informed ERT (PI-ERT): the yaw picks the cascade that refines the pose net's points."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from barnsight.arrays import Array, Image, Points
from barnsight.bundle.landmarks import MIRROR_ORDER
from barnsight.vision.crops import Window
from barnsight.vision.detection import Detection
from barnsight.vision.ert.cascade import Cascade
from barnsight.vision.picture import Pixels

ERT_PIXELS = 240
ERT_FACE_PIXELS = 160
_BLEND_DEGREES = 12


def grey(crop: Image) -> Array:
    """Return the grey crop that the trees see. The blur keeps noise from deciding a split."""
    levels = cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY) if crop.ndim == 3 else crop
    return cv2.GaussianBlur(levels, (3, 3), 0)


@dataclass(frozen=True)
class Aligner:
    """Refines landmarks. Partition `i` serves |yaw| below `yaw_limits[i]`; the last, the rest."""

    partitions: Sequence[Cascade]
    yaw_limits: Sequence[float]

    def __call__(self, image: Pixels, head: Detection) -> Detection:
        """Return the head refined. Near a limit two partitions blend, so a turn makes no jump."""
        window = Window.on_face(head.box, ERT_FACE_PIXELS, ERT_PIXELS)
        # A video's own grey is quicker to cut, and differs in contrast alone.
        if all(cascade.normalise for cascade in self.partitions):
            image = getattr(image, "grey", image)
        crop, start = grey(window.cut(image)), window.from_image(head.points)
        yaw, points = head.pose.yaw, np.zeros_like(start)
        for mirrored in (False, True) if abs(yaw) < _BLEND_DEGREES / 2 else (yaw < 0,):
            shares = self._shares(-yaw if mirrored else yaw)
            for share, cascade in zip(shares, self.partitions, strict=True):
                if share > 0:
                    points += share * _refine(cascade, crop, start, mirrored)
        return head.moved(window.to_image(points))

    def _shares(self, yaw: float) -> list[float]:
        """Return each partition's share of a window of yaws around this one."""
        limits = (0, *self.yaw_limits, math.inf)
        below = [min(max((limit - yaw) / _BLEND_DEGREES, -0.5), 0.5) for limit in limits]
        return [upper - lower for lower, upper in itertools.pairwise(below)]


def _refine(cascade: Cascade, crop: Array, start: Points, mirrored: bool) -> Points:
    """Run a cascade, on the mirror image if asked: it knows only faces turned to the right."""
    if not mirrored:
        return cascade.refine(crop, start)
    return _mirror(cascade.refine(cv2.flip(crop, 1), _mirror(start)))


def _mirror(points: Points) -> Points:
    mirrored = points.take(MIRROR_ORDER, axis=0)
    mirrored[:, 0] = ERT_PIXELS - 1 - mirrored[:, 0]
    return mirrored
