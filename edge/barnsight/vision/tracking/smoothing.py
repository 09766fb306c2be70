"""Steadies a face along its track: noise is averaged away, and real movement passes at once."""

import math
from dataclasses import replace

import numpy as np

from barnsight.vision.angles import Pose
from barnsight.vision.boxes import long_edge
from barnsight.vision.detection import Detection

_TIME_CONSTANT_SECONDS = 1.0
# The size of change that starts to count as movement. The lag never exceeds half of it.
_FACE_SHIFT = 0.012
_POINT_SHIFT, _UNSURE_POINT_SHIFT = 0.04, 0.15
_TURN_DEGREES = 4.0


def smooth(before: Detection, now: Detection, elapsed_seconds: float) -> Detection:
    """Return `now` blended with `before`, whose weight falls with its age and with movement."""
    weight = math.exp(-elapsed_seconds / _TIME_CONSTANT_SECONDS)
    shifts = now.points - before.points
    edge = max(long_edge(now.box), 1.0)
    # Noise cancels over the whole face, so a much smaller median shift is real.
    movement = np.square(np.sort(shifts, axis=0)[len(shifts) // 2] / (_FACE_SHIFT * edge)).sum()
    noise = np.interp(now.confidences, (0, 1), (_UNSURE_POINT_SHIFT, _POINT_SHIFT))[:, None]
    movement = movement + np.square(shifts / (noise * edge)).sum(axis=1, keepdims=True)
    turns = np.subtract(now.pose, before.pose)
    angles = now.pose - turns * weight * np.exp(-np.square(turns / _TURN_DEGREES))
    points = now.points - shifts * weight * np.exp(-movement)
    return replace(now, points=points, pose=Pose(*angles.tolist()))
