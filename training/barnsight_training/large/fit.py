"""Trains the large bundle's decoders: mines negatives, caches features, and learns from those."""

import logging
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from barnsight import Analyzer
from barnsight.system.progress import counted
from barnsight.vision.boxes import box_at, long_edge
from barnsight.vision.nets.detector import FACE_PIXELS
from barnsight_training.augment.sampling import HardNegative, Sampler, refuse_without_background
from barnsight_training.augment.turned_away import turned_away_copies
from barnsight_training.labels.labelled import Photo, faces_in, labelled_by_people
from barnsight_training.large.decoders import DECODERS, Decoders
from barnsight_training.large.features import FeatureCache
from barnsight_training.large.nets import WINDOW_PIXELS, new_decoder
from barnsight_training.large.recipe import LargeRecipe
from barnsight_training.nets.architectures import AnyNet
from barnsight_training.nets.mining import load_negatives, mine, save_negatives
from barnsight_training.nets.trainer import optimise
from barnsight_training.run import Run

log = logging.getLogger(__name__)

_PART_WEIGHT = 0.4


class LargeRun(Run):
    """A run of the large preset."""

    recipe: LargeRecipe
    recipe_type = LargeRecipe

    def decoders(self) -> Decoders:
        return Decoders.load(self._finished(self.folder / DECODERS))


def fit_large(recipe: LargeRecipe, data: Path, folder: Path) -> None:
    """Train whatever the run folder does not hold yet, on CUDA if there is a GPU."""
    every = recipe.photos(data)
    photos = recipe.training_photos(every)
    refuse_without_background(photos)
    run = LargeRun.start(folder, recipe, every)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    log.info("Training on %d faces in %d photos, on %s", len(faces_in(photos)), len(photos), device)
    copies = turned_away_copies(np.random.default_rng(recipe.seed), photos)
    sampler = Sampler(photos + copies, _negatives(run, photos))
    nets = {}
    for name in WINDOW_PIXELS:
        cache = FeatureCache(recipe, name, folder, device)
        cache.fill(sampler)
        nets[name] = _train_decoder(run, name, cache, device)
    min_scores = {name: recipe.net(name).min_score for name in nets}
    min_scores["face"] = recipe.pose.min_face_score
    by_people, folds = labelled_by_people(faces_in(photos)), recipe.held_out_folds
    Decoders(nets, min_scores, sampler.labelled, by_people, folds).save(folder / DECODERS)


def _negatives(run: LargeRun, photos: list[Photo]) -> list[HardNegative]:
    """Return the shipped nets' mistakes, which are far cheaper to find than the large nets' own."""
    path = run.folder / "hard-negatives.json"
    # Mining is all that comes before the first checkpoint, which guards against other labels.
    if not (path.exists() and any(run.folder.glob("*.pt"))):
        rng = np.random.default_rng(run.recipe.seed)
        complete = [number for number, photo in enumerate(photos) if photo.complete]
        chosen = rng.permutation(complete)[: run.recipe.cache.mined_photos].tolist()
        numbered = counted([(number, photos[number]) for number in chosen], "Mining")
        shipped = Analyzer(backend="cpu").pipeline
        mined = mine(shipped.detector, shipped.pose, numbered)
        save_negatives(mined + _face_parts(rng, photos), path)
    return load_negatives(path)


def _face_parts(rng: Generator, photos: list[Photo]) -> list[HardNegative]:
    """Return a part of each close-up. To DINOv2, an eye or a muzzle alone is a sheep's head too."""
    return [
        HardNegative(
            number,
            tuple(box_at(rng.choice(face.points), rng.uniform(0.15, 0.3) * edge).tolist()),
            _PART_WEIGHT,
        )
        for number, photo in enumerate(photos)
        for face in photo.faces
        if (edge := long_edge(face.box)) > 2 * FACE_PIXELS[1]
    ]


def _train_decoder(run: LargeRun, name: str, cache: FeatureCache, device: str) -> AnyNet:
    recipe, seed = run.recipe.net(name), run.recipe.seed

    def batch_of(step: int) -> list[Tensor]:
        # Dropout is seeded for each step, so that a resumed run is the same as an unbroken one.
        torch.manual_seed(seed * recipe.steps + step)
        return cache.batch_of(step)

    torch.manual_seed(seed)
    net = new_decoder(name).to(device).to(memory_format=torch.channels_last).train()
    optimise(net, name, recipe, batch_of, run.checkpoint_path(name), recipe.steps)
    return net
