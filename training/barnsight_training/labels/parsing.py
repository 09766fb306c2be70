"""What the readers of label files share: points' names and numbers, boxes, and faults."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from barnsight.arrays import Box
from barnsight.bundle.landmarks import CORE, LANDMARKS
from barnsight.errors import BarnsightError
from barnsight.vision.boxes import box_from_corner

log = logging.getLogger(__name__)

Folds = Mapping[Path, int]

_MALFORMED = (AttributeError, LookupError, OverflowError, SyntaxError, TypeError, ValueError)
_SIDES = {"l": "left", "r": "right"}


def words_of(name: str) -> frozenset[str]:
    """Return a name's words, so that `left_eye`, `Left eye`, `eyeLeft` and `L-eye` are alike."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return frozenset(_SIDES.get(word, word) for word in words)


_INDEX_BY_WORDS = {words_of(name): index for index, name in enumerate(LANDMARKS)}


def landmark_indices(names: Sequence[str], order: Sequence[str]) -> list[int]:
    """Return each point's index in the scheme. Numbers from 0 or 1 count along `order`."""
    if names and all(name.strip().isdecimal() for name in names):
        # Numbers go by their value, whereas dlib itself sorts them as text.
        numbers = list(map(int, names))
        first = min(1, *numbers)
        indices = indices_in_order(max(numbers) + 1 - first, order)
        return [indices[number - first] for number in numbers]
    if unknown := [name for name in names if words_of(name) not in _INDEX_BY_WORDS]:
        raise ValueError(
            f"the points {unknown} are unknown. Number all points, or name them from: "
            f"{', '.join(LANDMARKS)}"
        )
    return [_INDEX_BY_WORDS[words_of(name)] for name in names]


def indices_in_order(count: int, order: Sequence[str]) -> list[int]:
    """Return the indices of that many nameless points. An empty `order` is the scheme's own."""
    if count not in (allowed := [len(order)] if order else [CORE, len(LANDMARKS)]):
        raise ValueError(f"it has {count} points a face, not {' or '.join(map(str, allowed))}")
    return [LANDMARKS.index(name) for name in (order or LANDMARKS)[:count]]


def box_from_label(numbers: Iterable[Any]) -> Box:
    """Return the box that a label gives as left, top, width and height."""
    _, _, width, height = given = list(map(float, numbers))
    if not np.isfinite(given).all() or min(width, height) < 0:
        raise ValueError(f"the box {given} needs a left, a top, a width and a height")
    return box_from_corner(given)


@contextmanager
def reading_labels(file: Path, kind: str) -> Iterator[None]:
    """Turn whatever is wrong with a label file into one sentence that names it."""
    try:
        yield
    except OSError as error:
        raise BarnsightError(f"Cannot read {file}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise BarnsightError(f"{file} is not UTF-8 text. Save it again as UTF-8.") from None
    except _MALFORMED as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise BarnsightError(f"{file} is no usable {kind} file: {cause}. Correct it.") from None


def warn_of_partial(faces: int, source: Path) -> None:
    if faces:
        log.warning(
            "%d faces in %s lack some of the 8 points, and are not trained on. "
            "Place hidden points by guess, and mark them occluded.", faces, source,
        )  # fmt: skip
