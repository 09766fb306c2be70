"""The papers' cascades: whole-shape forests that start from a mean shape in a box, split by yaw."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from barnsight.errors import SettingsError
from barnsight.progress import counted
from barnsight.vision.arrays import Array
from barnsight.vision.ert import Cascade
from barnsight_training.boxed_faces import BoxedFaces
from barnsight_training.cascade_recipe import BoxCascadeRecipe
from barnsight_training.ert_trainer import ForestPlan, Samples, train_cascade
from barnsight_training.nca import nca_counts

Trainer = Callable[[Generator, BoxedFaces, BoxCascadeRecipe], Cascade]


def train_in_boxes(rng: Generator, faces: BoxedFaces, recipe: BoxCascadeRecipe) -> Cascade:
    """Each face starts once from the mean shape, and otherwise from other faces' shapes."""
    shapes, counts = faces.unit_shapes, np.full(len(faces.poses), recipe.starts)
    if recipe.nca_starts:
        counts = nca_counts(faces.poses, recipe.starts)
    owners, mean_shape = np.arange(len(shapes)).repeat(counts), shapes.mean(axis=0)
    starts = rng.choice(shapes, len(owners))
    starts[counts.cumsum() - counts] = mean_shape
    greys = [faces.greys[owner] for owner in owners]
    samples = Samples(greys, faces.boxes[owners], shapes[owners], starts)
    plans = [ForestPlan(list(range(len(mean_shape))))] * recipe.stages
    return train_cascade(rng, samples, mean_shape, counted(plans, "Stages"), recipe)


def equal_shares(yaws: Array, partitions: int) -> tuple[float, ...]:
    """The yaw limits that give each partition as many faces."""
    limits = np.quantile(np.abs(yaws), np.arange(1, partitions) / partitions)
    counts = np.bincount(np.digitize(np.abs(yaws), limits), minlength=partitions)
    if not counts.all():
        raise SettingsError(f"Too few different faces for {partitions} partitions. Ask for fewer.")
    return tuple(limits.tolist())


@dataclass(frozen=True)
class Partitions:
    cascades: list[Cascade]
    yaw_limits: tuple[float, ...]
    by_yaw: bool

    @classmethod
    def train(
        cls, rng: Generator, faces: BoxedFaces, recipe: BoxCascadeRecipe,
        trainer: Trainer = train_in_boxes,
    ) -> "Partitions":  # fmt: skip
        yaws, by_yaw = faces.poses[:, 0], recipe.mirroring == "by_yaw"
        limits = equal_shares(yaws, recipe.partitions)
        numbers, cascades = np.digitize(np.abs(yaws), limits), []
        for number in range(recipe.partitions):
            share = faces[numbers == number]
            cascades.append(trainer(rng, share.mirrored(by_yaw & (share.poses[:, 0] < 0)), recipe))
        return cls(cascades, limits, by_yaw)
