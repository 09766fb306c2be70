"""Reads photos, upright and in 8-bit BGR whatever way they were saved."""

import os
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np
import pi_heif
import PIL.Image
from PIL.ImageOps import exif_transpose

from barnsight.arrays import Image
from barnsight.bundle.nets import OUTSIDE_GREY
from barnsight.errors import BarnsightError

PHOTO_SUFFIXES = frozenset({
    ".avif", ".bmp", ".heic", ".heif", ".hif", ".jfif", ".jpe", ".jpeg", ".jpg", ".png", ".tif",
    ".tiff", ".webp",
})  # fmt: skip
MAX_PHOTO_PIXELS = 120_000_000

_FORMATS = ("AVIF", "BMP", "GIF", "HEIF", "JPEG", "PNG", "TIFF", "WEBP")
# Bins and thumbnails, which their own systems hide.
_SYSTEM_FOLDERS = {
    "#recycle", "$RECYCLE.BIN", "@eaDir", "System Volume Information", "__MACOSX", "lost+found",
}  # fmt: skip

pi_heif.register_heif_opener()
# Pillow warns of odd metadata, and of sizes that the limit here allows.
warnings.filterwarnings("ignore", module=r"PIL\.")


def is_photo(path: Path) -> bool:
    return path.suffix.lower() in PHOTO_SUFFIXES


def read_photo(path: Path) -> Image:
    """Return a photo as upright BGR. Raise a `BarnsightError` if it cannot be read."""
    try:
        with PIL.Image.open(path, formats=_FORMATS) as photo:
            if photo.width * photo.height > MAX_PHOTO_PIXELS:
                raise PIL.Image.DecompressionBombError
            exif_transpose(photo, in_place=True)
            return _bgr(photo)
    except PIL.Image.DecompressionBombError:
        problem = f"it has over {MAX_PHOTO_PIXELS // 10**6} megapixels. Scale it down"
    except Exception as error:  # the decoders' errors have no common base
        problem = "it is damaged or not a photo. Save it again as JPEG or PNG"
        if isinstance(error, OSError) and error.filename:
            problem = f"{error.strerror}. Check the path"
    raise BarnsightError(f"Cannot read {path}: {problem}.")


def _bgr(photo: PIL.Image.Image) -> Image:
    if photo.mode.startswith("I"):  # Pillow would clip 16 bits to 8, not scale them
        return cv2.cvtColor((np.asarray(photo) >> 8).astype(np.uint8), cv2.COLOR_GRAY2BGR)
    if photo.has_transparency_data:
        backdrop = PIL.Image.new("RGBA", photo.size, (OUTSIDE_GREY,) * 3)
        photo = PIL.Image.alpha_composite(backdrop, photo.convert("RGBA"))
    return cv2.cvtColor(np.asarray(photo.convert("RGB")), cv2.COLOR_RGB2BGR)


def _raise(error: BarnsightError) -> None:
    raise error


def files_in(
    folder: Path, suffixes: frozenset[str], on_error: Callable[[BarnsightError], None] = _raise
) -> Iterator[Path]:
    """Yield the files with those suffixes at any depth, sorted by name, except hidden ones."""
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except OSError as error:
        on_error(BarnsightError(f"Cannot read {folder}: {error.strerror}. Check the path."))
        return
    for entry in entries:
        path = folder / entry.name
        if entry.name.startswith(".") or entry.name in _SYSTEM_FOLDERS:
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from files_in(path, suffixes, on_error)
        elif path.suffix.lower() in suffixes and (entry.is_file() or entry.is_symlink()):
            yield path
