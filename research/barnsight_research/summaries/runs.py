"""Tells from a run's rows when it observed, and whether it is a clip."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from barnsight.observing.cadence import COVERAGE_SECONDS
from barnsight_research.summaries.intervals import Interval, Timeline
from barnsight_research.summaries.row_store import RunRows
from barnsight_research.summaries.rows import ROUNDING_SECONDS, Place, VisitPart

_CLOCK_STEP_SECONDS = 1.0
_FOOTAGE_NAME = re.compile("f[0-9a-f]{7}")


class Observation(NamedTuple):
    """A stretch of time, and how much of each of its seconds was analysed and tracked."""

    interval: Interval
    analysed_share: float
    tracked_share: float
    zones: frozenset[str]


@dataclass(eq=False)
class Run:
    """One camera's rows from one start of a daemon, or from one clip."""

    camera: Place
    name: str
    rows: RunRows

    @cached_property
    def interval(self) -> Interval:
        return self.rows.extent()

    @cached_property
    def is_footage(self) -> bool:
        """Whether it is a clip. A live run's name may look the same, but not its exact timing.

        A clip's periods are whole minutes from one start. Most must say so: one may be damaged.
        """
        if not _FOOTAGE_NAME.fullmatch(self.name):
            return False
        beginnings = np.fromiter((period.run_began for period in self.rows.periods()), float)
        if not (count := len(beginnings)):
            return False
        began = float(np.sort(beginnings)[(count - 1) // 2])
        exact = sum(
            period.time_source == "device"
            and abs(math.remainder(period.interval.start - began, COVERAGE_SECONDS))
            < ROUNDING_SECONDS
            and (period.uptime % COVERAGE_SECONDS == 0 or number == count)
            for number, period in enumerate(self.rows.periods(), 1)
        )
        return exact > count / 2

    @cached_property
    def observed(self) -> Timeline:
        """The timeline of which at least some was analysed."""
        return Timeline.covering(
            seen.interval for seen in self.observations() if seen.analysed_share
        )

    def parts_around(self, interval: Interval) -> Iterator[VisitPart]:
        """Yield the parts that touch the interval, and perhaps some that end shortly before it."""
        earliest = interval.start - self._longest_part_seconds
        return self.rows.parts_starting_in(Interval(earliest, interval.end))

    @cached_property
    def _longest_part_seconds(self) -> float:
        return max((interval.seconds for interval in self.rows.part_intervals()), default=0)

    def observations(self) -> Iterator[Observation]:
        """Yield the time that was observed, placed as exactly as the rows allow.

        Coverage does not say which seconds of a minute were analysed, but those with a face in
        view must be among them. The rest are spread evenly.
        """
        in_view = cache(lambda: Timeline.covering(self.rows.part_intervals()))
        for period in self.rows.periods():
            analysed = period.analysed_seconds
            tracked_part = period.tracked_seconds / analysed if analysed else 0
            groups = [(Timeline([period.interval]), analysed)]
            if analysed <= period.seconds - ROUNDING_SECONDS:
                with_face = in_view().inside(period.interval)
                if known := min(analysed, with_face.seconds):
                    rest = Timeline(in_view().outside(period.interval))
                    groups = [(with_face, known), (rest, analysed - known)]
            for intervals, seconds in groups:
                share = seconds / intervals.seconds if intervals else 0
                for interval in intervals:
                    yield Observation(interval, share, share * tracked_part, period.zones)

    def split_where_clock_fell(self) -> list["Run"]:
        """Return the run in pieces, in none of which the clock shows the same time twice."""
        firsts, began = [], math.inf
        for stamp in self.rows.stamps():
            if stamp.run_began < began - _CLOCK_STEP_SECONDS:
                firsts.append(stamp)
            began = stamp.run_began
        return [Run(self.camera, self.name, rows) for rows in self.rows.split_at(firsts)]
