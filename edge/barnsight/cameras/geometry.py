"""Turns and stretches a stored picture, to show the scene upright and in its true shape."""

from dataclasses import dataclass

import cv2
import numpy as np

from barnsight.arrays import Image
from barnsight.settings.camera import PictureSettings

Size = tuple[int, int]
"""Width and height, in pixels."""

# Recorders' "lite" and "N" modes store every other column, and rarely say so. So does half D1.
_HALF_WIDTH = {
    (352, 576), (640, 720), (944, 1080), (944, 1088), (960, 1080), (960, 1088),
    (1152, 1296), (1280, 1440), (1280, 1944), (1296, 1944), (1344, 1520), (1440, 1616),
    (1440, 1620), (1920, 2160),
}  # fmt: skip
# 2CIF stores every other row.
_HALF_HEIGHT = {(704, 240), (704, 288), (720, 240), (720, 288)}


@dataclass(frozen=True)
class Geometry:
    """How a camera's picture differs from its scene."""

    rotate: int = 0
    """The clockwise turn that sets the picture upright, in degrees."""
    aspect: float | None = None
    """The scene's width over its height."""

    @classmethod
    def of(cls, camera: PictureSettings) -> "Geometry":
        return cls(camera.rotate, camera.aspect)

    def stretched(self, stored: Size, pixel_aspect: float = 1, tagged_turn: int = 0) -> Size:
        """Return the size to scale a stored picture to, before it is turned.

        `pixel_aspect` and the clockwise `tagged_turn` are what the file itself says.
        """
        on_side = bool((self.rotate + tagged_turn) % 180)
        if pixel_aspect != 1:
            usual = round(stored[0] * pixel_aspect), stored[1]
        elif tagged_turn:  # phones write these, and have no half-size modes
            usual = stored
        else:
            usual = _undo_halving(stored)
            if usual == stored and on_side:
                usual = _undo_halving(stored[::-1])[::-1]
        if self.aspect is None:
            return usual
        # Of a camera on its side, 16:9 and 9:16 can only mean the same: long sides stay long.
        crosswise = on_side and (self.aspect > 1) != (usual[0] > usual[1])
        aspect = 1 / self.aspect if crosswise else self.aspect
        width, height = stored
        return max(width, round(height * aspect)), max(height, round(width / aspect))

    def corrected(self, photo: Image) -> Image:
        """Return a photo from this camera, stretched and turned. A photo's size proves nothing."""
        if self.aspect:
            photo = cv2.resize(photo, self.stretched((photo.shape[1], photo.shape[0])))
        return turned(photo, self.rotate)


def turned(image: Image, clockwise_degrees: int) -> Image:
    """Return an image turned by a multiple of 90 degrees."""
    turns = -clockwise_degrees // 90
    return np.ascontiguousarray(np.rot90(image, turns)) if turns else image


def _undo_halving(size: Size) -> Size:
    width, height = size
    return width * (2 if size in _HALF_WIDTH else 1), height * (2 if size in _HALF_HEIGHT else 1)
