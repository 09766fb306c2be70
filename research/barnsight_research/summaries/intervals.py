"""Does arithmetic on intervals of Unix time."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np


class Interval(NamedTuple):
    start: float
    end: float

    @property
    def seconds(self) -> float:
        return max(0, self.end - self.start)

    def overlap(self, other: "Interval") -> "Interval":
        """Return the time that both share. If there is none, it does not end after its start."""
        return Interval(max(self.start, other.start), min(self.end, other.end))

    def shifted(self, seconds: float, margin: float = 0) -> "Interval":
        return Interval(self.start + seconds - margin, self.end + seconds + margin)


class Intervals:
    """A list of intervals that takes 16 bytes for each, since a long study has millions."""

    def __init__(self, intervals: Iterable[Interval] = ()) -> None:
        self.starts, self.ends = array("d"), array("d")
        self.extend(intervals)

    def append(self, interval: Interval) -> None:
        self.starts.append(interval.start)
        self.ends.append(interval.end)

    def extend(self, intervals: Iterable[Interval]) -> None:
        for interval in intervals:
            self.append(interval)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: int) -> Interval:
        return Interval(self.starts[index], self.ends[index])

    def __iter__(self) -> Iterator[Interval]:
        return map(Interval, self.starts, self.ends)


class Timeline(Intervals):
    """Intervals in order, without overlaps."""

    @classmethod
    def covering(cls, intervals: Iterable[Interval], times: int = 1) -> "Timeline":
        """Return the time that the intervals cover at least that many times."""
        edges, timeline = Intervals(intervals), cls()
        np.asarray(edges.starts).sort()
        np.asarray(edges.ends).sort()
        # From the start with index i + times - 1 until the end with index i, that many are open.
        for start, end in zip(islice(edges.starts, times - 1, None), edges.ends, strict=False):
            if timeline.ends and start <= timeline.ends[-1]:
                timeline.ends[-1] = end
            elif start < end:
                timeline.append(Interval(start, end))
        return timeline

    @property
    def seconds(self) -> float:
        return sum(interval.seconds for interval in self)

    def covers(self, moment: float) -> bool:
        index = bisect_right(self.ends, moment)
        return index < len(self.ends) and self.starts[index] <= moment

    def touching(self, interval: Interval) -> range:
        """Return the indices of the intervals that share some time with that one."""
        first = bisect_right(self.ends, interval.start)
        return range(first, bisect_left(self.starts, interval.end, first))

    def inside(self, interval: Interval) -> "Timeline":
        """Return the parts of `interval` that the timeline covers."""
        return Timeline(self[index].overlap(interval) for index in self.touching(interval))

    def outside(self, interval: Interval) -> Iterator[Interval]:
        """Yield the parts of `interval` that the timeline leaves free."""
        start, end = interval
        for index in self.touching(interval):
            if self.starts[index] > start:
                yield Interval(start, self.starts[index])
            start = self.ends[index]
        if start < end:
            yield Interval(start, end)
