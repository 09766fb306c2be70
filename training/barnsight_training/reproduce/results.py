"""Each face's error under each method, gathered from a finished study."""

import numpy as np

from barnsight.vision.arrays import Array
from barnsight_training.labels import FOLDS
from barnsight_training.reproduce import humans
from barnsight_training.reproduce.cascades import picked
from barnsight_training.reproduce.study import TEST_FOLD, Study

TITLES = {
    "mean": "Mean shape", "cpr": "CPR", "esr": "ESR", "rcpr": "RCPR's features", "tif": "TIF",
    "tif-trees": "TIF on trees", "dlib": "ERT, dlib's trainer", "ert": "ERT, our trainer",
    "full-3": "PI-ERT as published", "shipped": "Shipped pipeline",
}  # fmt: skip


def folds(study: Study, name: str) -> list[dict[str, Array]]:
    return [study[f"{name}-fold-{fold}"] for fold in range(FOLDS)]


def five_folds(study: Study, name: str) -> Array:
    """The labelled yaw picks the partition."""
    if name == "mean":
        return np.hstack([result["mean_shape_errors"] for result in folds(study, "ert")])
    return np.hstack([picked(result) for result in folds(study, name)])


def five_fold_yaws(study: Study, name: str) -> Array:
    return np.abs(np.hstack([result["yaws"] for result in folds(study, name)]))


def fold_0(study: Study, name: str, net: str = "hopenet") -> Array:
    """That net's yaw picks the partition."""
    if name.endswith("shipped"):
        return study[name]["errors"]
    if name == "mean":
        return study[f"ert-fold-{TEST_FOLD}"]["mean_shape_errors"]
    return picked(study[f"{name}-fold-{TEST_FOLD}"], study[net]["poses"][:, 0])


def on_humans(study: Study, density: str, method: str, nca: bool) -> Array:
    """(seeds, faces)"""
    names = (humans.name_of(density, method, nca, seed) for seed in humans.SEEDS)
    return np.array([study[name]["errors"] for name in names])
