"""Named parts of a camera's view, and parts that are ignored. Outlines are in fractions of it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import cv2
import numpy as np

from barnsight.vision.arrays import Array, Image
from barnsight.vision.face import Face

Corners = Sequence[tuple[float, float]]


def outline_of(corners: Corners) -> Array:
    """Two corners make a rectangle."""
    if len(corners) == 2:
        (left, top), (right, bottom) = corners
        corners = [(left, top), (right, top), (right, bottom), (left, bottom)]
    return np.array(corners, np.float32)


class Zones:
    """A face is where its nose is."""

    def __init__(self, zones: Mapping[str, Corners], masks: Mapping[str, Corners]) -> None:
        self.outlines = {name: outline_of(corners) for name, corners in zones.items()}
        self._masks = [outline_of(corners) for corners in masks.values()]

    def placed(self, faces: list[Face], shape: tuple[int, ...]) -> list[Face]:
        """With their zones, and without those that are masked."""
        if not (self.outlines or self._masks):
            return faces
        kept = []
        for face in faces:
            nose = np.divide(face.landmarks["nose"][:2], shape[1::-1]).clip(0, 1).tolist()
            if not any(_holds(mask, nose) for mask in self._masks):
                names = (name for name, outline in self.outlines.items() if _holds(outline, nose))
                kept.append(replace(face, zones=tuple(names)))
        return kept

    def masked(self, image: Image) -> Image:
        """For a picture that people will see."""
        if self._masks:
            image = image.copy()
        for mask in self._masks:
            cv2.fillPoly(image, [np.rint(mask * image.shape[1::-1]).astype(np.int32)], (0, 0, 0))
        return image


def _holds(outline: Array, point: list[float]) -> bool:
    return cv2.pointPolygonTest(outline, point, False) >= 0
