"""Square views into an image. Training and the device both cut their crops here."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from barnsight.arrays import Array, Box, Image, Points
from barnsight.bundle.nets import OUTSIDE_GREY
from barnsight.vision.angles import Pose
from barnsight.vision.boxes import centre, extent, long_edge
from barnsight.vision.picture import Pixels

# Bilinear sampling skips pixels when it shrinks further than this, and wool turns to noise.
_MIN_BILINEAR_SCALE = 0.6


@dataclass(frozen=True)
class Window:
    """A square view of the image around `middle`: scaled, mirrored, then rotated."""

    middle: Array
    scale: float
    pixels: int
    mirrored: bool = False
    clockwise_degrees: float = 0.0

    @classmethod
    def on_face(cls, box: Box, face_pixels: float, pixels: int, mirrored: bool = False) -> "Window":
        """Return the view in which the box's longer edge is `face_pixels` long."""
        return cls(centre(box), face_pixels / max(long_edge(box), 1.0), pixels, mirrored)

    @cached_property
    def matrix(self) -> Array:
        """The 2x3 affine matrix from image to window coordinates."""
        return self._matrix_from(0, 0, 1)

    def _matrix_from(self, left: float, top: float, step: int) -> Array:
        """Return the matrix for a copy whose pixels lie `step` apart, from that place on."""
        turn, (x, y) = math.radians(self.clockwise_degrees), self.middle.tolist()
        cos, sin = self.scale * math.cos(turn), self.scale * math.sin(turn)
        flip, half = -1 if self.mirrored else 1, (self.pixels - 1) / 2
        a, b, c, d = flip * cos, -sin, flip * sin, cos
        across, down = half + a * (left - x) + b * (top - y), half + c * (left - x) + d * (top - y)
        return np.array(((a * step, b * step, across), (c * step, d * step, down)))

    def from_image(self, points: Points) -> Points:
        return points @ self.matrix[:, :2].T + self.matrix[:, 2]

    def to_image(self, points: Points) -> Points:
        return (points - self.matrix[:, 2]) @ self.matrix[:, :2] / self.scale**2

    def pose_from_image(self, pose: Pose) -> Pose:
        return (pose.mirrored() if self.mirrored else pose).turned(self.clockwise_degrees)

    def cut(self, image: Pixels) -> Image:
        """Return the window's pixels, grey where it reaches past the image."""
        edge, turn = self.pixels, math.radians(self.clockwise_degrees)
        half_span = (edge + 1) / 2 * (abs(math.cos(turn)) + abs(math.sin(turn)))
        reach = (half_span + 2) / self.scale + 2
        columns, rows = slices_around(self.middle, reach)
        region, step = image[rows, columns], 1
        if region.size == 0:
            return np.full((edge, edge, *image.shape[2:]), OUTSIDE_GREY, np.uint8)
        while self.scale * step < _MIN_BILINEAR_SCALE and min(region.shape[:2]) >= 2:
            height, width = region.shape[0] // 2, region.shape[1] // 2
            even = region[: 2 * height, : 2 * width]
            region, step = cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA), step * 2
        first = (step - 1) / 2
        matrix = self._matrix_from(columns.start + first, rows.start + first, step)
        return cv2.warpAffine(region, matrix, (edge, edge), borderValue=(OUTSIDE_GREY,) * 3)


def slices_around(middle: Array, reach: float) -> tuple[slice, slice]:
    """Return the columns and the rows of an image that lie within reach of a point."""
    x, y = middle.tolist()
    columns = slice(max(0, int(x - reach)), max(0, int(x + reach)))
    return columns, slice(max(0, int(y - reach)), max(0, int(y + reach)))


def shrink(image: Image, width: int, height: int) -> Image:
    """Resize a whole image with the same care against aliasing as `Window.cut`."""
    while width < _MIN_BILINEAR_SCALE * image.shape[1] - 1 and min(image.shape[:2]) >= 2:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    return cv2.resize(image, (width, height))


def sampled(image: Image, width: int, height: int) -> Image:
    """Shrink an image quickly, from four of its pixels for each new one."""
    twice = cv2.resize(image, (2 * width, 2 * height), interpolation=cv2.INTER_NEAREST)
    return cv2.resize(twice, (width, height), interpolation=cv2.INTER_AREA)


def stretched(image: Pixels, box: Box, pixels: int) -> Image:
    """Return the box's content, stretched to a square with an edge of `pixels`."""
    window = Window.on_face(box, pixels, pixels)
    left, top = np.minimum((pixels - extent(box) * window.scale) / 2, pixels // 2 - 1).astype(int)
    return cv2.resize(window.cut(image)[top : pixels - top, left : pixels - left], (pixels, pixels))
