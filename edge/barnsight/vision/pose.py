"""Runs the pose net on face crops: angles, coarse points, and whether it is a face at all."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from barnsight.vision.angles import Pose
from barnsight.vision.arrays import Array, Box, Image, Points
from barnsight.vision.boxes import box_around
from barnsight.vision.crops import Window
from barnsight.vision.detector import Net
from barnsight.vision.scheme import CORE, MIRROR_ORDER

CROP_PIXELS = 128
CROP_FACE_PIXELS = 88
MAX_BATCH = 16


@dataclass(frozen=True)
class Head:
    """What the pose net saw, in the image's pixels."""

    score: float
    pose: Pose
    points: Points
    confidences: Array

    @property
    def box(self) -> Box:
        return box_around(self.points[:CORE])


def look(net: Net, image: Image, boxes: Sequence[Box], mirrored: bool = False) -> list[Head]:
    """One head for each box, seen directly or in a mirror."""
    heads = []
    order = MIRROR_ORDER if mirrored else slice(None)
    for start in range(0, len(boxes), MAX_BATCH):
        windows = [
            Window.on_face(box, CROP_FACE_PIXELS, CROP_PIXELS, mirrored)
            for box in boxes[start : start + MAX_BATCH]
        ]
        outputs = net(np.stack([window.cut(image) for window in windows]))
        for index, window in enumerate(windows):
            pose = Pose(*outputs["angles"][index].tolist())
            heads.append(
                Head(
                    score=float(outputs["score"][index]),
                    pose=pose.mirrored() if mirrored else pose,
                    points=window.to_image(outputs["points"][index])[order],
                    confidences=outputs["confidences"][index][order],
                )
            )
    return heads


def look_closely(net: Net, image: Image, boxes: Sequence[Box]) -> list[Head]:
    """The mean of a direct and a mirrored look, whose errors partly cancel."""
    pairs = zip(look(net, image, boxes), look(net, image, boxes, mirrored=True), strict=True)
    return [
        Head(
            score=(a.score + b.score) / 2,
            pose=Pose(*np.mean([a.pose, b.pose], axis=0).tolist()),
            points=(a.points + b.points) / 2,
            confidences=(a.confidences + b.confidences) / 2,
        )
        for a, b in pairs
    ]
