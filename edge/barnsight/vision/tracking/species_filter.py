"""Passes on the tracks of sheep alone. The check is slow, so it runs a few times for a track."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2

from barnsight.arrays import Array, Box
from barnsight.vision.boxes import centre, long_edge
from barnsight.vision.crops import sampled, slices_around
from barnsight.vision.detection import Detection
from barnsight.vision.nets.species import SpeciesCheck, log_odds
from barnsight.vision.picture import Picture
from barnsight.vision.tracking.tracker import OUTAGE_SECONDS

# The wait between a track's checks grows by this factor. A clear verdict skips the short waits.
_WAIT_FACTOR = 3
_FIRST_WAIT_SECONDS, _CLEAR_WAIT_SECONDS, _MAX_WAIT_SECONDS = 0.5, 10.0, 120.0
_CLEAR_MARGIN = 2.0
# Only the last few checks count, since a track can pass from one animal to its neighbour.
_MAX_WEIGHT = 3
# A face whose thumbnail changes by this many grey levels at once may be another animal's.
_THUMBNAIL_PIXELS, _ABRUPT_LEVELS = 12, 38
# After this many sheep in a row, checks are rationed: a few at once, and then one in each period.
_FLOCK_SHEEP, _SAVED_CHECKS, _RATION_SECONDS = 3, 2, 3.0
# A head that must wait is reported if it passes the quick check. Else it waits at most this long.
_MAX_UNREPORTED_SECONDS = 2.0
# Below this score of the pose net, a head seldom passes the quick check.
_MIN_QUICK_SCORE = 0.93
_QUICK_WAIT_SECONDS = 0.7


@dataclass
class _Verdict:
    """What the checks of one track have said so far."""

    due: float
    seen: float
    thumbnail: Array
    quick_margin: float = -math.inf
    quick_due: float = -math.inf
    margin: float = 0.0
    checks: int = 0
    wait_seconds: float = 0.0
    number: int | None = None
    """Under which the track is reported, while it passes."""

    @property
    def passes(self) -> bool:
        return (self.margin if self.checks else self.quick_margin) >= 0

    def is_overdue(self, seconds: float) -> bool:
        return not (self.checks or self.passes) and seconds >= self.due + _MAX_UNREPORTED_SECONDS

    def compare(self, thumbnail: Array, seconds: float) -> None:
        """Take the face in the next frame. If it has changed abruptly, ask for a check at once."""
        change = cv2.norm(thumbnail, self.thumbnail, cv2.NORM_L1) / thumbnail.size
        if self.checks and change > _ABRUPT_LEVELS:
            self.margin = min(max(self.margin, -_CLEAR_MARGIN), _CLEAR_MARGIN)
            self.checks, self.wait_seconds, self.due = 1, 0, min(self.due, seconds)
        self.thumbnail, self.seen = thumbnail, seconds

    def add(self, margin: float, seconds: float) -> None:
        self.checks += 1
        self.margin += (margin - self.margin) / min(self.checks, _MAX_WEIGHT)
        shortest = _CLEAR_WAIT_SECONDS if abs(self.margin) > _CLEAR_MARGIN else _FIRST_WAIT_SECONDS
        self.wait_seconds = min(max(_WAIT_FACTOR * self.wait_seconds, shortest), _MAX_WAIT_SECONDS)
        self.due = seconds + self.wait_seconds


class _Ration:
    """Limits the checks of a camera that sees a flock, until it sees anything else."""

    def __init__(self) -> None:
        self.sheep_in_a_row = 0
        self._next = -math.inf

    def allows(self, verdict: _Verdict, seconds: float) -> bool:
        """Tell whether a check may run. A routine one must leave a check for the next newcomer."""
        reserve = _RATION_SECONDS if verdict.wait_seconds >= _CLEAR_WAIT_SECONDS else 0
        return self.sheep_in_a_row < _FLOCK_SHEEP or seconds >= self._next + reserve

    def count(self, verdict: _Verdict, margin: float, seconds: float) -> None:
        """Take note of a check, before its `verdict` does."""
        earliest = seconds - (_SAVED_CHECKS - 1) * _RATION_SECONDS
        self._next = min(max(self._next, earliest), seconds) + _RATION_SECONDS
        if margin < (0 if verdict.quick_margin >= 0 else -_CLEAR_MARGIN):
            self.sheep_in_a_row = 0
        elif margin >= 0 and not verdict.checks:
            self.sheep_in_a_row += 1


class SpeciesFilter:
    """Keeps a verdict on each of one camera's tracks, also on those that it rejects.

    It numbers the tracks that pass. One that fails for a while comes back under a new number.
    """

    def __init__(self, check: SpeciesCheck, numbers: Iterator[int]) -> None:
        self._check, self._numbers = check, numbers
        self._verdicts: dict[int, _Verdict] = {}
        self._ration, self._seconds = _Ration(), -math.inf

    def update(
        self, picture: Picture, tracked: list[tuple[int, Detection]], seconds: float
    ) -> list[tuple[int, Detection]]:
        """Return the sheep among the tracker's heads, each after the number to report it by."""
        if seconds < self._seconds:
            self._ration = _Ration()
        # In a time-lapse no track lives to be checked later, and at a slow camera few do.
        gap, self._seconds = seconds - self._seconds, seconds
        is_rationed = self._check.quick and not OUTAGE_SECONDS < gap < math.inf
        can_wait = bool(self._verdicts) and gap <= _MAX_UNREPORTED_SECONDS
        judged = [(self._verdict(picture, track, head, seconds), head) for track, head in tracked]
        for verdict, head in sorted(judged, key=lambda pair: (pair[0].due, pair[1].score)):
            if seconds < verdict.due:
                break
            if is_rationed and not self._ration.allows(verdict, seconds):
                self._check_quickly(picture, verdict, head, seconds)
                if verdict.passes or (can_wait and not verdict.is_overdue(seconds)):
                    continue
            margin = self._check.margin(picture, head.box)
            self._ration.count(verdict, margin, seconds)
            verdict.add(margin, seconds)
        for verdict, _ in judged:
            verdict.number = (verdict.number or next(self._numbers)) if verdict.passes else None
        since = seconds - OUTAGE_SECONDS
        self._verdicts = {t: v for t, v in self._verdicts.items() if since <= v.seen <= seconds}
        return [(verdict.number, head) for verdict, head in judged if verdict.number]

    def _check_quickly(
        self, picture: Picture, verdict: _Verdict, head: Detection, seconds: float
    ) -> None:
        """Judge a head that waits for its first check, unless that is needless or hopeless."""
        is_due = not (verdict.checks or verdict.passes) and seconds >= verdict.quick_due
        if self._check.quick and is_due and head.score >= _MIN_QUICK_SCORE:
            margin = self._check.quick.margin(picture, head.box)
            verdict.quick_margin = margin + log_odds(head.score)
            verdict.quick_due = seconds + _QUICK_WAIT_SECONDS

    def _verdict(self, picture: Picture, track: int, head: Detection, seconds: float) -> _Verdict:
        """Return the track's verdict, once it has seen the head in this frame."""
        thumbnail = _thumbnail(picture.grey, head.box)
        verdict = self._verdicts.setdefault(track, _Verdict(seconds, seconds, thumbnail))
        verdict.compare(thumbnail, seconds)
        return verdict


def _thumbnail(grey: Array, box: Box) -> Array:
    columns, rows = slices_around(centre(box), long_edge(box) / 2)
    face = grey[rows, columns]
    return sampled(face if face.size else grey, _THUMBNAIL_PIXELS, _THUMBNAIL_PIXELS)
