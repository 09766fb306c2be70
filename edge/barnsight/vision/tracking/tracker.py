"""Gives each head a number that it keeps while it stays in view."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from barnsight.arrays import Array
from barnsight.vision.boxes import centre, extent
from barnsight.vision.detection import Detection
from barnsight.vision.tracking.smoothing import smooth

UNSEEN_SECONDS = 1.5
"""A track ends once its head has been out of view for this long."""
OUTAGE_SECONDS = 6.0
"""All tracks end when no frame comes for this long."""
_COAST_SECONDS = 1.0
# In head sizes: how far a head may be from where it was expected, and how much nearer than a rival.
_MAX_DISTANCE = 1.2
_AMBIGUITY_MARGIN = 0.05


@dataclass(frozen=True)
class _Track:
    number: int
    head: Detection
    seen: float
    velocity: Array


class Tracker:
    """Keeps one camera's tracks. Where two heads could be swapped, both get new numbers."""

    def __init__(self, numbers: Iterator[int], smoothing: bool = True) -> None:
        self._numbers, self._smoothing = numbers, smoothing
        self._tracks: dict[int, _Track] = {}
        self._last_update = -np.inf

    def update(self, heads: dict[int, Detection], seconds: float) -> list[tuple[int, Detection]]:
        """Return the heads of the frame at that time, each after its track's number.

        A head that comes under the same key as before keeps its track. Others are matched by place.
        """
        # A slow camera's track lives from one frame to the next, but not through an outage.
        since = max(min(seconds - UNSEEN_SECONDS, self._last_update), seconds - OUTAGE_SECONDS)
        tracks = {key: t for key, t in self._tracks.items() if since <= t.seen <= seconds}
        lost, new = [k for k in tracks if k not in heads], [k for k in heads if k not in tracks]
        if lost and new:
            distances = _distances([tracks[k] for k in lost], [heads[k] for k in new], seconds)
            matches, ambiguous = _match(distances)
            tracks |= {new[head]: tracks.pop(lost[track]) for head, track in matches.items()}
            for track in ambiguous:
                del tracks[lost[track]]
        current = {
            key: self._continued(tracks[key], head, seconds)
            if key in tracks
            else _Track(next(self._numbers), head, seconds, np.zeros(2))
            for key, head in heads.items()
        }
        self._tracks, self._last_update = tracks | current, seconds
        return [(track.number, track.head) for track in current.values()]

    def forget(self) -> None:
        self._tracks = {}

    def _continued(self, track: _Track, head: Detection, seconds: float) -> _Track:
        elapsed = max(seconds - track.seen, 1e-3)
        velocity = (centre(head.box) - centre(track.head.box)) / elapsed
        if self._smoothing and head.has_face == track.head.has_face:
            head = smooth(track.head, head, elapsed)
        return _Track(track.number, head, seconds, (velocity + track.velocity) / 2)


def _distances(tracks: list[_Track], heads: list[Detection], seconds: float) -> Array:
    """Return how far each head (column) is from each track (row), if that moved on or stopped."""
    was, now = np.array([[track.head.box] for track in tracks]), np.array([h.box for h in heads])
    edges, new_edges = (np.maximum(extent(boxes).max(axis=-1), 1.0) for boxes in (was, now))
    steps = centre(now) - centre(was)
    expected = [[track.velocity * min(seconds - track.seen, _COAST_SECONDS)] for track in tracks]
    moved_on, stopped = np.linalg.norm([steps - expected, steps], axis=-1) / edges
    resized = np.abs(np.log(new_edges / edges))
    return np.minimum(moved_on, stopped + 2 * _AMBIGUITY_MARGIN) + resized / 2


def _match(distances: Array) -> tuple[dict[int, int], set[int]]:
    """Match greedily, nearest first. Return each matched head's track, and the ambiguous tracks."""
    distances, matches, ambiguous = distances.copy(), {}, set()
    near = distances < _MAX_DISTANCE
    for track, head in np.argwhere(near)[np.argsort(distances[near], kind="stable")].tolist():
        if (rival_distance := distances[track, head] + _AMBIGUITY_MARGIN) == np.inf:
            continue  # one of the two is already matched
        tracks = np.flatnonzero(distances[:, head] < rival_distance)
        heads = np.flatnonzero(distances[track] < rival_distance)
        if len(tracks) == len(heads) == 1:
            matches[head] = track
        else:
            ambiguous.update(tracks.tolist())
        distances[tracks] = distances[:, heads] = np.inf
    return matches, ambiguous
