"""Sums a recording's visits and coverage by the hour."""

import logging
import math
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, MutableSequence
from dataclasses import dataclass, field
from datetime import tzinfo
from itertools import groupby
from operator import attrgetter

from barnsight.observing.cadence import MIN_VISIT_SECONDS
from barnsight_research.recording.tables import Cells
from barnsight_research.summaries.animals import AnimalTable
from barnsight_research.summaries.intervals import Interval, Intervals, Timeline
from barnsight_research.summaries.overlaps import CountedRun
from barnsight_research.summaries.rows import MEASURES, Place, VisitPart
from barnsight_research.summaries.runs import Observation, Run
from barnsight_research.times import ClockHours

log = logging.getLogger(__name__)

Subject = tuple[str, ...]
"""A place, or an animal's name."""


_MEASURE_INDICES = {name: index for index, name in enumerate(MEASURES)}


def _zeros() -> MutableSequence[float]:
    return array("d", [0]) * len(MEASURES)


@dataclass(slots=True)
class Hour:
    """What was seen of one place or animal in one hour."""

    observed_seconds: float = 0
    tracked_seconds: float = 0
    visits: int = 0
    visit_seconds: float = 0
    _measured_seconds: MutableSequence[float] = field(default_factory=_zeros)
    _weighted_sums: MutableSequence[float] = field(default_factory=_zeros)

    def add_measures(self, part: VisitPart, share: float) -> None:
        """Add that share of a part's measures."""
        for index, mean in enumerate(part.means):
            seconds = share * part.measured_seconds[index]
            self._measured_seconds[index] += seconds
            self._weighted_sums[index] += seconds * mean

    def mean(self, measure: str) -> float | None:
        index = _MEASURE_INDICES[measure]
        seconds = self._measured_seconds[index]
        return self._weighted_sums[index] / seconds if seconds else None

    @property
    def is_counted(self) -> bool:
        """Whether a visit could have been counted, so that 0 means that there was none."""
        return self.tracked_seconds >= MIN_VISIT_SECONDS or bool(self.visits or self.visit_seconds)

    def cells(self) -> Cells:
        """Return the hour's columns. What could not be counted is empty, never zero."""
        cells: Cells = {
            "seconds_observed": round(self.observed_seconds, 1),
            "visits": self.visits if self.is_counted else None,
            "visit_seconds": round(self.visit_seconds, 1) if self.is_counted else None,
        }
        for name, (_, seconds_column) in MEASURES.items():
            mean = self.mean(name)
            cells[name] = None if mean is None else round(mean, 3 if name == "facing_share" else 1)
            cells[seconds_column] = round(self._measured_seconds[_MEASURE_INDICES[name]], 1)
        return cells | {"seconds_tracked": round(self.tracked_seconds, 1)}


class HourlySums:
    """Adds up runs for each place or, given an animal table, for each animal."""

    def __init__(self, timezone: tzinfo | None, animals: AnimalTable | None) -> None:
        self._clock, self._animals = ClockHours(timezone), animals
        self._hours: dict[Subject, dict[int, Hour]] = defaultdict(lambda: defaultdict(Hour))
        self._crowded_seconds: dict[Subject, float] = defaultdict(float)

    def add(self, counted: CountedRun) -> None:
        """Add what counts of one run."""
        crowded = defaultdict(Timeline, _crowded(counted.run) if self._animals else {})
        for seen in counted.run.observations():
            for zone in seen.zones:
                self._add_observation(counted, zone, seen, crowded[zone])
        for part in counted.run.rows.parts():
            for zone in part.seconds_seen:
                self._add_part(counted, zone, part, crowded[zone])

    def finish(self) -> dict[Subject, dict[int, Hour]]:
        """Return each subject's hours, by the Unix time of their start."""
        if self._animals:
            for hour in (hour for hours in self._hours.values() for hour in hours.values()):
                # Her head shows that she was observed, also where the coverage was lost.
                hour.observed_seconds = max(hour.observed_seconds, hour.visit_seconds)
                hour.tracked_seconds = max(hour.tracked_seconds, hour.visit_seconds)
        if crowded := {name: s for (name,), s in self._crowded_seconds.items() if s >= 1}:
            log.warning(
                "For %.0f s more heads were in view than are listed, most of all with %s. "
                "That time counts for no animal.",
                sum(crowded.values()),
                max(crowded, key=crowded.__getitem__),
            )
        return self._hours

    def _subjects(
        self, place: Place, intervals: Iterable[Interval]
    ) -> Iterator[tuple[Subject, Interval]]:
        """Yield the subjects for whom the place's time counts, each with its interval."""
        for part in intervals:
            yield from self._animals.within(place, part) if self._animals else [(place, part)]

    def _by_hour(self, subject: Subject, parts: Iterable[Interval]) -> Iterator[tuple[Hour, float]]:
        for part in parts:
            for start, seconds in self._clock.split(*part):
                yield self._hours[subject][start], seconds

    def _add_observation(
        self, counted: CountedRun, zone: str, seen: Observation, crowded: Timeline
    ) -> None:
        place = counted.camera._replace(zone=zone)
        for subject, interval in self._subjects(place, counted.excluded.outside(seen.interval)):
            for hour, seconds in self._by_hour(subject, crowded.outside(interval)):
                hour.observed_seconds += seconds * seen.analysed_share
                hour.tracked_seconds += seconds * seen.tracked_share
            # These hours get their rows too, with nothing observed.
            for _, seconds in self._by_hour(subject, crowded.inside(interval)):
                self._crowded_seconds[subject] += seconds

    def _add_part(self, counted: CountedRun, zone: str, part: VisitPart, crowded: Timeline) -> None:
        place = counted.camera._replace(zone=zone)
        in_zone, in_view = part.seconds_seen[zone], part.seconds_seen[""]
        for subject, interval in self._subjects(place, counted.excluded.outside(part.interval)):
            for hour, seconds in self._by_hour(subject, crowded.outside(interval)):
                share = seconds / part.interval.seconds
                hour.visit_seconds += share * in_zone
                hour.add_measures(part, share * in_zone / in_view if in_view else 0)
        start = part.interval.start
        is_entry = zone not in part.earlier_zones
        if is_entry and counted.counts_start(part) and not crowded.covers(start):
            instant = Interval(start, math.nextafter(start, math.inf))
            for subject, _ in self._subjects(place, [instant]):
                self._hours[subject][self._clock.around(start)[0]].visits += 1


def _crowded(run: Run) -> dict[str, Timeline]:
    """Return for each zone the timeline in which several heads may have been in it."""
    occupied: dict[str, Intervals] = defaultdict(Intervals)
    for _, parts in groupby(run.rows.parts_by_track(), attrgetter("track")):
        of_track: dict[str, list[Interval]] = defaultdict(list)
        for part in parts:
            for zone in part.seconds_seen:
                of_track[zone].append(part.interval)
        # Each track's parts are joined first, since rounding can make them overlap.
        for zone, intervals in of_track.items():
            occupied[zone].extend(Timeline.covering(intervals))
    return {zone: Timeline.covering(intervals, times=2) for zone, intervals in occupied.items()}
