"""Square views into an image. Training and the device both cut their crops here."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from barnsight.vision.angles import Pose
from barnsight.vision.arrays import Array, Box, Image, Points
from barnsight.vision.boxes import box_around, centre, long_edge

OUTSIDE_GREY = 114
# Bilinear sampling skips pixels when it shrinks further than this, and wool turns to noise.
_LEAST_BILINEAR_SCALE = 0.6


@dataclass(frozen=True)
class Window:
    """A view `pixels` wide and high of the image around `middle`: scaled, mirrored, then turned."""

    middle: Array
    scale: float
    pixels: int
    mirrored: bool = False
    clockwise_degrees: float = 0.0

    @classmethod
    def on_face(cls, box: Box, face_pixels: float, pixels: int, mirrored: bool = False) -> "Window":
        """The view in which the box's longer edge is `face_pixels` long."""
        return cls(centre(box), face_pixels / max(long_edge(box), 1.0), pixels, mirrored)

    @cached_property
    def matrix(self) -> Array:
        """The 2x3 map from image to window coordinates."""
        turn = math.radians(self.clockwise_degrees)
        cos, sin = self.scale * math.cos(turn), self.scale * math.sin(turn)
        flip = -1 if self.mirrored else 1
        linear = np.array([[flip * cos, -sin], [flip * sin, cos]])
        return np.column_stack([linear, (self.pixels - 1) / 2 - linear @ self.middle])

    def from_image(self, points: Points) -> Points:
        return points @ self.matrix[:, :2].T + self.matrix[:, 2]

    def to_image(self, points: Points) -> Points:
        return (points - self.matrix[:, 2]) @ self.matrix[:, :2] / self.scale**2

    def pose_from_image(self, pose: Pose) -> Pose:
        return (pose.mirrored() if self.mirrored else pose).turned(self.clockwise_degrees)

    def cut(self, image: Image) -> Image:
        """The window's pixels, grey where it reaches past the image."""
        edge = self.pixels
        reach = box_around(self.to_image(np.array([[0, 0], [edge, 0], [0, edge], [edge, edge]])))
        margin = 2 + 2 / self.scale
        origin = np.maximum(reach[:2] - margin, 0).astype(int)
        end = np.maximum(reach[2:] + margin, 0).astype(int)
        region, step = image[origin[1] : end[1], origin[0] : end[0]], 1
        if region.size == 0:
            return np.full((edge, edge, *image.shape[2:]), OUTSIDE_GREY, np.uint8)
        while self.scale * step < _LEAST_BILINEAR_SCALE and min(region.shape[:2]) >= 2:
            height, width = region.shape[0] // 2, region.shape[1] // 2
            even = region[: 2 * height, : 2 * width]
            region, step = cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA), step * 2
        first_pixel = self.from_image(origin + (step - 1) / 2)
        matrix = np.column_stack([self.matrix[:, :2] * step, first_pixel])
        return cv2.warpAffine(region, matrix, (edge, edge), borderValue=(OUTSIDE_GREY,) * 3)


def shrink(image: Image, width: int, height: int) -> Image:
    """Resize a whole image with the same care against aliasing as `Window.cut`."""
    while width < _LEAST_BILINEAR_SCALE * image.shape[1] - 1 and min(image.shape[:2]) >= 2:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    return cv2.resize(image, (width, height))
