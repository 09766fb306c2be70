"""What to train on and for how long, and the photos that this names."""

import csv
from itertools import pairwise
from pathlib import Path
from typing import Any

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from barnsight.bundle import NET_NAMES, SHIPPED, Bundle, Manifest
from barnsight.cameras.photos import PHOTO_SUFFIXES, files_in
from barnsight.errors import BarnsightError, SettingsError
from barnsight.yaml_file import FilePath, Section, beside_file
from barnsight_training.coco import fold_by_name, read_bodies, read_faces
from barnsight_training.labels import Photo

# Short and gentle, to limit what the nets forget of other barns.
_FINE_TUNING = {"steps": 600, "learning_rate": 0.0003}


class NetRecipe(Section):
    backbone: str
    pretrained: bool = True
    steps: PositiveInt
    batch: PositiveInt
    learning_rate: float = Field(0.002, gt=0)
    min_score: float = Field(gt=0, lt=1)


class DetectorRecipe(NetRecipe):
    # It has no squeeze-and-excite, whose pooling would make a face's score depend on the frame.
    backbone: str = "mobilenetv4_conv_small.e2400_r224_in1k"
    steps: PositiveInt = 9000
    batch: PositiveInt = 6
    min_score: float = Field(0.1, gt=0, lt=1)


class PoseRecipe(NetRecipe):
    backbone: str = "mobilenetv3_large_100.ra_in1k"
    steps: PositiveInt = 7600
    batch: int = Field(32, ge=4)
    min_score: float = Field(0.95, gt=0, lt=1)


class ErtRecipe(Section):
    yaw_limits: tuple[float, ...] = (15.0, 40.0)
    samples: PositiveInt = 18_000
    stages: PositiveInt = 6
    trees: PositiveInt = 80
    depth: int = Field(4, ge=1, le=8)
    pixels: int = Field(160, ge=2, le=4096)
    shrinkage: float = Field(0.07, gt=0, le=1)
    start_error_scale: tuple[float, float] = (0.5, 1.5)

    @field_validator("yaw_limits")
    @classmethod
    def _rising(cls, limits: tuple[float, ...]) -> tuple[float, ...]:
        if any(low >= high for low, high in pairwise((0, *limits, 180))):
            raise ValueError("must rise, between 0 and 180. Try [15, 40].")
        return limits


class Recipe(Section):
    # In the data folder.
    labels: tuple[Path, ...] = Field(min_length=1)
    bodies: tuple[Path, ...] = ()
    sheepless: tuple[Path, ...] = ()
    # Beside the recipe, naming photos in the data folder.
    model_labels: tuple[FilePath, ...] = ()
    folds: FilePath | None = None
    start_from: FilePath | None = None

    all_heads_marked: bool = False
    held_out_folds: tuple[int, ...] = (0,)
    score_fold: int | None = None
    swivelled_copies: NonNegativeInt = 3
    seed: NonNegativeInt = 0
    rounds: PositiveInt = 4
    detector: DetectorRecipe = DetectorRecipe()
    pose: PoseRecipe = PoseRecipe()
    ert: ErtRecipe = ErtRecipe()

    @model_validator(mode="before")
    @classmethod
    def _defaults_for_fine_tuning(cls, given: Any, info: ValidationInfo) -> Any:
        # A run's stored recipe comes without a context, and has these filled in already.
        start = given.get("start_from") if info.context and isinstance(given, dict) else None
        if not isinstance(start, str):
            return given
        if given.get("ert") or any("backbone" in (given.get(name) or ()) for name in NET_NAMES):
            raise ValueError(
                "keeps start_from's backbones and partitions. Remove backbone and ert."
            )
        folder = SHIPPED if start == "shipped" else beside_file(Path(start), info)
        manifest = Bundle.open(folder).manifest
        nets = manifest.nets
        tuned: dict[str, Any] = {"ert": {"yaw_limits": manifest.yaw_limits}}
        for name in NET_NAMES:
            if isinstance(own := given.get(name) or {}, dict):
                inherited = {"min_score": nets[name].min_score, "pretrained": False}
                tuned[name] = _FINE_TUNING | inherited | own | {"backbone": nets[name].backbone}
        return {"rounds": 2} | given | tuned | {"start_from": folder}

    @model_validator(mode="after")
    def _test_folds_tune_nothing(self) -> "Recipe":
        if self.score_fold in self.held_out_folds:
            raise ValueError("has its score_fold among held_out_folds. Choose another fold.")
        return self

    def photos(self, data: Path) -> list[Photo]:
        """Every photo once, with all that the label files say of it."""
        folds = self._folds(data)
        found: list[Photo] = []
        for file in self.labels:
            for photo in read_faces(data / file, (data / file).parent, folds):
                photo.complete |= self.all_heads_marked
                found.append(photo)
        for file in self.model_labels:
            found += read_faces(file, data, folds, by_model=True)
        for file in self.bodies:
            found += read_bodies(data / file, folds)
        for folder in self.sheepless:
            for path in map(Path.resolve, files_in(data / folder, PHOTO_SUFFIXES)):
                fold = folds.get(path, fold_by_name(path.name))
                found.append(Photo(path, fold, complete=True, sheepless=True))
        return _merged(found)

    def training_photos(self, data: Path) -> list[Photo]:
        every = self.photos(data)
        if self.score_fold is not None and not any(map(self.sets_the_score, every)):
            raise BarnsightError("No sheepless photo is in score_fold. Add some, or remove it.")
        photos = [
            photo
            for photo in every
            if photo.fold not in self.held_out_folds and not self.sets_the_score(photo)
        ]
        if not any(photo.faces for photo in photos):
            raise BarnsightError("No labelled face lies outside held_out_folds. Label more photos.")
        if not any(photo.complete for photo in photos):
            raise BarnsightError("No photo shows what is not a face. Add a `sheepless` folder.")
        return photos

    def test_photos(self, data: Path, fold: int, bundle: Manifest) -> list[Photo]:
        if fold not in bundle.held_out_folds:
            raise SettingsError(
                f"The bundle trained on fold {fold}. Choose one of {list(bundle.held_out_folds)}."
            )
        if not (photos := [photo for photo in self.photos(data) if photo.fold == fold]):
            raise SettingsError(f"No photo is in fold {fold}. Check the folds of the labels.")
        return photos

    def sets_the_score(self, photo: Photo) -> bool:
        return photo.sheepless and photo.fold == self.score_fold

    def _folds(self, data: Path) -> dict[Path, int]:
        if self.folds is None:
            return {}
        try:
            rows = csv.DictReader(self.folds.read_text("utf-8-sig").splitlines())
            return {(data / row["photo"]).resolve(): int(row["fold"]) for row in rows}
        except (OSError, KeyError, TypeError, ValueError) as error:
            raise BarnsightError(
                f"Cannot read {self.folds} ({error}). It needs the columns photo,fold."
            ) from None


def _merged(found: list[Photo]) -> list[Photo]:
    photos: dict[Path, Photo] = {}
    for photo in found:
        if not photo.path.is_file():
            raise BarnsightError(f"The labelled photo {photo.path} is missing. Check --data.")
        first = photos.setdefault(photo.path, photo)
        if first is not photo:
            first.faces += photo.faces
            first.unclear += photo.unclear
            first.look_alikes += photo.look_alikes
            first.sheepless |= photo.sheepless
            first.complete |= photo.complete
    return list(photos.values())
