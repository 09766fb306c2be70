"""Measures how far quantised nets move the results from the float model's."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from barnsight.arrays import Array, Image
from barnsight.backends.backend import INT8_SLACK, Backend
from barnsight.bundle.bundle import Bundle
from barnsight.bundle.landmarks import CORE
from barnsight.bundle.nets import Net
from barnsight.cameras.photos import read_photo
from barnsight.vision.boxes import apart_from, extent
from barnsight.vision.detection import Detection, boxes_of
from barnsight.vision.nets.pose import predict
from barnsight.vision.pipeline import Pipeline

MAX_LANDMARK_DRIFT, MAX_POSE_DEGREES, LOST_SHARE_LIMIT = 0.003, 1.0, 0.01
# The device rounds in its own way, TensorRT more so than another CPU, and must still pass.
_GPU_SLACK, _CPU_SLACK = 0.5 * INT8_SLACK, 0.8 * INT8_SLACK


def passes_self_check(bundle: Bundle, name: str, net: Net, for_gpu: bool) -> bool:
    slack = _GPU_SLACK if for_gpu else _CPU_SLACK
    return not Backend("cpu", "int8", "", {name: net}).disagreement(bundle, slack)


@dataclass(frozen=True)
class Drift:
    landmarks: float
    """The measured points' mean shift, in face sizes."""
    pose_degrees: float
    """The mean change of each face's most changed angle."""
    lost_share: float

    @property
    def acceptable(self) -> bool:
        steady = self.landmarks <= MAX_LANDMARK_DRIFT and self.pose_degrees <= MAX_POSE_DEGREES
        return steady and self.lost_share < LOST_SHARE_LIMIT

    def __str__(self) -> str:
        return (
            f"landmarks move by {self.landmarks:.4f} of the face's size and pose by "
            f"{self.pose_degrees:.2f} degrees, and {self.lost_share:.1%} of faces are lost"
        )


class Reference:
    """The float model's results on some frames.

    Points and pose are compared from the same box, as for a face that is followed. A box that
    differs by a pixel moves them as much as the limits allow, whatever the precision.
    """

    def __init__(self, pipeline: Pipeline, frames: list[Path]) -> None:
        self._scenes = []
        for frame in frames:
            image = read_photo(frame)
            if len(boxes := boxes_of(pipeline(image))):
                self._scenes.append((frame, boxes, _heads_at(pipeline, image, boxes)))
        self.faces = sum(len(boxes) for _, boxes, _ in self._scenes)

    def drift(self, pipeline: Pipeline) -> Drift:
        shifts, turns, lost = [], [], 0
        for frame, boxes, wanted in self._scenes:
            image = read_photo(frame)
            lost += apart_from(boxes, boxes_of(pipeline(image))).sum()
            for was, now in zip(wanted, _heads_at(pipeline, image, boxes), strict=True):
                distances = np.linalg.norm(now.points - was.points, axis=1)[:CORE]
                shifts.append(distances.mean() / extent(was.box).mean())
                turns.append(np.abs(np.subtract(now.pose, was.pose)).max())
        return Drift(float(np.mean(shifts)), float(np.mean(turns)), lost / self.faces)


def _heads_at(pipeline: Pipeline, image: Image, boxes: Array) -> list[Detection]:
    heads = predict(pipeline.pose, image, boxes, flip=True)
    return [pipeline.align(image, head) for head in heads]
