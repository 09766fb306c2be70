"""Tells whether labels or photos have changed since work on them began."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from barnsight.errors import BarnsightError
from barnsight_training.labels.labelled import Photo


def fingerprint(photos: Iterable[Photo], files: Iterable[Path] = ()) -> str:
    """Return a checksum of the photos' content, of all that is said of them, and of other files.

    It takes in nothing that is inferred, whose last digits vary between libraries, and no path.
    """
    digest = hashlib.sha256()
    for photo in photos:
        faces = [
            (f.points[f.labelled].tolist(), f.labelled.tolist(), f.visible.tolist(), f.by_model)
            for f in photo.faces
        ]
        margins = [face.margins for face in photo.faces]
        heads = [[*head.box, head.faceless] for head in photo.boxed_heads]
        kinds = (margins, photo.unclear, photo.look_alikes, heads)
        boxes = [np.ravel(kind).tolist() for kind in kinds]
        said = (faces, boxes, photo.fold, photo.complete, photo.sheepless, photo.shoot)
        digest.update(repr(said).encode() + _content(photo.path))
    for file in files:
        digest.update(_content(file))
    return digest.hexdigest()


def _content(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise BarnsightError(f"Cannot read {file}: {error.strerror}. Check the path.") from None
