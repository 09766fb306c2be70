"""Passes on the tracks of sheep alone. The check is slow, so it runs a few times for a track."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2

from barnsight.arrays import Array
from barnsight.vision.crops import Window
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

    def compare(self, thumbnail: Array, seconds: float) -> None:
        """Take the face in the next frame. If it has changed abruptly, ask for a check at once."""
        if cv2.absdiff(thumbnail, self.thumbnail).mean() > _ABRUPT_LEVELS:
            self.margin = min(max(self.margin, -_CLEAR_MARGIN), _CLEAR_MARGIN)
            self.checks, self.wait_seconds, self.due = 1, 0, seconds
        self.thumbnail, self.seen = thumbnail, seconds

    def add(self, margin: float, seconds: float) -> None:
        self.checks += 1
        self.margin += (margin - self.margin) / min(self.checks, _MAX_WEIGHT)
        shortest = _CLEAR_WAIT_SECONDS if abs(self.margin) > _CLEAR_MARGIN else _FIRST_WAIT_SECONDS
        self.wait_seconds = min(max(_WAIT_FACTOR * self.wait_seconds, shortest), _MAX_WAIT_SECONDS)
        self.due = seconds + self.wait_seconds


class SpeciesFilter:
    """Keeps a verdict on each of one camera's tracks, also on those that it rejects.

    It numbers the tracks that pass. One that fails for a while comes back under a new number.
    """

    def __init__(self, check: SpeciesCheck | None, numbers: Iterator[int]) -> None:
        self._check, self._numbers = check, numbers
        self._verdicts: dict[int, _Verdict] = {}

    def update(
        self, picture: Picture, tracked: list[tuple[int, Detection]], seconds: float
    ) -> list[tuple[int, Detection]]:
        """Return the sheep among the tracker's heads, each after the number to report it by."""
        sheep = []
        for track, head in tracked:
            window = Window.on_face(head.box, _THUMBNAIL_PIXELS, _THUMBNAIL_PIXELS)
            thumbnail = window.cut(picture.grey)
            verdict = self._verdicts.setdefault(track, _Verdict(seconds, seconds, thumbnail))
            verdict.compare(thumbnail, seconds)
            if self._check and seconds >= verdict.due:
                verdict.add(self._check.margin(picture, head.box), seconds)
            if verdict.margin < 0:
                verdict.number = None
            else:
                verdict.number = verdict.number or next(self._numbers)
                sheep.append((verdict.number, head))
        since = seconds - OUTAGE_SECONDS
        self._verdicts = {t: v for t, v in self._verdicts.items() if since <= v.seen <= seconds}
        return sheep
