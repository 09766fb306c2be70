import tests.support.training  # noqa: F401  # isort: skip

import cv2
import numpy as np

from barnsight_training.ert_trainer import ForestPlan, train_cascade
from barnsight_training.recipe import ErtRecipe


def dots(rng, count):
    """Three blurred dots, turned and scaled, and guesses at them that are a few pixels off."""
    turns = rng.uniform(24, 34, (count, 1)) * np.exp(1j * rng.uniform(-1, 1, (count, 1)))
    places = turns * np.array([-1, 1, 1j]) + 48 + 40j
    truths = np.stack([places.real, places.imag], axis=-1).round()
    greys = np.zeros((count, 96, 96), np.uint8)
    for grey, truth in zip(greys, truths.astype(int).tolist(), strict=True):
        for point in truth:
            cv2.circle(grey, point, 4, int(rng.integers(90, 255)), -1)
        cv2.GaussianBlur(grey, (0, 0), 2, grey)
    return greys, truths, truths + rng.normal(0, 2.5, truths.shape)


def test_a_cascade_learns_to_find_points_in_images_it_has_not_seen():
    rng = np.random.default_rng(0)
    plans = [ForestPlan([point], reach) for reach in (0.12, 0.08) for point in range(3)]
    cascade = train_cascade(rng, *dots(rng, 800), plans, ErtRecipe(trees=30, pixels=60))
    greys, truths, starts = dots(rng, 100)
    found = np.array([cascade.refine(*sample) for sample in zip(greys, starts, strict=True)])
    assert np.abs(found - truths).mean() < 0.25 * np.abs(starts - truths).mean()
