"""A face as users get it."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from barnsight.bundle.landmarks import LANDMARKS
from barnsight.vision.angles import Pose
from barnsight.vision.detection import Detection
from barnsight.vision.ears import Ear, ears_of


class Landmark(NamedTuple):
    x: float
    y: float
    confidence: float | None
    """The chance that the point is in view and well placed; None if it is only inferred."""


@dataclass(frozen=True)
class Face:
    """A sheep's face, in the pixels of the upright, full-size image."""

    track: int | None
    score: float
    box: tuple[float, float, float, float]
    """x, y, width and height, tight around the 8 core points."""
    pose: Pose
    landmarks: dict[str, Landmark]
    ears: dict[str, Ear]
    """By side: "left" and "right"."""
    zones: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        head: Detection,
        inferred: Collection[str],
        track: int | None = None,
        *,
        frame_shape: tuple[int, ...],
    ) -> "Face":
        rows = zip(LANDMARKS, head.points.tolist(), head.confidences.tolist(), strict=True)
        landmarks = {
            name: Landmark(x, y, None if name in inferred else confidence)
            for name, (x, y), confidence in rows
        }
        ears = ears_of(head, frame_shape)
        return cls(track, head.face_score, head.corner_and_size, head.pose, landmarks, ears)
