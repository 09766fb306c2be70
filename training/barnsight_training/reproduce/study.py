"""What every experiment needs: the photos, how much work to do, and where results are kept."""

import logging
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.random import Generator

from barnsight.bundle import checksum
from barnsight.errors import SettingsError
from barnsight.files import replacing
from barnsight.vision.arrays import Array
from barnsight.yaml_file import Section
from barnsight_training.labels import Photo, PhotoFace, faces_in, fingerprint
from barnsight_training.recipe import Recipe

log = logging.getLogger(__name__)

TEST_FOLD, VALIDATION_FOLD = 0, 1
Settings = TypeVar("Settings", bound=Section)

_QUICK = {
    "stages": 1,
    "trees": 4,
    "pixels": 20,
    "samples": 40,
    "epochs": 1,
    "batch": 2,
    "copies": 2,
}
_QUICK_STEP = 12


@dataclass(frozen=True)
class Study:
    recipe: Recipe
    data: Path
    folder: Path
    quick: bool = False

    def begin(self) -> None:
        """Results are only ever resumed with what they were begun with."""
        folds = [photo.fold for photo in _photos(self)]
        identity = checksum(repr((fingerprint(_photos(self)), folds, self.quick)).encode())
        self.folder.mkdir(parents=True, exist_ok=True)
        if not any(self.folder.glob("*.npz")) and not any(self.folder.glob("*.pt")):
            (self.folder / "study.sha256").write_text(identity)
        if (self.folder / "study.sha256").read_text() != identity:
            raise SettingsError(
                f"{self.folder} holds results for other labels, or another choice of --quick. "
                "Choose a new folder."
            )

    def scaled(self, settings: Settings) -> Settings:
        """No larger than a quick study allows."""
        least = {k: min(v, getattr(settings, k)) for k, v in _QUICK.items() if hasattr(settings, k)}
        return settings.model_copy(update=least) if self.quick else settings

    def thinned(self, items: list[Any]) -> list[Any]:
        return items[:: _QUICK_STEP if self.quick else 1]

    def photos(self, keep: Callable[[int], bool]) -> list[Photo]:
        """Of the folds to `keep`. Each call's photos are new, so that their pixels are let go."""
        return [replace(photo) for photo in _photos(self) if keep(photo.fold)]

    def faces(self, keep: Callable[[int], bool]) -> list[PhotoFace]:
        """Those that people labelled."""
        return [pair for pair in faces_in(self.photos(keep)) if not pair[1].by_model]

    def measure(self, name: str, experiment: Callable[[Generator], Mapping[str, Any]]) -> None:
        """Unless it was measured before. Its name is its seed."""
        if not self._path(name).exists():
            result = experiment(np.random.default_rng(zlib.crc32(name.encode())))
            with replacing(self._path(name)) as file:
                np.savez(file, allow_pickle=False, **result)
            log.info("Measured %s", name)

    def __getitem__(self, name: str) -> dict[str, Array]:
        with np.load(self._path(name)) as arrays:
            return dict(arrays)

    def _path(self, name: str) -> Path:
        return self.folder / f"{name}.npz"


@cache
def _photos(study: Study) -> list[Photo]:
    return study.thinned(study.recipe.photos(study.data))
