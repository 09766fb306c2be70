"""Trains the papers' own pipeline: Hopenet, and cascades that start from a mean shape."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from barnsight.bundle.landmarks import CORE, LANDMARKS
from barnsight.errors import BarnsightError
from barnsight.vision.boxes import box_around
from barnsight_training.labels.labelled import PhotoFace, faces_in, learnt_from_labels, with_margins
from barnsight_training.papers.box_cascades import train_partitions, yaw_limits
from barnsight_training.papers.boxed_faces import BoxedFaces
from barnsight_training.papers.hopenet_trainer import train_hopenet
from barnsight_training.papers.recipe import PaperRecipe
from barnsight_training.recipe import Recipe
from barnsight_training.run import Run

log = logging.getLogger(__name__)

# On the device a box comes from the pose net's points, which are off by about this share of it.
_BOX_NOISE = 0.03


class PaperRun(Run):
    """A run of the paper preset, whose yaw limits come from its faces."""

    recipe: PaperRecipe
    recipe_type = PaperRecipe

    def resumes_with(self, recipe: Recipe) -> bool:
        # Hopenet's hours are not lost to a cascade that turns out too large for memory.
        free = set() if self.samples_path.exists() else {"cascade"}
        return recipe.model_dump(exclude=free) == self.recipe.model_dump(exclude=free)

    def yaw_limits(self) -> tuple[float, ...]:
        return tuple(self.samples()["yaw_limits"].tolist())


def fit_paper(recipe: PaperRecipe, data: Path, folder: Path) -> None:
    """Train whatever the run folder does not hold yet."""
    every = recipe.photos(data)
    photos = recipe.training_photos(every)
    run = PaperRun.start(folder, recipe, every)
    faces, fold = faces_in(photos), recipe.hopenet.validation_fold
    log.info("Training on %d faces in %d photos", len(faces), len(photos))
    training = [(photo, face) for photo, face in faces if photo.fold != fold]
    validation = [(photo, face) for photo, face in faces if photo.fold == fold]
    if not (training and validation):
        raise BarnsightError(
            f"Hopenet needs faces both in and outside its validation_fold, {fold}. "
            "Label more photos, or choose another fold."
        )
    limits = yaw_limits(faces, recipe.cascade.partitions)
    if not (weights := run.checkpoint_path("hopenet")).exists():
        train_hopenet(recipe.hopenet, recipe.seed, training, validation, weights)
    if not run.samples_path.exists():
        _fit_partitions(run, faces, limits)


def _fit_partitions(run: PaperRun, faces: list[PhotoFace], limits: tuple[float, ...]) -> None:
    rng, recipe = np.random.default_rng(run.recipe.seed), run.recipe.cascade
    log.info("Training %d partitions", recipe.partitions)
    labelled = learnt_from_labels(faces)
    points = len(LANDMARKS) if labelled[CORE:].any() else CORE
    copies = BoxedFaces.augmented(rng, faces, recipe, points)
    tight = box_around(copies.shapes[:, :CORE])
    copies = replace(copies, boxes=with_margins(tight, rng.normal(0, _BOX_NOISE, tight.shape)))
    for index, cascade in enumerate(train_partitions(rng, copies, limits, recipe)):
        run.save_partition(index, cascade)
    run.save_samples(labelled=labelled, yaw_limits=limits)
