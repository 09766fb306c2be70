"""Reads photos, upright and in 8-bit BGR whatever way they were saved."""

from pathlib import Path

import cv2
import numpy as np

from barnsight.errors import BarnsightError
from barnsight.vision.arrays import Image

PHOTO_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})


def read_photo(path: Path) -> Image:
    try:
        content = np.frombuffer(path.read_bytes(), np.uint8)
        image = cv2.imdecode(content, cv2.IMREAD_COLOR)
    except OSError as error:
        raise BarnsightError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except cv2.error:
        image = None
    if image is None:
        raise BarnsightError(
            f"Cannot read {path}: it is damaged or not a photo. Save it again as JPEG or PNG."
        )
    return image


def files_in(folder: Path, suffixes: frozenset[str]) -> list[Path]:
    """The files of those kinds at any depth, by name, leaving out all that is hidden."""
    try:
        entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    except OSError as error:
        raise BarnsightError(f"Cannot read {folder}: {error.strerror}. Check the path.") from None
    files = []
    for entry in entries:
        if entry.is_dir():
            files += [] if entry.is_symlink() else files_in(entry, suffixes)
        elif entry.suffix.lower() in suffixes:
            files.append(entry)
    return files
