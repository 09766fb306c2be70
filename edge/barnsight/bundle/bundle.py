"""A bundle: a folder of models and the manifest that vouches for them. See docs/bundles.md."""

import io
import json
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from barnsight.arrays import Array
from barnsight.bundle.manifest import FORMATS, MANIFEST, Manifest, checksum
from barnsight.bundle.nets import Precision
from barnsight.errors import BarnsightError, SettingsError

SHIPPED = Path(__file__).parents[1] / "models" / "sheep"
MODEL_CARD = "MODEL_CARD.md"
MAX_FILE_BYTES = 512 * 2**20
MAX_BUNDLE_BYTES = 2**30
MAX_MANIFEST_BYTES = 2**20


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path | str | None = None) -> "Bundle":
        """Open the bundle in that folder, or the shipped one, and verify every file's checksum."""
        folder = SHIPPED if folder is None else Path(folder)
        if not (folder / MANIFEST).is_file():
            raise BarnsightError(
                f"There is no model bundle at {folder}: it has no {MANIFEST}. "
                "Name a folder that `edge-export bundle` wrote."
            )
        bundle = cls(folder, _manifest(folder))
        if sum(_size(folder, file) for file in bundle.manifest.checksums) > MAX_BUNDLE_BYTES:
            raise damaged(folder, f"it is over {MAX_BUNDLE_BYTES >> 20} MB")
        for file in bundle.manifest.checksums:
            bundle.read(file)
        return bundle

    def refuse_if_paper(self, work: str) -> None:
        """Raise for a bundle in the papers' style, since `work` needs the pose net's own points."""
        if paper := self.manifest.paper:
            raise SettingsError(
                f"The bundle at {self.folder} has an angles-only net, and cannot be {work}. "
                f"Use {paper.base}, which finds its faces, and then build it again on the result."
            )

    def read(self, file: str) -> bytes:
        content = _read(self.folder, file)
        if checksum(content) != self.manifest.checksums[file]:
            raise damaged(self.folder, f"{file} does not match its checksum")
        return content

    def onnx(self, net: str, precision: Precision) -> bytes:
        return self.read(self.manifest.file(net, precision))

    def arrays(self, file: str) -> dict[str, Array]:
        """Return the arrays of an .npz file. Raise if it holds a pickle or is too large."""
        content = io.BytesIO(self.read(file))
        try:
            with np.load(content, allow_pickle=False) as arrays:
                if sum(entry.file_size for entry in arrays.zip.infolist()) <= MAX_FILE_BYTES:
                    return {name: np.asarray(array, order="C") for name, array in arrays.items()}
        except Exception:  # those of zipfile, zlib and NumPy's parser have no common base
            raise damaged(self.folder, f"{file} does not hold plain arrays") from None
        raise damaged(self.folder, f"{file} unpacks to over {MAX_FILE_BYTES >> 20} MB")


def damaged(folder: Path, cause: str) -> BarnsightError:
    """Return the error to raise for a damaged bundle, which says how to mend it."""
    fix = "Reinstall Barnsight" if folder == SHIPPED else "Copy or export it again"
    return BarnsightError(f"The model bundle at {folder} is damaged: {cause}. {fix}.")


def _size(folder: Path, file: str) -> int:
    """Return the file's size. Raise if it is missing or too large."""
    if not os.path.isfile(folder / file):  # noqa: PTH113 - Path.is_file raises in a closed folder
        raise damaged(folder, f"{file} is missing")
    size = (folder / file).stat().st_size
    limit = MAX_MANIFEST_BYTES if file == MANIFEST else MAX_FILE_BYTES
    if size > limit:
        raise damaged(folder, f"{file} is over {limit >> 20} MB")
    return size


def _read(folder: Path, file: str) -> bytes:
    _size(folder, file)
    try:
        return (folder / file).read_bytes()
    except OSError as error:
        raise damaged(folder, f"{file} cannot be read ({error.strerror})") from None


def _manifest(folder: Path) -> Manifest:
    try:
        content = json.loads(_read(folder, MANIFEST))
        if content["format"] not in FORMATS:
            raise BarnsightError(
                f"The model bundle at {folder} has format {content['format']!r}, and this "
                f"Barnsight reads formats up to {FORMATS[-1]}. Upgrade Barnsight."
            )
        return Manifest.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, (MANIFEST, *first["loc"])))
        raise damaged(folder, f"{place}: {first['msg'].removeprefix('Value error, ')}") from None
    except (KeyError, RecursionError, TypeError, ValueError):
        raise damaged(folder, f"{MANIFEST} is not a manifest") from None
