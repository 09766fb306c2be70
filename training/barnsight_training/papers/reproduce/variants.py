"""Whether the papers' parts would improve the shipped cascade, which starts from a net's points."""

import time
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.random import Generator, default_rng

from barnsight.bundle.landmarks import CORE
from barnsight.vision.boxes import box_around, extent
from barnsight.vision.detection import Detection
from barnsight.vision.ert.aligner import Aligner
from barnsight.vision.ert.cascade import Cascade
from barnsight_training.ert.partitions import draw_samples, sampler_between, train_on
from barnsight_training.ert.trainer import Samples
from barnsight_training.evaluation.scoring import Outcome
from barnsight_training.labels.labelled import BOX_SLACK, LabelledFace, Photo
from barnsight_training.papers.reproduce.nets import head_in_labelled_box, shipped_pipeline
from barnsight_training.papers.reproduce.study import TEST_FOLD, VALIDATION_FOLD, Study
from barnsight_training.recipe import ErtRecipe

VARIANTS = {
    "shipped": ErtRecipe(),
    "reseeded": ErtRecipe(),
    "ferns": ErtRecipe(regressor="ferns", depth=5, shrinkage=0.3, leaf_prior=1000),
    "two-point": ErtRecipe(features="two_point"),
    "triplet": ErtRecipe(features="triplet"),
    "three-starts": ErtRecipe(test_starts=3),
    "whole-shape": ErtRecipe(forests="whole_shape", stages=10, trees=400, pixels=400),
    "twice-the-trees": ErtRecipe(trees=160),
    "deeper-trees": ErtRecipe(depth=5),
}
_VALIDATION_COPIES = 3000


def compare(study: Study) -> None:
    """Train a partition for each variant. Starts on fold 1, which the net knows, are simulated."""
    pipeline = shipped_pipeline()

    def copies(photos: list[Photo], recipe: ErtRecipe) -> Samples:
        sampler = sampler_between(photos, 0, 180)
        return draw_samples(default_rng(0), sampler, pipeline.pose, study.scaled(recipe))

    @cache
    def samples() -> tuple[Samples, Samples]:
        training = study.photos(lambda fold: fold not in (TEST_FOLD, VALIDATION_FOLD))
        validation = study.photos(lambda fold: fold == VALIDATION_FOLD)
        for photo in validation:
            photo.faces = [face for face in photo.faces if not face.by_model]
            photo.complete = photo.sheepless
        fewer = ErtRecipe(samples=_VALIDATION_COPIES)
        return copies(training, ErtRecipe()), copies(validation, fewer)

    @cache
    def test_heads() -> list[tuple[Photo, LabelledFace, Detection]]:
        faces = study.faces(lambda fold: fold == TEST_FOLD)
        return [(photo, face, head_in_labelled_box(pipeline, photo, face)) for photo, face in faces]

    def experiment(recipe: ErtRecipe, rng: Generator) -> dict[str, Any]:
        training, validation = samples()
        cascade = train_on(rng, training, study.scaled(recipe))
        align = Aligner([cascade], ())
        errors = [Outcome(face, align(p.image, head)).error for p, face, head in test_heads()]
        return {"test_errors": errors} | _validated(cascade, validation)

    for name, recipe in VARIANTS.items():
        study.measure(f"variant-{name}", partial(experiment, recipe))


def _validated(cascade: Cascade, samples: Samples) -> dict[str, Any]:
    began = time.process_time()
    found = np.array(list(map(cascade.refine, samples.greys, samples.starts)))
    seconds = (time.process_time() - began) / len(found)
    sizes = BOX_SLACK * extent(box_around(samples.truths[:, :CORE])).mean(axis=1)
    distances = np.linalg.norm(found - samples.truths, axis=-1)[:, :CORE]
    return {"errors": distances.mean(axis=1) / sizes, "seconds": seconds}
