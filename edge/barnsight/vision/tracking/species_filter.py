"""Passes on the tracks of sheep alone. The check is slow, so it runs a few times for a track."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import cv2

from barnsight.arrays import Array, Box
from barnsight.vision.boxes import centre, long_edge
from barnsight.vision.crops import sampled, slices_around
from barnsight.vision.detection import Detection
from barnsight.vision.nets.species import SpeciesCheck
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
# It is a rush once there have been this many checks in so long.
_RUSH_CHECKS, _RUSH_SECONDS = 3, 2.0
# A sheep's further checks are then put off, and so is a doubtful newcomer's first. Many of a
# crowd's tracks end before that.
_SURE_HEAD_SCORE, _NEWCOMER_SECONDS, _RECHECK_SECONDS = 0.95, 0.5, 3.0


@dataclass
class _Verdict:
    """What the checks of one track have said so far."""

    due: float
    seen: float
    thumbnail: Array
    margin: float = 0.0
    checks: int = 0
    wait_seconds: float = 0.0
    number: int | None = None
    """Under which the track is reported, while it passes."""

    @property
    def passes(self) -> bool:
        return self.checks > 0 and self.margin >= 0

    def patience(self, head: Detection) -> float:
        """Return by how many seconds a check may be put off during a rush."""
        if self.checks:
            return self.wait_seconds + _RECHECK_SECONDS * self.passes
        return 0 if head.has_face and head.score >= _SURE_HEAD_SCORE else _NEWCOMER_SECONDS

    def compare(self, thumbnail: Array, seconds: float) -> None:
        """Take the face in the next frame. If it has changed abruptly, make a check due."""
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


class SpeciesFilter:
    """Keeps a verdict on each of one camera's tracks, also on those that it rejects.

    It numbers the tracks that pass, and none passes before its first check. One that fails for a
    while comes back under a new number.
    """

    def __init__(self, check: SpeciesCheck, numbers: Iterator[int]) -> None:
        self._check, self._numbers = check, numbers
        self._verdicts: dict[int, _Verdict] = {}
        self._checked_at = deque([-math.inf] * _RUSH_CHECKS, _RUSH_CHECKS)
        self._seconds = -math.inf

    def update(
        self, picture: Picture, tracked: list[tuple[int, Detection]], seconds: float
    ) -> list[tuple[int, Detection]]:
        """Return the sheep among the tracker's heads, each after the number to report it by."""
        # In a time-lapse no track lives to be checked later, and at a slow camera few do.
        can_wait, self._seconds = 0 <= seconds - self._seconds <= _RUSH_SECONDS, seconds
        judged = [(self._verdict(picture, track, head, seconds), head) for track, head in tracked]
        for verdict, head in sorted(judged, key=lambda pair: pair[0].due):
            is_rush = can_wait and 0 <= seconds - self._checked_at[0] < _RUSH_SECONDS
            if seconds >= verdict.due + is_rush * verdict.patience(head):
                verdict.add(self._check.margin(picture, head.box), seconds)
                self._checked_at.append(seconds)
        for verdict, _ in judged:
            verdict.number = (verdict.number or next(self._numbers)) if verdict.passes else None
        since = seconds - OUTAGE_SECONDS
        self._verdicts = {t: v for t, v in self._verdicts.items() if since <= v.seen <= seconds}
        return [(verdict.number, head) for verdict, head in judged if verdict.number]

    def _verdict(self, picture: Picture, track: int, head: Detection, seconds: float) -> _Verdict:
        """Return the track's verdict, once it has seen the head in this frame."""
        thumbnail = _thumbnail(picture.grey, head.box)
        if verdict := self._verdicts.get(track):
            verdict.compare(thumbnail, seconds)
        else:
            verdict = self._verdicts[track] = _Verdict(seconds, seconds, thumbnail)
        return verdict


def _thumbnail(grey: Array, box: Box) -> Array:
    columns, rows = slices_around(centre(box), long_edge(box) / 2)
    face = grey[rows, columns]
    return sampled(face if face.size else grey, _THUMBNAIL_PIXELS, _THUMBNAIL_PIXELS)
