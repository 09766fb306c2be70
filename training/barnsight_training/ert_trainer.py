"""Trains a cascade, one forest at a time, with the device's own kernel doing the sampling."""

from collections.abc import Iterable
from dataclasses import dataclass, fields

import numpy as np
from numpy.random import Generator

from barnsight.vision.arrays import Array
from barnsight.vision.ert import Cascade
from barnsight.vision.ert_kernel import sample_pixels, similarity
from barnsight_training.boosting import boost
from barnsight_training.recipe import ErtRecipe


@dataclass(frozen=True)
class ForestPlan:
    """A forest that looks around the first of its points, and moves them all."""

    points: list[int]
    reach: float
    """The spread of its pixels, in mean-shape units: about the face's long edge."""


def train_cascade(
    rng: Generator, greys: Array, truths: Array, starts: Array,
    plans: Iterable[ForestPlan], recipe: ErtRecipe,
) -> Cascade:  # fmt: skip
    """Learn to move `starts` onto `truths`, both (samples, points, 2), in the grey crops."""
    mean_shape = (truths - truths.mean(axis=1, keepdims=True)).mean(axis=0)
    mean_shape = (mean_shape / np.ptp(mean_shape, axis=0).max()).astype(np.float32)
    shapes, forests = np.array(starts, np.float32, order="C"), []
    for plan in plans:
        forest = _train_forest(rng, greys, truths, shapes, mean_shape, plan, recipe)
        shapes = np.stack([forest.refine(*sample) for sample in zip(greys, shapes, strict=True)])
        forests.append(forest)
    return _chained(forests)


def _train_forest(
    rng: Generator, greys: Array, truths: Array, shapes: Array, mean_shape: Array,
    plan: ForestPlan, recipe: ErtRecipe,
) -> Cascade:  # fmt: skip
    anchors = np.full((recipe.pixels, 1), plan.points[0], np.uint16)
    weights = np.ones(anchors.shape, np.float32)
    offsets = rng.normal(0, plan.reach, (recipe.pixels, 2)).astype(np.float32)
    values = np.empty((len(shapes), recipe.pixels), np.float32)
    turns = np.array([similarity(mean_shape, shape) for shape in shapes])
    by_pixel = [np.ascontiguousarray(array.T) for array in (anchors, weights, offsets)]
    for grey, shape, (a, b), row in zip(greys, shapes, turns, values, strict=True):
        sample_pixels(grey, shape, a, b, *by_pixel, True, row)

    # As complex numbers, undoing a turn and a scaling is one division.
    misses = ((truths - shapes)[:, plan.points] @ [1, 1j]) / (turns @ [1, 1j])[:, None]
    targets = np.stack([misses.real, misses.imag], axis=-1).reshape(len(shapes), -1)
    # Far misses cannot be seen from here, and would take over a squared loss.
    targets *= plan.reach / np.maximum(np.abs(misses[:, :1]), plan.reach)
    # Kazemi and Sullivan's prior: neighbouring pixels make the more robust pairs.
    distances = np.linalg.norm(offsets[:, None] - offsets, axis=-1)
    pair_shares = np.exp(-distances / plan.reach) * (distances > 0)
    trees = boost(
        rng, values, targets, pair_shares,
        trees=recipe.trees, depth=recipe.depth, shrinkage=recipe.shrinkage, judged=2,
    )  # fmt: skip

    step = max(float(np.abs(trees.leaves).max()), 1e-9) / np.iinfo(np.int8).max
    return Cascade(
        mean_shape=mean_shape,
        normalise=np.array(True),
        anchors=anchors[None],
        weights=weights[None],
        offsets=offsets[None],
        splits=trees.splits[None],
        thresholds=trees.thresholds[None],
        moved=np.array(plan.points, np.uint16),
        moved_ends=np.array([len(plan.points)], np.int32),
        leaves=np.rint(trees.leaves / step).astype(np.int8).ravel(),
        leaf_steps=np.array([step], np.float32),
    )


def _chained(forests: list[Cascade]) -> Cascade:
    shared = {"mean_shape": forests[0].mean_shape, "normalise": forests[0].normalise}
    joined = {
        field.name: np.concatenate([getattr(forest, field.name) for forest in forests])
        for field in fields(Cascade)
        if field.name not in shared
    }
    joined["moved_ends"] = joined["moved_ends"].cumsum(dtype=np.int32)
    return Cascade(**shared, **joined)
