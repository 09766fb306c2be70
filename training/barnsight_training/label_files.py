"""Reads labels in any of the formats."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from barnsight.errors import BarnsightError
from barnsight.vision.scheme import CORE, LANDMARKS, is_whole_scheme
from barnsight_training.coco import read_faces
from barnsight_training.labels import Photo
from barnsight_training.numbered_labels import read_pts_folder, read_xml


def _whole(names: tuple[str, ...]) -> tuple[str, ...]:
    if names and not is_whole_scheme(names):
        raise ValueError(
            f"must name each once, of the first {CORE} or of all of: {', '.join(LANDMARKS)}."
        )
    return names


PointOrder = Annotated[tuple[str, ...], AfterValidator(_whole)]
"""What numbered points are. Empty for the scheme's own order."""


def read_labels(path: Path, folds: Mapping[Path, int], order: PointOrder) -> list[Photo]:
    if path.is_dir():
        return read_pts_folder(path, folds, order)
    if path.suffix.lower() == ".pts":
        raise BarnsightError(f"{path} labels a single face. Name its folder instead.")
    if path.suffix.lower() == ".xml":
        return read_xml(path, folds, order)
    return read_faces(path, path.parent, folds)


def merged(found: list[Photo]) -> list[Photo]:
    """Every photo once, with all that was said of it."""
    photos: dict[Path, Photo] = {}
    for photo in found:
        if not photo.path.is_file():
            raise BarnsightError(f"The labelled photo {photo.path} is missing. Check its path.")
        first = photos.setdefault(photo.path, photo)
        if first is not photo:
            first.faces += photo.faces
            first.unclear += photo.unclear
            first.look_alikes += photo.look_alikes
            first.sheepless |= photo.sheepless
            first.complete |= photo.complete
    return list(photos.values())
