"""Steadies a face along its track: noise is averaged away, and real movement passes at once."""

import math
from statistics import median_high

import numpy as np

from barnsight.vision.angles import Pose
from barnsight.vision.boxes import long_edge
from barnsight.vision.detection import Detection

_TIME_CONSTANT_SECONDS = 1.0
# The size of change that starts to count as movement. The lag never exceeds half of it.
_FACE_SHIFT = 0.012
_POINT_SHIFT, _UNSURE_POINT_SHIFT = 0.04, 0.15
_TURN_DEGREES = 4.0
_NEGLIGIBLE_WEIGHT = 0.01


def smooth(before: Detection, now: Detection, elapsed_seconds: float) -> Detection:
    """Return `now` blended with `before`, whose weight falls with its age and with movement."""
    weight = math.exp(-elapsed_seconds / _TIME_CONSTANT_SECONDS)
    angles = [
        new - (new - old) * weight * math.exp(-(((new - old) / _TURN_DEGREES) ** 2))
        for old, new in zip(before.pose, now.pose, strict=True)
    ]
    shifts = now.points - before.points
    edge = max(long_edge(now.box), 1.0)
    # Noise cancels over the whole face, so a much smaller median shift is real.
    median_shift = math.hypot(*map(median_high, shifts.T.tolist()))
    weight *= math.exp(-((median_shift / (_FACE_SHIFT * edge)) ** 2))
    if weight < _NEGLIGIBLE_WEIGHT:
        return now.moved(now.points, Pose(*angles))
    noise = _UNSURE_POINT_SHIFT + (_POINT_SHIFT - _UNSURE_POINT_SHIFT) * now.confidences
    movement = np.square(np.hypot(*shifts.T) / (noise * edge))
    points = now.points - shifts * (weight * np.exp(-movement))[:, None]
    return now.moved(points, Pose(*angles))
