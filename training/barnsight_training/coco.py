"""Reads COCO keypoint files."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from barnsight.errors import BarnsightError
from barnsight.vision.arrays import Box
from barnsight.vision.boxes import box_around, box_at, centre, long_edge
from barnsight.vision.scheme import CORE, LANDMARKS
from barnsight_training.labels import LabelledFace, Photo, fold_by_name, warn_of_partial

Entry = dict[str, Any]


def read_faces(
    file: Path, photo_folder: Path, folds: Mapping[Path, int], by_model: bool = False
) -> list[Photo]:
    """Photos with their faces. Points are matched by name, so their order is free."""
    with _coco(file) as coco:
        photos = _photos(coco, photo_folder, folds)
        categories = {category["id"]: category for category in coco["categories"]}
        partial = 0
        for entry in coco["annotations"]:
            photo, category = photos[entry["image_id"]], categories[entry["category_id"]]
            if category["name"] in ("head_from_behind", "other_species"):
                photo.look_alikes.append(_box(entry))
            elif category["name"] != "unclear_head" and (
                face := _face(entry, category, file, by_model)
            ):
                photo.faces.append(face)
            else:
                photo.unclear.append(_box(entry))
                partial += category["name"] != "unclear_head" and bool(entry.get("keypoints"))
        warn_of_partial(partial, file)
        return list(photos.values())


def read_bodies(file: Path, folds: Mapping[Path, int]) -> list[Photo]:
    """Photos of one whole sheep each. Beyond its `mouth`, `eye` and `ear`, all is background."""
    with _coco(file) as coco:
        photos = _photos(coco, file.parent, folds)
        categories = {category["id"]: category for category in coco["categories"]}
        for entry in coco["annotations"]:
            names = categories[entry["category_id"]]["keypoints"]
            head = [names.index(name) for name in ("mouth", "eye", "ear")]
            box = box_around(np.reshape(entry["keypoints"], (-1, 3))[head, :2])
            photo = photos[entry["image_id"]]
            photo.unclear.append(box_at(centre(box), 2 * long_edge(box)))
            photo.complete = True
        return list(photos.values())


@contextmanager
def _coco(file: Path) -> Iterator[Entry]:
    try:
        yield json.loads(file.read_bytes())
    except OSError as error:
        raise BarnsightError(f"Cannot read {file}: {error.strerror}. Check the path.") from None
    except (LookupError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise BarnsightError(
            f"{file} is not a COCO keypoints file ({cause}). Export it again in that format."
        ) from None


def _photos(coco: Entry, folder: Path, folds: Mapping[Path, int]) -> dict[int, Photo]:
    photos = {}
    for entry in coco["images"]:
        path = (folder / entry["file_name"].replace("\\", "/")).resolve()
        shoot = str(entry.get("group", entry["file_name"]))
        fold = int(entry.get("fold", folds.get(path, fold_by_name(shoot))))
        photos[entry["id"]] = Photo(path, fold, complete=bool(entry.get("complete")), shoot=shoot)
    return photos


def _box(entry: Entry) -> Box:
    x, y, width, height = map(float, entry["bbox"])
    return np.array([x, y, x + width, y + height], float)


def _face(entry: Entry, category: Entry, file: Path, by_model: bool) -> LabelledFace | None:
    """None for a head that lacks some of the core points."""
    names = category.get("keypoints")
    if not names or not entry.get("keypoints"):
        return None
    unknown = [name for name in names if name not in LANDMARKS]
    missing = [name for name in LANDMARKS[:CORE] if name not in names]
    if unknown or missing:
        raise BarnsightError(
            f"{file} names its points differently: unknown {unknown}, missing {missing}. "
            f"Rename them, choosing from: {', '.join(LANDMARKS)}."
        )
    rows = np.zeros((len(LANDMARKS), 3))
    rows[[LANDMARKS.index(name) for name in names]] = np.reshape(entry["keypoints"], (-1, 3))
    if not rows[:CORE, 2].all():
        return None
    try:
        box = _box(entry) if entry.get("bbox") else None
        return LabelledFace.grow(rows[:, :2], rows[:, 2], box, by_model)
    except ValueError as error:
        raise ValueError(f"annotation {entry.get('id')}: {error}") from None
