"""Draws faces, other heads, and things that are neither, from the training photos."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from barnsight.arrays import Array, Box
from barnsight.bundle.landmarks import CORE
from barnsight.errors import BarnsightError
from barnsight.vision.boxes import SAME_FACE_IOU, box_at, centre, iou, long_edge
from barnsight.vision.crops import Window
from barnsight_training.augment.nca import nca_shares
from barnsight_training.augment.transforms import log_uniform
from barnsight_training.labels.labelled import BoxedHead, LabelledFace, Photo, learnt_from_labels
from barnsight_training.labels.template import EARS

_LOOK_ALIKE_WEIGHT = 1.5
_SYNTHETIC_SHARE = 0.12
_DROOPING_WEIGHT = 2.5
# Flocks count most: wool and pens are what a barn camera sees.
_FLOCK_WEIGHT = 3


@dataclass(frozen=True)
class HardNegative:
    """A place in a training photo that the nets took for a head."""

    photo: int
    box: tuple[float, ...]
    weight: float


class Sampler:
    """Draws faces, favouring rare poses and clear labels, and draws backgrounds."""

    def __init__(
        self,
        photos: list[Photo],
        negatives: Sequence[HardNegative] = (),
        only: Callable[[LabelledFace], bool] | None = None,
        people_weight: float = 5,
    ) -> None:
        """Weigh the faces. One that people labelled is drawn `people_weight` times as often."""
        self.faces = [(photo, face) for photo in photos for face in filter(only, photo.faces)]
        self.labelled = learnt_from_labels(self.faces)
        self.boxed_heads = [
            (photo, head) for photo in photos for head in photo.heads_without_points
        ]
        self._head_shares = np.clip([long_edge(h.box) / 56 for _, h in self.boxed_heads], 0, 1) ** 2
        self._face_shares = _face_shares([face for _, face in self.faces], people_weight)
        # Mining soon stops finding the look-alikes that the nets have learnt by heart.
        marked = [
            HardNegative(number, tuple(box), _LOOK_ALIKE_WEIGHT)
            for number, photo in enumerate(photos)
            for box in photo.look_alikes
            if not any(iou(box, face.box) > SAME_FACE_IOU for face in photo.faces)
        ]
        self._photos, self._negatives = photos, [*negatives, *marked]
        in_flock = np.array(
            [_FLOCK_WEIGHT if photo.faces or photo.unclear else 1 for photo in photos]
        )
        self._negative_shares = np.array([n.weight * in_flock[n.photo] for n in self._negatives])
        self._complete_shares = in_flock * [photo.complete for photo in photos]

    def face(self, rng: Generator) -> tuple[Photo, LabelledFace]:
        return self.faces[_draw(rng, self._face_shares)]

    def boxed_head(self, rng: Generator) -> tuple[Photo, BoxedHead]:
        """Draw a head that has no points. Where there is none, a face's box stands in."""
        if self.boxed_heads:
            return self.boxed_heads[_draw(rng, self._head_shares)]
        photo, face = self.face(rng)
        return photo, BoxedHead(face.box, faceless=False)

    def background(self, rng: Generator, hard_share: float = 0.0) -> tuple[Photo, Box]:
        """Draw a box that holds no head: a hard negative with the chance `hard_share`."""
        if self._negatives and rng.random() < hard_share:
            negative = self._negatives[_draw(rng, self._negative_shares)]
            return self._photos[negative.photo], np.array(negative.box)
        while True:
            photo = self._photos[_draw(rng, self._complete_shares)]
            height, width = photo.image.shape[:2]
            edge = log_uniform(rng, 0.06, 0.5) * min(height, width)
            box = box_at(rng.uniform(edge / 2, [width - edge / 2, height - edge / 2]), edge)
            if photo.is_background(box):
                return photo, box

    def wool(self, rng: Generator) -> tuple[Photo, Box]:
        """Draw a background that is most likely wool: below and behind a head."""
        for _ in range(20):
            photo, face = self.face(rng)
            edge, backwards = long_edge(face.box), face.pose.matrix()[0, 2]
            step = np.array([1.3 * backwards, 1.0]) + rng.normal(0, 0.5, 2)
            box = box_at(centre(face.box) + edge * step, edge * rng.uniform(0.4, 0.8))
            inside = box.min() > 0 and (box[2:] < photo.image.shape[1::-1]).all()
            if inside and edge > 60 and photo.is_background(box):
                return photo, box
        return self.background(rng)


def refuse_without_background(photos: list[Photo]) -> None:
    if not any(photo.complete for photo in photos):
        raise BarnsightError("No photo shows what is not a face. Add a `sheepless` folder.")


def _face_shares(faces: list[LabelledFace], people_weight: float) -> Array:
    synthetic = np.array([face.synthetic for face in faces])
    shares = np.ones(len(faces))
    shares[~synthetic] = nca_shares(np.array([f.pose.yaw for f in faces if not f.synthetic]))
    # A tiny or mostly hidden face has little to teach, and its labels are the least exact.
    shares *= np.clip([(face.visible[:CORE].sum() / 6) ** 2 for face in faces], 0.3, 1)
    shares *= np.clip([long_edge(face.box) / 64 for face in faces], 0.3, 1)
    shares *= [1 if face.by_model else people_weight for face in faces]
    shares *= [_DROOPING_WEIGHT if _has_drooping_ear(face) else 1 for face in faces]
    for kind, share in ((synthetic, _SYNTHETIC_SHARE), (~synthetic, 1 - _SYNTHETIC_SHARE)):
        shares[kind] = share * shares[kind] / shares[kind].sum()
    return shares


def _has_drooping_ear(face: LabelledFace) -> bool:
    ears = (face.points[tip] - face.points[base] for base, tip, *_ in EARS)
    return any(down > 0.6 * abs(across) for across, down in ears)


def jittered_window(
    rng: Generator, box: Box, face_pixels: float, pixels: int, jitter: float
) -> Window:
    """Return a randomly mirrored and turned window on a box, off by about `jitter` of its size."""
    edge = max(long_edge(box), 1.0)
    return Window(
        middle=centre(box) + rng.normal(0, jitter * edge, 2),
        scale=face_pixels / edge * float(np.exp(rng.normal(0, 2 * jitter))),
        pixels=pixels,
        mirrored=bool(rng.random() < 0.5),
        clockwise_degrees=float(np.clip(rng.normal(0, 12 if rng.random() < 0.6 else 28), -60, 60)),
    )


def _draw(rng: Generator, shares: Array) -> int:
    bounds = shares.cumsum()
    return int(bounds.searchsorted(rng.random() * bounds[-1]))
