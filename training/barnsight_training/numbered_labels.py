"""Reads dlib's XML and iBUG's .pts labels, whose points have numbers instead of names."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from PIL import ExifTags, Image

from barnsight.cameras.photos import PHOTO_SUFFIXES, files_in
from barnsight.errors import BarnsightError
from barnsight.vision.arrays import Array, Box
from barnsight.vision.boxes import box_around
from barnsight.vision.scheme import CORE, LANDMARKS
from barnsight_training.labels import LabelledFace, Photo, faces_in, fold_by_name, warn_of_partial
from barnsight_training.template import fit_template

_UNLABELLED, _HIDDEN, _VISIBLE = range(3)
_BOX_KEYS = ("left", "top", "width", "height")
_TRUTHS = {"0": False, "false": False, "no": False, "1": True, "true": True, "yes": True}
_PTS = re.compile(r"n_points\s*:\s*(\d+)\s[^{}]*\{([^{}]*)\}\s*$", re.IGNORECASE)
# In face sizes. Well-labelled faces lie 0.03 from the template, and jumbled ones over 0.1.
_MOST_MISFIT = 0.08
_FACES_CHECKED = 40
_EYES_APART = 0.3


def read_xml(file: Path, folds: Mapping[Path, int], order: Sequence[str]) -> list[Photo]:
    """Parts have landmark names, or numbers from 0 or from 1 that count along `order`."""
    with _reading(file, "dlib XML"):
        # dlib escapes no ampersand, and writes names as they come, whatever its header says.
        root = ElementTree.fromstring(re.sub(r"&(?!#?\w+;)", "&amp;", file.read_text("utf-8-sig")))
        if not (images := root.findall("images/image")):
            raise ValueError("it has no <image> in <images>")
        places = _places({part.attrib["name"] for part in root.iter("part")}, order)
        photos, partial = [], 0
        for image in images:
            photos.append(_photo(file.parent / image.attrib["file"].replace("\\", "/"), folds))
            for box in image.findall("box"):
                x, y, width, height = (float(box.attrib[key]) for key in _BOX_KEYS)
                corners = np.array([x, y, x + width, y + height])
                partial += _add(photos[-1], _parts(box, places), corners)
    return _checked(photos, partial, file)


def read_pts_folder(folder: Path, folds: Mapping[Path, int], order: Sequence[str]) -> list[Photo]:
    """`ewe.pts` labels the photo `ewe` beside it. So does `ewe_2.pts`, if it has no other."""
    paths = {path.with_suffix(""): path for path in files_in(folder, PHOTO_SUFFIXES)}
    photos: dict[Path, Photo] = {}
    partial = 0
    for file in files_in(folder, frozenset({".pts"})):
        stems = file.with_suffix(""), file.with_name(re.sub(r"(?<=.)_\d+$", "", file.stem))
        if not (path := paths.get(stems[0]) or paths.get(stems[1])):
            raise BarnsightError(f"{file} has no photo beside it. Give both the same name.")
        given, rows = read_pts(file), np.zeros((len(LANDMARKS), 3))
        with _reading(file, ".pts"):
            rows[_indices(len(given), order)] = given
            partial += _add(photos.setdefault(path, _photo(path, folds)), rows, None)
    if not photos:
        raise BarnsightError(
            f"{folder} holds no .pts file. Name a folder of them, or a label file."
        )
    return _checked(list(photos.values()), partial, folder)


def read_pts(file: Path) -> Array:
    """Rows of x and y, counted from 0, and COCO's flag. A third number of 1 means occluded."""
    with _reading(file, ".pts"):
        if not (found := _PTS.search(file.read_text("utf-8-sig"))):
            raise ValueError("it needs n_points, and then the points between { and }")
        lines = [line.split() for line in found[2].splitlines() if line.strip()]
        if len(lines) != int(found[1]):
            raise ValueError(f"it announces {found[1]} points and has {len(lines)}")
        if not lines or any(len(line) not in (2, 3) for line in lines):
            raise ValueError("a point needs x, y and perhaps a flag, with spaces between")
        rows = np.array([[*line, 0][:3] for line in lines], float)
        if not np.isin(rows[:, 2], (0, 1)).all():
            raise ValueError("an occlusion flag is neither 0 nor 1")
    rows[:, 2] = np.where(rows[:, 2], _HIDDEN, _VISIBLE)
    return _without_absent(rows) - [1, 1, 0]


def _without_absent(rows: Array) -> Array:
    absent = np.isnan(rows).any(axis=1) | (rows[:, :2] == -1).all(axis=1)
    return np.where(absent[:, None], _UNLABELLED, rows)


@contextmanager
def _reading(file: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BarnsightError(f"Cannot read {file}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise BarnsightError(f"{file} is not UTF-8 text. Save it again as UTF-8.") from None
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise BarnsightError(f"{file} is no usable {kind} file: {cause}. Correct it.") from None


def _parts(box: ElementTree.Element, places: Mapping[str, int]) -> Array:
    rows = np.zeros((len(LANDMARKS), 3))
    for part in [] if _says(box, "ignore") else box.findall("part"):
        row = rows[places[part.attrib["name"]]]
        if row[2] != _UNLABELLED:
            raise ValueError(f"a box has the part {part.attrib['name']} twice")
        hidden = _says(part, "occluded") or not _says(part, "visible", unsaid=True)
        row[:] = float(part.attrib["x"]), float(part.attrib["y"]), _HIDDEN if hidden else _VISIBLE
    return _without_absent(rows)


def _says(element: ElementTree.Element, attribute: str, unsaid: bool = False) -> bool:
    if (truth := _TRUTHS.get(element.get(attribute, str(unsaid)).strip().lower())) is None:
        raise ValueError(f"{attribute} is {element.get(attribute)!r}, and should be 0 or 1")
    return truth


def _places(names: set[str], order: Sequence[str]) -> dict[str, int]:
    """Numbers go by their value, whereas dlib itself sorts them as text."""
    if names <= set(LANDMARKS):
        return {name: LANDMARKS.index(name) for name in names}
    if odd := sorted(name for name in names if not name.strip().isdecimal()):
        raise ValueError(f"the part {odd[0]!r} needs a number, or all parts need landmark names")
    first = min(1, *map(int, names))
    indices = _indices(max(map(int, names)) + 1 - first, order)
    return {name: indices[int(name) - first] for name in names}


def _indices(count: int, order: Sequence[str]) -> list[int]:
    if count not in (allowed := [len(order)] if order else [CORE, len(LANDMARKS)]):
        raise ValueError(f"it has {count} points a face, not {' or '.join(map(str, allowed))}")
    return [LANDMARKS.index(name) for name in (order or LANDMARKS)[:count]]


def _photo(path: Path, folds: Mapping[Path, int]) -> Photo:
    # A photo that is missing or too large is reported when it is read.
    with suppress(OSError, Image.DecompressionBombError), Image.open(path) as image:
        if image.getexif().get(ExifTags.Base.Orientation) in range(2, 9):
            raise BarnsightError(
                f"{path} is turned by an EXIF tag, which dlib ignores and other tools obey. If it "
                "was labelled upright, run `mogrify -auto-orient` on it. If not, remove the tag."
            )
    return Photo(path.resolve(), folds.get(path.resolve(), fold_by_name(path.name)))


def _add(photo: Photo, rows: Array, box: Box | None) -> bool:
    """Whether the face has only some of the core points."""
    labelled = rows[:, 2] > _UNLABELLED
    if labelled[:CORE].all():
        try:
            photo.faces.append(LabelledFace.grow(rows[:, :2], rows[:, 2], box))
        except ValueError as error:
            raise ValueError(f"a face in {photo.path.name}: {error}") from None
        return False
    if box is not None or labelled.any():
        photo.unclear.append(box_around(rows[labelled, :2]) if box is None else box)
    return bool(labelled.any())


def _checked(photos: list[Photo], partial: int, source: Path) -> list[Photo]:
    """Numbers do not say what they mean, so the faces must show it."""
    warn_of_partial(partial, source)
    if not (faces := [face for _, face in faces_in(photos)]):
        return photos
    some = faces[:: 1 + len(faces) // _FACES_CHECKED]
    # In profile the eyes may pass each other.
    frontal = [f for f in faces if np.ptp(f.points[2:4], axis=0).max() > _EYES_APART * f.size]
    if len(frontal) < len(faces) / 4:
        frontal = []
    if sum(map(_is_mirrored, frontal)) > len(frontal) / 2:
        fault = "left and right are not the animal's own. Rename the parts, or set point_order"
    elif np.median([_misfit(face) for face in some]) > _MOST_MISFIT:
        fault = "the points do not form sheep's faces. Rename the parts, or set point_order"
    elif sum(face.visible[2:4].any() for face in faces) < len(faces) / 2:
        fault = "most faces have both eyes occluded. Use 1 for occluded, and 0 for visible"
    else:
        return photos
    raise BarnsightError(f"In {source}, {fault}.")


def _misfit(face: LabelledFace) -> float:
    """Ears swing, so each may be as far off as it likes."""
    misses = np.linalg.norm(fit_template(face.points, face.labelled).points - face.points, axis=1)
    return float(np.sort(misses[face.labelled])[:-2].mean() / face.size)


def _is_mirrored(face: LabelledFace) -> bool:
    right_eye, left_eye, nose = face.points[[2, 3, 6]] @ [1, 1j]
    return bool(((nose - right_eye) * np.conj(left_eye - right_eye)).imag < 0)
