"""Makes heads that show no face from portraits, by covering all but the ears and crown in wool."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from barnsight.arrays import Array, Box, Image, Points
from barnsight.bundle.landmarks import LANDMARKS
from barnsight.vision.boxes import box_around, centre, intersection, long_edge
from barnsight.vision.crops import Window
from barnsight_training.augment import flock
from barnsight_training.augment.sampling import Sampler
from barnsight_training.augment.transforms import blend
from barnsight_training.labels.labelled import BoxedHead, LabelledFace, Photo
from barnsight_training.labels.template import EARS

_PIXELS, _FACE_PIXELS = 320, 100
_MIN_SOURCE_PIXELS, _MAX_SOURCE_YAW = 48, 60
_PATCHES = 4
_CROWN = LANDMARKS.index("crown")
_BASES, _TIPS, *_ = np.transpose(EARS)


def turned_away_copies(rng: Generator, photos: list[Photo]) -> list[Photo]:
    """Return a copy of each face with both ears out: from behind, or over another sheep's back.

    A camera at a feeder sees mostly such heads, and people seldom photograph them.
    """
    sampler = Sampler(photos)
    return [
        _turned_away(rng, sampler, photo, face)
        for photo, face in sampler.faces
        if long_edge(face.box) >= _MIN_SOURCE_PIXELS
        and abs(face.pose.yaw) < _MAX_SOURCE_YAW
        and face.visible[_TIPS].all()
        and face.points[_TIPS, 1].max() < centre(face.box)[1]
    ]


def _turned_away(rng: Generator, sampler: Sampler, photo: Photo, face: LabelledFace) -> Photo:
    window = Window.on_face(face.box, _FACE_PIXELS, _PIXELS)
    image, points = window.cut(photo.image), window.from_image(face.points)
    bases, ears = points[_BASES], points[EARS]
    x, y = bases.mean(axis=0)
    half_width = np.ptp(bases[:, 0]) / 2
    if rng.random() < 0.6:  # the back of the head, and its neck
        top, reach = points[_CROWN, 1] - rng.uniform(-6, 6), rng.uniform(50, 90)
        cover = _oval(x + rng.normal(0, 3), top, rng.uniform(1.15, 1.4) * half_width + 4, reach)
        cover |= _oval(x + rng.normal(0, 15), y + rng.uniform(10, 35), rng.uniform(55, 95), 130)
        cover &= ~flock.hulls(ears, _PIXELS, 3)
        bottom = y + rng.uniform(0.5, 1) * half_width
    else:  # a back in front of it
        bottom = y + rng.uniform(0, 14)
        cover = _oval(x + rng.normal(0, 20), bottom, rng.uniform(80, 170), rng.uniform(80, 150))
    box = box_around(np.vstack([*ears, points[_CROWN], (x, bottom)]))
    copy = Photo(photo.path, photo.fold, unclear=[box], boxed_heads=[BoxedHead(box, True)])
    copy.image = blend(image, _fleece(rng, sampler, image, points), cover, rng.uniform(3, 9))
    return copy


def _oval(x: float, top: float, half_width: float, half_height: float) -> Array:
    oval = ((x, top + half_height), (2 * half_width, 2 * half_height), 0)
    return cv2.ellipse(np.zeros((_PIXELS, _PIXELS), np.uint8), oval, 1, -1)


def _fleece(rng: Generator, sampler: Sampler, image: Image, points: Points) -> Image:
    """Return wool to fill the image with: of a few patches, the most like the head in colour."""
    head, edge = flock.silhouette(points, _PIXELS, 0), int(rng.integers(100, 200))
    spots = [sampler.wool(rng) for _ in range(_PATCHES)]
    spots = [spot for spot in spots if _is_clear_of_faces(*spot)] or spots
    patches = [Window.on_face(box, edge, edge).cut(photo.image) for photo, box in spots]
    patch = min(patches, key=lambda patch: math.dist(cv2.mean(patch), cv2.mean(image, head)))
    wool = cv2.copyMakeBorder(patch, *(0, _PIXELS - edge) * 2, cv2.BORDER_REFLECT)
    return flock.tinted_like(wool, image, head) if rng.random() < 0.6 else wool


def _is_clear_of_faces(photo: Photo, box: Box) -> bool:
    return not any(intersection(box, face.box) for face in photo.faces)
