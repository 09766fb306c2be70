"""Sets the pose net's score threshold from its false heads in photos without sheep."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.random import Generator

from barnsight.arrays import Image
from barnsight.vision.pipeline import Pipeline
from barnsight_training.augment import transforms
from barnsight_training.labels.labelled import Photo

_FALSE_HEADS_PER_VIEW = 0.01
_MAX_SCORE = 0.99


def min_score(rng: Generator, pipeline: Pipeline, sheepless: list[Photo]) -> float:
    """Return a threshold, at least the pipeline's own, from photos that it did not train on."""
    found = [pipeline.heads(view) for photo in sheepless for view in _views(rng, photo.image)]
    scores = sorted((head.score for heads in found for head in heads), reverse=True)
    too_many = scores[int(_FALSE_HEADS_PER_VIEW * len(found)) :]
    if not too_many:
        return pipeline.min_head_score
    return min(float(np.floor(100 * too_many[0] + 1)) / 100, _MAX_SCORE)


def _views(rng: Generator, image: Image) -> Iterator[Image]:
    for scale in (0.7, 1, 1.3):
        scaled = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        yield scaled
        yield transforms.noisy(rng, cv2.flip(scaled, 1), 4)
