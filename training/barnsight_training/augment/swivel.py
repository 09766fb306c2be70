"""Makes rare views from common ones, by draping a portrait over a 3D head and turning that."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator
from scipy.spatial import ConvexHull

from barnsight.arrays import Array, Image, Points
from barnsight.bundle.landmarks import CORE
from barnsight.vision.angles import Pose
from barnsight.vision.boxes import centre, long_edge
from barnsight.vision.crops import Window
from barnsight_training.labels.labelled import LabelledFace, Photo, faces_in
from barnsight_training.labels.template import EARS, HEAD, RIGID

_PIXELS, _FACE_PIXELS = 400, 150
_MIN_SOURCE_PIXELS, _MAX_SOURCE_YAW = 70, 45
# Further than these, the side that comes into view is a smear.
_TURN_DEGREES, _NOD_DEGREES = (25, 55), (18, 40)
_NOD_SHARE = 0.25


def swivelled_copies(rng: Generator, photos: list[Photo], copies: int) -> list[Photo]:
    """Return copies of each clear face, turned further aside or seen more from above."""
    return [
        swivelled(photo, face, *_swing(rng, face.pose))
        for photo, face in faces_in(photos)
        if long_edge(face.box) >= _MIN_SOURCE_PIXELS
        and abs(face.pose.yaw) < _MAX_SOURCE_YAW
        and face.visible[:CORE].sum() >= CORE - 2
        for _ in range(copies)
    ]


def _swing(rng: Generator, pose: Pose) -> tuple[float, float]:
    if rng.random() < _NOD_SHARE:
        return rng.uniform(*_NOD_DEGREES), 90
    downwards = rng.normal(10, 15)
    return rng.uniform(*_TURN_DEGREES), downwards if pose.yaw > 0 else 180 - downwards


def swivelled(photo: Photo, face: LabelledFace, degrees: float, towards_degrees: float) -> Photo:
    """Turn the head, so that its nose swings `towards_degrees` clockwise from the image's right."""
    scale = _FACE_PIXELS / long_edge(face.box)
    window = Window(centre(face.box), scale, _PIXELS, clockwise_degrees=-towards_degrees)
    points, pose = window.from_image(face.points), window.pose_from_image(face.pose)
    image, points, hidden = _turn_right(window.cut(photo.image), points, pose, degrees)
    upright = Window(np.full(2, (_PIXELS - 1) / 2), 1, _PIXELS, clockwise_degrees=towards_degrees)
    flags = face.labelled * (1 + (face.visible & ~hidden))
    turned = LabelledFace.from_points(upright.from_image(points), flags, by_model=face.by_model)
    copy = Photo(photo.path, photo.fold, [replace(turned, synthetic=True)])
    copy.image = upright.cut(image)
    return copy


def _turn_right(
    image: Image, points: Points, pose: Pose, degrees: float
) -> tuple[Image, Points, Array]:
    """Return the turned image, its points, and which are now hidden. Pixels stay in their rows."""
    surface, depths = _depths(points, pose)
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    middle, steps = (_PIXELS - 1) / 2, np.arange(_PIXELS)
    # Coming from the near side, a pixel shows only if it lands beyond all before it.
    landings = np.maximum.accumulate(middle + cos * (steps - middle) - sin * surface, axis=1)
    columns = np.array([np.interp(steps, row, steps) for row in landings], np.float32)
    rows = np.indices(columns.shape, np.float32)[0]
    x = middle + cos * (points[:, 0] - middle) - sin * depths
    at = np.clip(np.rint(points), 0, _PIXELS - 1).astype(int)
    hidden = landings[at[:, 1], at[:, 0]] > x + 0.03 * _FACE_PIXELS
    turned = cv2.remap(image, columns, rows, cv2.INTER_LINEAR)
    return turned, np.column_stack([x, points[:, 1]]), hidden


def _depths(points: Points, pose: Pose) -> tuple[Array, Array]:
    """Return each pixel's and point's depth: a convex head before a backdrop with the ears."""
    template = HEAD @ pose.matrix().T
    unit = np.sqrt(points[RIGID].var(axis=0).sum() / template[RIGID, :2].var(axis=0).sum())
    solid = np.column_stack([points, unit * template[:, 2]])
    (right, *_), (left, *_) = EARS
    solid[:, 2] -= solid[[right, left], 2].mean()
    rows, columns = np.indices((_PIXELS, _PIXELS))
    front = [plane for plane in ConvexHull(solid[RIGID]).equations if plane[2] < -0.05]
    head = np.max([-(a * columns + b * rows + d) / c for a, b, c, d in front], axis=0)
    span = solid[left] - solid[right]
    along = (np.dstack([columns, rows]) - points[[right, left]].mean(axis=0)) @ span[:2]
    backdrop = span[2] * np.clip(along / max(span[:2] @ span[:2], 1), -0.7, 0.7)
    surface = cv2.GaussianBlur(np.minimum(head, backdrop), (0, 0), 0.025 * _FACE_PIXELS)
    at = np.clip(np.rint(points), 0, _PIXELS - 1).astype(int)
    on_surface = surface[at[:, 1], at[:, 0]]
    behind = RIGID & (solid[:, 2] > on_surface + 0.2 * _FACE_PIXELS)
    return surface, np.where(behind, solid[:, 2], on_surface)
