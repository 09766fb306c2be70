"""Tracks a head between frames by optical flow, and tells when its appearance has changed."""

import cmath
import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from barnsight.arrays import Array, Points
from barnsight.bundle.landmarks import CORE
from barnsight.vision.crops import Window
from barnsight.vision.detection import Detection

_PATCH_PIXELS, _HEAD_PIXELS = 112, 64
_FLOW = {
    "winSize": (16, 16),
    "maxLevel": 2,
    "criteria": (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.03),
}
# As shares of the head's size: how far one core point, and all on average, may leave the rigid fit.
_MAX_POINT_RESIDUAL, _MAX_MEAN_RESIDUAL = 0.02, 0.006
# How much the pixels around a point may differ: a share of the head's contrast, and grey levels.
_CHANGE_SHARE, _CHANGE_GREY_LEVELS = 0.25, 1.0
_MIN_INLIER_SHARE = 0.5


@dataclass(frozen=True)
class FlowTemplate:
    """A head as the nets last measured it. Later frames are matched to it, so nothing drifts."""

    patch: Array
    points: Points
    """In the patch."""
    contrast: float
    window: Window
    """The view of the latest frame that is most like the patch."""
    head: Detection
    """In the latest frame."""

    @classmethod
    def of(cls, grey: Array, head: Detection) -> "FlowTemplate":
        window = Window.on_face(head.box, _HEAD_PIXELS, _PATCH_PIXELS)
        patch, margin = window.cut(grey), (_PATCH_PIXELS - _HEAD_PIXELS) // 2
        contrast = float(patch[margin:-margin, margin:-margin].std())
        points = window.from_image(head.points).astype(np.float32)
        return cls(patch, points, contrast, window, head)

    def tracked(self, grey: Array) -> "FlowTemplate | None":
        """Return the template moved rigidly into the next frame, or None if its head changed."""
        moved, found, errors = cv2.calcOpticalFlowPyrLK(
            self.patch, self.window.cut(grey), self.points, None, minEigThreshold=0, **_FLOW
        )
        # OpenCV leaves a lost point's error unset.
        if errors[found == 1].max(initial=0) >= _CHANGE_SHARE * self.contrast + _CHANGE_GREY_LEVELS:
            return None
        matrix, inliers = cv2.estimateAffinePartial2D(
            self.points, moved, ransacReprojThreshold=2, maxIters=20, refineIters=3
        )
        if matrix is None or inliers.mean() < _MIN_INLIER_SHARE:
            return None
        similarity = complex(*matrix[:, 0])
        if not 0.5 < abs(similarity) < 2:
            return None
        rigid = self.points @ matrix[:, :2].T + matrix[:, 2]
        residuals = np.hypot(*(moved - rigid)[:CORE].T) / _HEAD_PIXELS
        if residuals.max() >= _MAX_POINT_RESIDUAL or residuals.mean() >= _MAX_MEAN_RESIDUAL:
            return None
        degrees = math.degrees(cmath.phase(similarity))
        window = replace(
            self.window,
            middle=self.window.to_image(matrix @ [*[(_PATCH_PIXELS - 1) / 2] * 2, 1]),
            scale=self.window.scale / abs(similarity),
            clockwise_degrees=self.window.clockwise_degrees - degrees,
        )
        points, pose = window.to_image(self.points), self.head.pose.turned(degrees)
        return replace(self, window=window, head=self.head.moved(points, pose))
