"""Trains everything: rounds of both nets, hard negatives between them, then the partitions."""

import json
import logging
from concurrent.futures.process import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np

from barnsight.backends.backend import INPUT
from barnsight.bundle.bundle import Bundle
from barnsight.bundle.landmarks import LANDMARKS
from barnsight.bundle.nets import CROP_PIXELS
from barnsight.system.files import replacing
from barnsight.vision.ert.loading import load_partitions
from barnsight.vision.pipeline import Pipeline
from barnsight_training.augment.composites import composite
from barnsight_training.augment.sampling import HardNegative, Sampler, refuse_without_background
from barnsight_training.augment.swivel import swivelled_copies
from barnsight_training.augment.turned_away import turned_away_copies
from barnsight_training.ert.partitions import train_partition
from barnsight_training.labels.labelled import (
    Photo,
    faces_in,
    labelled_by_people,
    learnt_from_labels,
)
from barnsight_training.nets.architectures import NETS, as_device_net
from barnsight_training.nets.min_score import min_score
from barnsight_training.nets.mining import load_negatives, mine, save_negatives
from barnsight_training.nets.trainer import train_net
from barnsight_training.recipe import Recipe
from barnsight_training.run import Run
from barnsight_training.workers import worker_pool

log = logging.getLogger(__name__)

_WORKERS = len(NETS)


def fit(recipe: Recipe, data: Path, folder: Path) -> None:
    """Do whatever the run folder does not hold yet."""
    every = recipe.photos(data)
    photos = recipe.training_photos(every)
    refuse_without_background(photos)
    run = Run.start(folder, recipe, every)
    log.info("Training on %d faces in %d photos", len(faces_in(photos)), len(photos))
    if recipe.start_from:
        _inherit(run, Bundle.open(recipe.start_from))
    with worker_pool(_WORKERS) as pool:
        _train_all(run, data, pool)
    if not run.samples_path.exists():
        crops = [composite(photos, yaw, CROP_PIXELS)[0] for yaw in (0, 25, -25)]
        labelled, by_people = (
            of(faces_in(photos)) for of in (learnt_from_labels, labelled_by_people)
        )
        run.save_samples(crops=crops, labelled=labelled, by_people=by_people)


def _inherit(run: Run, bundle: Bundle) -> None:
    """Copy the bundle's partitions, since trees take more labels than one barn gives."""
    for index, cascade in enumerate(load_partitions(bundle)):
        run.save_partition(index, cascade)
    crops = bundle.arrays(bundle.manifest.self_check)[f"pose.{INPUT}"]
    labelled = ~np.isin(LANDMARKS, bundle.manifest.inferred)
    by_people = ~np.isin(LANDMARKS, bundle.manifest.model_labelled or ())
    run.save_samples(crops=crops, labelled=labelled, by_people=by_people)


def _train_all(run: Run, data: Path, pool: ProcessPoolExecutor) -> None:
    for done in range(run.recipe.rounds):
        if done and not _negatives_path(run, done).exists():
            log.info("Mining hard negatives for round %d of %d", done + 1, run.recipe.rounds)
            shares = pool.map(partial(_mine_share, run, data), range(_WORKERS))
            negatives = [negative for share in shares for negative in share]
            save_negatives(negatives, _negatives_path(run, done))
            log.info("Found %d hard negatives", len(negatives))
        list(pool.map(partial(_train_round, run, data, rounds_done=done), NETS))
    partitions = range(len(run.recipe.ert.yaw_limits) + 1)
    missing = [index for index in partitions if not run.partition_path(index).exists()]
    jobs = [pool.submit(_train_partition, run, data, index) for index in missing]
    if run.recipe.score_fold is not None and not run.min_score_path.exists():
        jobs.append(pool.submit(_set_min_score, run, data))
    for job in jobs:
        job.result()


@cache
def _photos(run: Run, data: Path) -> list[Photo]:
    return run.recipe.training_photos(run.photos(data))


@cache
def _with_copies(run: Run, data: Path) -> list[Photo]:
    """Return the photos and then their altered copies, so that no photo's number changes."""
    rng, photos = np.random.default_rng(run.recipe.seed), _photos(run, data)
    swivelled = swivelled_copies(rng, photos, run.recipe.swivelled_copies)
    return photos + swivelled + turned_away_copies(rng, photos)


def _negatives_path(run: Run, rounds_done: int) -> Path:
    return run.folder / f"hard-negatives-{rounds_done}.json"


def _train_round(run: Run, data: Path, name: str, rounds_done: int) -> None:
    negatives = [
        negative
        for earlier in range(1, rounds_done + 1)
        for negative in load_negatives(_negatives_path(run, earlier))
    ]
    until_step = -(-run.recipe.net(name).steps * (rounds_done + 1) // run.recipe.rounds)
    sampler = Sampler(_with_copies(run, data), negatives)
    if run.recipe.start_from:
        sampler.labelled |= run.samples()["labelled"]
    train_net(run.recipe, name, run.checkpoint_path(name), sampler, until_step)


def _mine_share(run: Run, data: Path, worker: int) -> list[HardNegative]:
    share = list(enumerate(_photos(run, data)))[worker::_WORKERS]
    return mine(as_device_net(run.net("detector")), as_device_net(run.net("pose")), share)


def _train_partition(run: Run, data: Path, index: int) -> None:
    pose = as_device_net(run.net("pose"))
    run.save_partition(index, train_partition(run.recipe, index, _photos(run, data), pose))


def _set_min_score(run: Run, data: Path) -> None:
    recipe, rng = run.recipe, np.random.default_rng(run.recipe.seed)
    detector, pose = (as_device_net(run.net(name)) for name in NETS)
    pipeline = Pipeline(
        detector, pose, lambda _, head: head, recipe.detector.min_score, recipe.pose.min_score
    )
    log.info("Setting the least score on the sheepless photos of fold %s", recipe.score_fold)
    score = min_score(rng, pipeline, list(filter(recipe.is_for_threshold, run.photos(data))))
    with replacing(run.min_score_path) as file:
        file.write(json.dumps(score).encode())
