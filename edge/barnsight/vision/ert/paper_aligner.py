"""PI-ERT as published: an angles-only net picks a cascade, which starts from its mean shape."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from barnsight.arrays import Array, Box, Points
from barnsight.bundle.conventions import Conventions
from barnsight.bundle.landmarks import CORE, LANDMARKS, MIRROR_ORDER, NEAREST_CORE
from barnsight.bundle.nets import Net
from barnsight.vision.angles import Pose
from barnsight.vision.boxes import box_around, box_at, centre, long_edge
from barnsight.vision.crops import Window, stretched
from barnsight.vision.detection import Detection
from barnsight.vision.ert.aligner import ERT_FACE_PIXELS, ERT_PIXELS, grey
from barnsight.vision.ert.cascade import Cascade
from barnsight.vision.picture import Pixels

# In face sizes. A point this far from the pose net's own keeps half of that one's confidence.
_HALF_CONFIDENCE_DISTANCE = 0.1


@dataclass(frozen=True)
class PaperAligner:
    """Measures pose and landmarks anew in the box of the pose net's head, whose score it keeps."""

    angles: Net
    partitions: Sequence[Cascade]
    yaw_limits: Sequence[float]
    conventions: Conventions

    def __call__(self, image: Pixels, head: Detection) -> Detection:
        pose = self.pose(image, head.box)
        placed = self.points(image, head.box, pose.yaw)
        moves = placed[:CORE] - head.points[:CORE]
        points = np.where(np.isnan(placed), head.points + moves[NEAREST_CORE], placed)
        # Trees give no confidence, but two models that agree are seldom both wrong.
        gaps = np.linalg.norm(moves, axis=1) / max(long_edge(head.box), 1.0)
        confidences = head.confidences[:CORE] * 0.5 ** ((gaps / _HALF_CONFIDENCE_DISTANCE) ** 2)
        return replace(head, pose=pose, points=points, confidences=confidences[NEAREST_CORE])

    def with_conventions(self, **conventions: Any) -> "PaperAligner":
        return replace(self, conventions=replace(self.conventions, **conventions))

    def raw_angles(self, image: Pixels, tight: Box) -> Array:
        """Return yaw, pitch and roll, still in the net's own order of rotations."""
        box = self.conventions.angle_box.around(tight)
        return self.angles(stretched(image, box, self.conventions.angle_pixels)[None])["angles"][0]

    def pose(self, image: Pixels, tight: Box) -> Pose:
        angles = np.nan_to_num(self.raw_angles(image, tight), posinf=0, neginf=0)
        return Pose.from_euler(angles, self.conventions.turn_order)

    def partition_for(self, yaw: float) -> Cascade:
        return self.partitions[bisect(self.yaw_limits, abs(yaw))]

    def mirrors(self, yaw: float) -> bool:
        return self.conventions.facing == ("left" if yaw > 0 else "right")

    def points(self, image: Pixels, tight: Box, yaw: float) -> Points:
        """Return all 25 landmarks, with NaN for those that the partitions lack."""
        cascade, mirrored, wanted = self.partition_for(yaw), self.mirrors(yaw), self.conventions
        reach = 2 * long_edge(wanted.partition_box.around(tight))
        view, corner, scale = (
            _dlib_view(image, box_at(centre(tight), reach))
            if cascade.from_dlib
            else _scaled_view(image, tight)
        )
        steps = np.array([-1 if mirrored else 1, 1]) / scale
        if mirrored:
            view, corner = view[:, ::-1], corner + np.array([view.shape[1] - 1, 0]) / scale
        box = wanted.partition_box.around(box_around((tight.reshape(2, 2) - corner) / steps))
        points = np.full((len(LANDMARKS), 2), np.nan)
        points[list(map(LANDMARKS.index, wanted.points))] = cascade.in_box(view, box)
        return corner + steps * (points[MIRROR_ORDER] if mirrored else points)


def dlib_grey(image: Array) -> Array:
    """Return dlib's grey, the channels' mean rounded down. OpenCV rounds, so a third comes off."""
    if not image.size:
        return np.zeros((1, 1), np.uint8)
    return cv2.transform(image, np.array([[1, 1, 1, -1]]) / 3)


def _dlib_view(image: Pixels, region: Box) -> tuple[Array, Array, float]:
    """Return the region in dlib's grey, its top left corner in the image, and its scale."""
    left, top, right, bottom = np.maximum(region, 0).astype(int).tolist()
    return dlib_grey(image[top:bottom, left:right]), np.array([left, top]), 1.0


def _scaled_view(image: Pixels, tight: Box) -> tuple[Array, Array, float]:
    """Return the same for the scaled crop that cascades trained here expect."""
    window = Window.on_face(tight, ERT_FACE_PIXELS, ERT_PIXELS)
    return grey(window.cut(image)), window.to_image(np.zeros(2)), window.scale
