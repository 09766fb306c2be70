"""Retries heads that scored just too low. In a still scene, no search would come back to them."""

from collections.abc import Sequence
from typing import NamedTuple

from barnsight.arrays import Array
from barnsight.vision.boxes import apart_from
from barnsight.vision.detection import Detection, boxes_of

# A near miss has odds that are at most this many times too low.
_NEAR_MISS_ODDS = 8
_FIRST_WAIT_SECONDS, _MAX_WAIT_SECONDS = 0.35, 30.0


def with_lower_odds(score: float, times: float) -> float:
    """Return the score whose odds are that many times lower."""
    return score / (score + times * (1 - score))


class _Retry(NamedTuple):
    head: Detection
    wait_seconds: float
    due: float


class NearMissRetries:
    """Schedules another try for each near miss, with exponential backoff."""

    def __init__(self, min_score: float) -> None:
        self._min_score = with_lower_odds(min_score, _NEAR_MISS_ODDS)
        self._retries: list[_Retry] = []

    def due(self, seconds: float) -> list[Detection]:
        return [retry.head for retry in self._retries if seconds >= retry.due]

    def update(self, rejected: Sequence[Detection], heads: Array, seconds: float) -> None:
        """Schedule a frame's near misses, and drop those that now lie in the boxes of `heads`."""
        misses = [head for head in rejected if head.score >= self._min_score]
        if not (misses or self._retries):
            return
        earlier, retries = boxes_of([retry.head for retry in self._retries]), []
        for head in misses:
            pairs = zip(self._retries, apart_from(earlier, head.box[None]), strict=True)
            waits = [2 * retry.wait_seconds for retry, apart in pairs if not apart]
            wait = min(max(waits, default=_FIRST_WAIT_SECONDS), _MAX_WAIT_SECONDS)
            retries.append(_Retry(head, wait, seconds + wait))
        pairs = zip(self._retries, apart_from(earlier, boxes_of(misses)), strict=True)
        retries += [retry for retry, apart in pairs if apart and seconds < retry.due]
        unreported = apart_from(boxes_of([retry.head for retry in retries]), heads)
        self._retries = [retry for retry, kept in zip(retries, unreported, strict=True) if kept]
