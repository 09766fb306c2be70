"""Runs the pose net on face crops: angles, coarse points, and whether it is a face at all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2

from barnsight.vision.angles import Pose
from barnsight.vision.arrays import Array, Box, Image, Points
from barnsight.vision.batching import Job, run_together
from barnsight.vision.boxes import box_around
from barnsight.vision.crops import Window
from barnsight.vision.detector import Net
from barnsight.vision.picture import Pixels
from barnsight.vision.scheme import CORE, MIRROR_ORDER

CROP_PIXELS = 128
CROP_FACE_PIXELS = 88


@dataclass(frozen=True)
class Head:
    """What the pose net saw, in the image's pixels."""

    score: float
    pose: Pose
    points: Points
    confidences: Array

    @cached_property
    def box(self) -> Box:
        return box_around(self.points[:CORE])


def look(net: Net, image: Pixels, boxes: Sequence[Box]) -> list[Head]:
    """One head for each box."""
    return run_together(net, [glance(image, boxes)])[0]


def glance(image: Pixels, boxes: Sequence[Box]) -> Job[list[Head]]:
    windows = [_window(box) for box in boxes]
    return (yield from _heads(windows, [window.cut(image) for window in windows]))


def look_closely(image: Pixels, boxes: Sequence[Box]) -> Job[list[Head]]:
    """The mean of a direct and a mirrored look, whose errors partly cancel."""
    windows = [_window(box) for box in boxes]
    crops = [window.cut(image) for window in windows]
    heads = yield from _heads(
        windows + [replace(window, mirrored=True) for window in windows],
        crops + [cv2.flip(crop, 1) for crop in crops],
    )
    return [
        Head(
            score=(a.score + b.score) / 2,
            pose=Pose(*(sum(pair) / 2 for pair in zip(a.pose, b.pose, strict=True))),
            points=(a.points + b.points) / 2,
            confidences=(a.confidences + b.confidences) / 2,
        )
        for a, b in zip(heads[: len(boxes)], heads[len(boxes) :], strict=True)
    ]


def _window(box: Box) -> Window:
    return Window.on_face(box, CROP_FACE_PIXELS, CROP_PIXELS)


def _heads(windows: list[Window], crops: list[Image]) -> Job[list[Head]]:
    if not crops:
        return []
    outputs, heads = (yield crops), []
    for index, window in enumerate(windows):
        pose = Pose(*outputs["angles"][index].tolist())
        order = MIRROR_ORDER if window.mirrored else slice(None)
        heads.append(
            Head(
                score=float(outputs["score"][index]),
                pose=pose.mirrored() if window.mirrored else pose,
                points=window.to_image(outputs["points"][index])[order],
                confidences=outputs["confidences"][index][order],
            )
        )
    return heads
