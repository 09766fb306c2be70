"""What the pose net learns from: augmented crops, and the loss on them."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

from barnsight.vision.angles import Pose
from barnsight.vision.arrays import Array, Image, Points
from barnsight.vision.crops import Window
from barnsight.vision.pose import CROP_FACE_PIXELS, CROP_PIXELS
from barnsight.vision.scheme import MIRROR_ORDER
from barnsight_training import augment
from barnsight_training.labels import LabelledFace, Photo
from barnsight_training.nets import ANGLE_BIN_DEGREES, PoseNet
from barnsight_training.sampling import Sampler, shaken

_NEGATIVE_SHARE = 0.25
_WELL_PLACED_PIXELS = 0.06 * CROP_FACE_PIXELS


class Example(NamedTuple):
    image: Image
    points: Points
    labelled: Array
    visible: Array
    pose: Pose


def example_in(window: Window, photo: Photo, face: LabelledFace) -> Example:
    """The face as the window sees it."""
    order = MIRROR_ORDER if window.mirrored else slice(None)
    return Example(
        window.cut(photo.image),
        window.from_image(face.points)[order],
        face.labelled[order],
        face.visible[order],
        window.pose_from_image(face.pose),
    )


def face_example(rng: Generator, sampler: Sampler, photo: Photo, face: LabelledFace) -> Example:
    # The first look has the detector's rough box; the second has the net's own, which is close.
    slip = 0.1 if rng.random() < 0.35 else 0.04
    window = shaken(rng, face.box, CROP_FACE_PIXELS, CROP_PIXELS, slip)
    image, points, labelled, visible, pose = example_in(window, photo, face)
    if rng.random() < 0.4:
        image, points = augment.warp(rng, image, points)
    image, covered = _spoil(rng, sampler, image)
    columns, rows = np.clip(np.rint(points), 0, CROP_PIXELS - 1).astype(int).T
    in_crop = ((points >= 0) & (points < CROP_PIXELS)).all(axis=1)
    return Example(image, points, labelled, visible & in_crop & ~covered[rows, columns], pose)


def _background(rng: Generator, sampler: Sampler, hard_share: float) -> Image:
    photo, box = sampler.background(rng, hard_share)
    return shaken(rng, box, CROP_FACE_PIXELS, CROP_PIXELS, 0.06).cut(photo.image)


def _spoil(rng: Generator, sampler: Sampler, image: Image) -> tuple[Image, Array]:
    """Faces and backgrounds are spoiled alike, or the spoiling would tell them apart."""
    covered = np.zeros(image.shape[:2], np.uint8)
    if rng.random() < 0.3:
        covered = augment.obstacle(rng, CROP_PIXELS)
        image = augment.blend(image, _background(rng, sampler, 0), covered, 3)
    return augment.degrade(rng, augment.relight(rng, image), most_shrink=3), covered > 0


def pose_loss(net: PoseNet, rng: Generator, sampler: Sampler, batch: int) -> Tensor:
    """The loss on one freshly drawn batch."""
    count = batch - round(_NEGATIVE_SHARE * batch)
    faces = [face_example(rng, sampler, *sampler.face(rng)) for _ in range(count)]
    others = [
        _spoil(rng, sampler, _background(rng, sampler, 0.75))[0] for _ in range(batch - count)
    ]
    images, *labels = zip(*faces, strict=True)
    points, labelled, visible, angles = (torch.tensor(np.array(x, np.float32)) for x in labels)
    raw = net.logits(torch.from_numpy(np.stack([*images, *others])))

    # Hidden points were labelled by guess, and inferred ones by the template.
    weights = 0.15 + 0.3 * labelled + 0.55 * visible
    misses = (raw.points[:count] - points).norm(dim=-1)
    distances = (net.cells - points[..., None]).square().sum(dim=2)
    heat = _soft_cross_entropy(raw.heat[:count], -distances / (2 * 5.0**2))
    placing = (weights * (0.4 * misses + 0.5 * heat)).sum() / weights.sum()

    bin_distances = (net.bin_degrees - angles[..., None]) / ANGLE_BIN_DEGREES
    binned = _soft_cross_entropy(raw.angle_bins[:count], -bin_distances.square() / 2).mean()
    turning = 0.2 * binned + 0.04 * smooth_l1_loss(raw.angles[:count], angles)

    well_placed = visible * torch.sigmoid(_WELL_PLACED_PIXELS - misses.detach())
    trusting = binary_cross_entropy_with_logits(raw.confidences[:count], well_placed, labelled)
    is_face = (torch.arange(batch) < count).float()
    scoring = binary_cross_entropy_with_logits(raw.score, is_face, 2 - is_face)
    return placing + turning + 2 * trusting + scoring


def _soft_cross_entropy(logits: Tensor, target_logits: Tensor) -> Tensor:
    return -(target_logits.softmax(dim=-1) * logits.log_softmax(dim=-1)).sum(dim=-1)
