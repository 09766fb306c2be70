"""Makes the pose net's training batches of augmented crops, and its loss."""

from dataclasses import replace

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

from barnsight.arrays import Array, Box, Image
from barnsight.bundle.landmarks import CORE
from barnsight.bundle.nets import CROP_PIXELS, OUTSIDE_GREY
from barnsight.vision.boxes import box_around, box_at
from barnsight.vision.crops import Window
from barnsight.vision.nets.pose import CROP_FACE_PIXELS
from barnsight_training.augment import flock, transforms
from barnsight_training.augment.examples import Example, example_in
from barnsight_training.augment.sampling import Sampler, jittered_window
from barnsight_training.labels.labelled import LabelledFace, Photo
from barnsight_training.labels.template import EARS
from barnsight_training.nets.architectures import ANGLE_BIN_DEGREES, PoseNet

_BOXED_HEAD_SHARE, _NEGATIVE_SHARE = 0.16, 0.22
_FURTHER_POINT_WEIGHT = 0.4
_DARK_SHARE = 0.15
# Distant heads are blurred, so the net must learn that not every blur is one.
_BLOT_SHARE = 0.12
_CLEAN_SHARE = 0.5
_EARLESS_SHARE = 0.14
_GREY = (OUTSIDE_GREY,) * 3
_WELL_PLACED_PIXELS = 0.06 * CROP_FACE_PIXELS


def _window(rng: Generator, box: Box) -> Window:
    # A new head comes with the detector's rough box, and a known one with the net's own.
    jitter = 0.1 if rng.random() < 0.25 else 0.04
    return jittered_window(rng, box, CROP_FACE_PIXELS, CROP_PIXELS, jitter)


def _proposed_box(rng: Generator, face: LabelledFace) -> Box:
    """Return the face's box, at times without its ears' tips, as the detector may propose it."""
    if rng.random() > _EARLESS_SHARE:
        return face.box
    points = face.points[:CORE].copy()
    for base, tip, *_ in EARS:
        points[tip] = points[base]
    return box_around(points)


def face_example(rng: Generator, sampler: Sampler, photo: Photo, face: LabelledFace) -> Example:
    window = _window(rng, _proposed_box(rng, face))
    image, points, labelled, visible, pose = example_in(window, photo, face)
    if rng.random() < 0.4:
        image, points = transforms.warp(rng, image, points)
    outline = flock.silhouette(points, CROP_PIXELS, rng.uniform(0.06, 0.2))
    # A small face that is darkened too is no more than a blot.
    if rng.random() < _DARK_SHARE and window.scale < 1.5:
        image = flock.darkened(rng, image, flock.silhouette(points, CROP_PIXELS, 0.03), 7)
    image, covered = _corrupt(rng, sampler, image, outline)
    columns, rows = np.clip(np.rint(points), 0, CROP_PIXELS - 1).astype(int).T
    in_crop = ((points >= 0) & (points < CROP_PIXELS)).all(axis=1)
    return Example(image, points, labelled, visible & in_crop & ~covered[rows, columns], pose)


def _head_example(rng: Generator, sampler: Sampler) -> tuple[Image, Box, bool]:
    """Return a crop of a head without points, its box, and whether it is known to show no face."""
    photo, head = sampler.boxed_head(rng)
    window = _window(rng, head.box)
    box = box_around(window.from_image(flock.outline_in(head.box)))
    outline = flock.oval(rng, box, CROP_PIXELS, 1.05, 1.4)
    return _corrupt(rng, sampler, window.cut(photo.image), outline)[0], box, head.faceless


def _other_example(rng: Generator, sampler: Sampler) -> Image:
    if rng.random() < _BLOT_SHARE:
        image = transforms.blots(rng, CROP_PIXELS)
    else:
        spot = sampler.wool(rng) if rng.random() < 0.2 else sampler.background(rng, 0.85)
        image = _crop(rng, *spot)
    middle = box_at(np.full(2, CROP_PIXELS / 2), CROP_FACE_PIXELS)
    if rng.random() < _DARK_SHARE / 2:
        image = flock.darkened(rng, image, flock.oval(rng, middle, CROP_PIXELS, 0.5, 1), 7)
    return _corrupt(rng, sampler, image, flock.oval(rng, middle, CROP_PIXELS, 0.9, 1.4))[0]


def _crop(rng: Generator, photo: Photo, box: Box) -> Image:
    return jittered_window(rng, box, CROP_FACE_PIXELS, CROP_PIXELS, 0.06).cut(photo.image)


def _neighbour(rng: Generator, sampler: Sampler) -> tuple[Image, Array]:
    """Return a crop with part of another head in it, and that head's mask."""
    photo, face = sampler.face(rng)
    window = jittered_window(rng, face.box, CROP_FACE_PIXELS, CROP_PIXELS, 0.08)
    angle, reach = rng.uniform(0, 2 * np.pi), rng.uniform(0.65, 1.0) * CROP_FACE_PIXELS
    aside = reach / window.scale * np.array([np.cos(angle), np.sin(angle)])
    image, points, *_ = example_in(replace(window, middle=window.middle + aside), photo, face)
    return image, flock.silhouette(points, CROP_PIXELS, 0.05)


def _corrupt(rng: Generator, sampler: Sampler, image: Image, outline: Array) -> tuple[Image, Array]:
    """Occlude and degrade a crop. Return it, and the mask of the pixels that got covered.

    Faces and backgrounds are corrupted alike, or the corruption would tell them apart.
    """
    covered = np.zeros_like(outline)
    if rng.random() < _CLEAN_SHARE:
        return transforms.relight(rng, image), covered > 0
    # Close-ups are mostly profiles, and the grey around them must not become a sign of one.
    outside = cv2.morphologyEx(cv2.inRange(image, _GREY, _GREY) // 255, cv2.MORPH_OPEN, None)
    if outside.any() and rng.random() < 0.7:
        image = transforms.blend(image, _crop(rng, *sampler.wool(rng)), outside, 3)
    if rng.random() < 0.3:
        wool = _crop(rng, *sampler.wool(rng))
        wool = flock.tinted_like(wool, image, outline) if rng.random() < 0.5 else wool
        image = transforms.blend(wool, image, outline, rng.uniform(3, 12))
    if rng.random() < 0.2:
        other, mask = _neighbour(rng, sampler)
        mask = mask if rng.random() < 0.5 else mask & ~outline
        image, covered = transforms.blend(image, other, mask, 3), mask
    if rng.random() < 0.2:
        mask = transforms.obstacle(rng, CROP_PIXELS)
        image = transforms.blend(image, _crop(rng, *sampler.wool(rng)), mask, 3)
        covered |= mask
    image = transforms.degrade(rng, transforms.relight(rng, image), max_shrink=3)
    if rng.random() < 0.1:
        mask = transforms.beyond_frame(rng, CROP_PIXELS)
        image[mask > 0] = OUTSIDE_GREY
        covered |= mask
    return image, covered > 0


def pose_batch(rng: Generator, sampler: Sampler, batch: int) -> list[Tensor]:
    """Return crops, of faces, then of other heads, then of other things, and their labels."""
    head_count, other_count = (round(s * batch) for s in (_BOXED_HEAD_SHARE, _NEGATIVE_SHARE))
    count = batch - head_count - other_count
    faces = [face_example(rng, sampler, *sampler.face(rng)) for _ in range(count)]
    heads = [_head_example(rng, sampler) for _ in range(head_count)]
    others = [_other_example(rng, sampler) for _ in range(other_count)]
    images, points, labelled, visible, poses = zip(*faces, strict=True)
    crops = torch.from_numpy(np.stack([*images, *(image for image, _, _ in heads), *others]))

    # Hidden points were labelled by guess. The template must not pull on a point that has labels.
    weights = np.where(labelled, 0.45 + 0.55 * np.array(visible), 0.15 * ~sampler.labelled)
    weights[:, CORE:] *= np.where(sampler.labelled[CORE:], _FURTHER_POINT_WEIGHT, 1)
    # NaN stands for what is not known.
    boxes, scores = np.full((batch, 4), np.nan), np.zeros((batch, 2))
    scores[:count] = 1
    for row, (_, box, faceless) in enumerate(heads, count):
        boxes[row], scores[row] = box, (1, 0 if faceless else np.nan)
    labels = (points, weights, labelled, visible, poses, boxes, scores)
    return [crops, *(torch.tensor(np.array(label, np.float32)) for label in labels)]


def pose_loss(net: PoseNet, inputs: Tensor, *labels: Tensor) -> Tensor:
    """Return the loss on what `pose_batch` drew."""
    points, weights, labelled, visible, angles, boxes, scores = labels
    raw, count = net.logits(inputs), len(points)

    misses = (raw.points[:count] - points).norm(dim=-1)
    distances = (net.cells - points[..., None]).square().sum(dim=2)
    heat = _soft_cross_entropy(raw.heat[:count], -distances / (2 * 5.0**2))
    point_loss = (weights * (0.7 * misses + 0.5 * heat)).sum() / weights.sum()

    bin_distances = (net.bin_degrees - angles[..., None]) / ANGLE_BIN_DEGREES
    binned = _soft_cross_entropy(raw.angle_bins[:count], -bin_distances.square() / 2).mean()
    angle_loss = 0.2 * binned + 0.04 * smooth_l1_loss(raw.angles[:count], angles)

    well_placed = visible * torch.sigmoid(_WELL_PLACED_PIXELS - misses.detach())
    confidences = raw.confidences[:count]
    confidence_loss = binary_cross_entropy_with_logits(confidences, well_placed, labelled)

    boxed = boxes[:, 0].isfinite()
    core = raw.points[boxed, :CORE]
    spans = torch.cat([core.amin(dim=1), core.amax(dim=1)], dim=1)
    box_loss = 0.04 * (spans - boxes[boxed]).abs().mean()

    known = scores.isfinite()
    score_loss = binary_cross_entropy_with_logits(raw.scores[known], scores[known])
    return point_loss + angle_loss + 2 * confidence_loss + box_loss + 4 * score_loss


def _soft_cross_entropy(logits: Tensor, target_logits: Tensor) -> Tensor:
    return -(target_logits.softmax(dim=-1) * logits.log_softmax(dim=-1)).sum(dim=-1)
