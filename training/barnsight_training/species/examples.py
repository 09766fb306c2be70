"""Gathers the heads that the species net learns from, and cuts varied crops of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from barnsight.arrays import Box, Image
from barnsight.bundle.nets import OUTSIDE_GREY, SPECIES_PIXELS
from barnsight.cameras.photos import PHOTO_SUFFIXES, files_in
from barnsight.system.progress import counted
from barnsight.vision.boxes import centre, long_edge
from barnsight.vision.crops import Window
from barnsight.vision.nets.detector import propose
from barnsight.vision.nets.species import SPECIES_FACE_PIXELS
from barnsight.vision.pipeline import Pipeline, best
from barnsight_training.augment import transforms
from barnsight_training.augment.turned_away import turned_away_copies
from barnsight_training.labels.labelled import Photo, fold_by_name
from barnsight_training.species.recipe import SpeciesRecipe

_MIN_HEAD_PIXELS = 28
_MIN_FALSE_SCORE = 0.15


@dataclass(frozen=True)
class Example:
    """A sheep's head in a photo, or something that the nets take for one."""

    photo: Photo
    box: Box
    is_sheep: bool


def gather_examples(recipe: SpeciesRecipe, data: Path, pipeline: Pipeline) -> Iterator[Example]:
    """Yield the labelled heads outside the held-out folds, and the pipeline's false ones."""
    photos = recipe.training_photos(recipe.photos(data))
    paths = [p for folder in recipe.lookalikes for p in files_in(data / folder, PHOTO_SUFFIXES)]
    photos += [Photo(path, fold_by_name(path.name), complete=True) for path in paths]
    copies = turned_away_copies(np.random.default_rng(recipe.seed), photos)
    for photo in photos + copies[::2]:
        boxes = [box for box in photo.head_boxes if long_edge(box) >= _MIN_HEAD_PIXELS]
        yield from (Example(photo, box, True) for box in boxes)
    for photo in counted([photo for photo in photos if photo.complete], "False heads"):
        proposals, _ = propose(pipeline.detector, photo.image, pipeline.min_proposal_score)
        heads = best(pipeline.refine_proposals(photo.image, proposals), _MIN_FALSE_SCORE)
        false = [head for head in heads if photo.is_background(head.box)]
        # Faint false heads are mostly clutter, which would drown out calves and donkeys.
        # So a photo gives one only if it has no strong one.
        strong = [head for head in false if head.score >= pipeline.min_head_score]
        yield from (Example(photo, head.box, False) for head in strong or false[:1])


def plain_crop(example: Example, image: Image) -> Image:
    """Return the crop that a device would cut."""
    return Window.on_face(example.box, SPECIES_FACE_PIXELS, SPECIES_PIXELS).cut(image)


def varied_crop(rng: Generator, example: Example, image: Image, surroundings: Image) -> Image:
    """Return the head as a worse camera might see it, sometimes amid another crop's surroundings.

    Those keep the net from judging by the company, so that a dog amid sheep stays a dog.
    """
    box, edge = example.box, SPECIES_PIXELS
    middle = centre(box) + rng.normal(0, 0.045 * long_edge(box), 2)
    scale = SPECIES_FACE_PIXELS / long_edge(box) * transforms.log_uniform(rng, 0.85, 1.2)
    crop = Window(middle, scale, edge, rng.random() < 0.5, rng.normal(0, 12)).cut(image)
    if rng.random() < 0.15:
        disc = cv2.circle(np.zeros((edge, edge), np.uint8), (edge // 2,) * 2, 2 * edge // 5, 1, -1)
        crop = transforms.blend(surroundings, crop, disc, 5)
    elif rng.random() < 0.25:
        corner = cv2.resize(surroundings[-edge // 4 :, : edge // 4], (edge, edge))
        crop = transforms.blend(crop, corner, transforms.obstacle(rng, edge), 3)
    if rng.random() < 0.1:
        crop[transforms.beyond_frame(rng, edge) > 0] = OUTSIDE_GREY
    return transforms.degrade(rng, transforms.relight(rng, crop), 2.8)
