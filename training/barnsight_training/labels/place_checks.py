"""Checks that labels lie where the shipped bundle sees faces, which no header can tell."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from enum import Enum
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np

from barnsight import Analyzer
from barnsight.arrays import Array, Image, Points
from barnsight.bundle.landmarks import CORE, MIRROR_ORDER
from barnsight.cameras.photos import read_photo
from barnsight.errors import BarnsightError
from barnsight.vision.boxes import area, extent, intersection
from barnsight.vision.detection import Detection, boxes_of
from barnsight.vision.nets.pose import predict
from barnsight.vision.pipeline import Pipeline
from barnsight_training.labels.labelled import LabelledFace, Photo

_PHOTOS_SEARCHED = 16
_MIN_VOTES, _MIN_WITHOUT_A_CAUSE = 2, 3  # photos
# With more faces than this for each label, those that lack one were plainly passed over.
_MAX_FACES_PER_LABEL = 3
# The mean distance of two faces' points, in face sizes.
_AS_CLOSE, _SAME_PLACE, _SAME_FACE = 0.02, 0.08, 0.2

_SAME_PHOTOS = "Use the very photos that were labelled"
_IN_PIXELS = "Give them in pixels from the photo's top left corner"


class _Verdict(Enum):
    """What a photo shows about its labels. A fault's value ends the refusal."""

    FITS = ""
    PERCENT = f", since its points are in percent. {_IN_PIXELS}"
    RELATIVE = f", since its points are measured from their box. {_IN_PIXELS}"
    MIRRORED = f", which were mirrored after labelling. {_SAME_PHOTOS}"
    TURNED = f", which were turned after labelling. {_SAME_PHOTOS}"
    RESIZED = f", which were resized after labelling. {_SAME_PHOTOS}"
    STRETCHED = f", which were stretched after labelling. {_SAME_PHOTOS}"
    SHIFTED = (
        ", which were padded or cropped after labelling, or its points are shifted. "
        f"{_SAME_PHOTOS}, and measure from their top left corner"
    )
    ELSEWHERE = (
        ": the faces lie elsewhere than the labels. Check that each label names its own photo, "
        "that the photo is unchanged, and that the points are in its pixels. If all that holds, "
        "label the clear faces in these photos too"
    )


def check_places(photos: list[Photo], source: Path) -> None:
    """Refuse labels that mostly lie elsewhere than the faces, and name the cause if it shows."""
    labelled = [photo for photo in photos if photo.faces]
    verdicts: dict[Path, _Verdict] = {}
    for photo in labelled[:: 1 + len(labelled) // _PHOTOS_SEARCHED]:
        # A damaged photo is reported when it is read for use.
        with suppress(BarnsightError):
            if verdict := _verdict(photo):
                verdicts[photo.path] = verdict
    if fault := _common_fault(Counter(verdicts.values()), len(labelled)):
        example = next(path for path, seen in verdicts.items() if seen is not _Verdict.FITS)
        raise BarnsightError(f"{source} does not fit its photos{fault.value}. See {example}.")


def _common_fault(votes: Counter[_Verdict], photos: int) -> _Verdict | None:
    fitting = votes.pop(_Verdict.FITS, 0)
    misplaced = votes.total()
    del votes[_Verdict.ELSEWHERE]
    for cause, count in votes.most_common(1):
        # A tie is enough, since a frontal face in the middle fits its mirrored photo too.
        if count >= max(fitting, min(_MIN_VOTES, photos)) and count > misplaced / 2:
            return cause
    return _Verdict.ELSEWHERE if misplaced >= _MIN_WITHOUT_A_CAUSE and misplaced > fitting else None


def _verdict(photo: Photo) -> _Verdict | None:
    """Return whether the photo's labels fit and why not, or None if its faces cannot tell."""
    image, faces = read_photo(photo.path), photo.faces
    found = _pipeline()(image)
    # Shown where to look, the pose net places many a hard face that the search misses.
    shown = predict(_pipeline().pose, image, [face.box for face in faces])
    distances = _distances(faces, found)
    nearest = np.minimum(distances.min(axis=1, initial=np.inf), _distances(faces, shown).diagonal())
    if nearest.min() >= _SAME_PLACE and (cause := _cause(faces, found, image, nearest.min())):
        return cause
    met = (nearest < _SAME_FACE).sum()
    unlabelled = (distances >= _SAME_FACE).all(axis=0) & ~_boxed(found, photo)
    # Faces that only the labels have, or only the bundle, prove nothing. It takes both.
    if min(len(faces) - met, unlabelled.sum()) > met:
        return _Verdict.ELSEWHERE if len(found) <= _MAX_FACES_PER_LABEL * len(faces) else None
    return _Verdict.FITS if met else None


def _cause(
    faces: list[LabelledFace], found: list[Detection], image: Image, unchanged: float
) -> _Verdict | None:
    """Return the simplest change that brings a labelled face onto a found one, if any does."""
    distances: dict[_Verdict, float] = {}
    for face, head in product(faces, found):
        for change, points in _as_if_changed(face, head.points[:CORE], image):
            distances[change] = min(_distance(points, head), distances.get(change, np.inf))
    if (lowest := min(distances.values(), default=np.inf)) < min(_SAME_PLACE, unchanged / 2):
        return next(change for change in distances if distances[change] < lowest + _AS_CLOSE)
    # The bundle finds no face that lies on its side or upside down, so turn the photo back.
    for quarters in (1, 2, 3):
        if (_distances(faces, _pipeline()(np.rot90(image, quarters).copy())) < _SAME_PLACE).any():
            return _Verdict.TURNED
    return None


def _as_if_changed(
    face: LabelledFace, found: Points, image: Image
) -> Iterator[tuple[_Verdict, Points]]:
    """Yield where each change would have put the labelled points, the simplest changes first."""
    height, width = image.shape[:2]
    points = face.points[:CORE]
    x, y = points.T
    yield _Verdict.PERCENT, points * (width, height) / 100
    yield _Verdict.MIRRORED, np.column_stack([width - x, y])[MIRROR_ORDER[:CORE]]
    for turned in ((width - y, x), (width - x, height - y), (y, height - x)):
        yield _Verdict.TURNED, np.column_stack(turned)
    yield _Verdict.RELATIVE, points + face.labelled_box[:2]
    products, squares = (points * found).sum(axis=0), np.square(points).sum(axis=0)
    yield _Verdict.RESIZED, points * products.sum() / squares.sum()
    yield _Verdict.SHIFTED, points + (found - points).mean(axis=0)
    yield _Verdict.STRETCHED, points * products / np.maximum(squares, 1)


def _boxed(heads: list[Detection], photo: Photo) -> Array:
    """Return, for each head, whether the labels mark it with a box alone."""
    marked, boxes = np.reshape([*photo.unclear, *photo.look_alikes], (-1, 4)), boxes_of(heads)
    return intersection(boxes[:, None], marked).max(axis=1, initial=0) > area(boxes) / 2


def _distances(faces: list[LabelledFace], heads: list[Detection]) -> Array:
    """Return each labelled face's distance from each found head, as (faces, heads)."""
    return np.array([[_distance(face.points[:CORE], head) for head in heads] for face in faces])


def _distance(points: Points, head: Detection) -> float:
    gaps = np.linalg.norm(points - head.points[:CORE], axis=1)
    return float(gaps.mean() / extent(head.box).mean())


@cache
def _pipeline() -> Pipeline:
    """Return the shipped nets without their trees, whose precision is not needed here."""
    return replace(
        Analyzer(backend="cpu", precision="fp32").pipeline, align=lambda _, head: head, species=None
    )
