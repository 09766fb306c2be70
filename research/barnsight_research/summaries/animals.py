"""Reads the user's table of which animal was where, and when."""

import logging
import math
from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import tzinfo
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from barnsight.errors import BarnsightError
from barnsight_research.names import name_key, quoted, tidy_name
from barnsight_research.spreadsheets import Row, read_rows
from barnsight_research.summaries.intervals import Interval, Timeline
from barnsight_research.summaries.rows import Place

log = logging.getLogger(__name__)

_MAX_ROWS = 100_000


class _Stay(NamedTuple):
    """A row of the table: one animal in one place, from `start` to `end` in Unix time."""

    start: float
    end: float
    animal: str
    line: int = 0


class AnimalTable:
    """Tells which animal had a place to herself.

    A track is no identity, so time in which animals share a place counts for none of them.
    """

    def __init__(self, path: Path, places: Collection[Place], timezone: tzinfo | None) -> None:
        listed: dict[Place, list[_Stay]] = defaultdict(list)
        by_name = defaultdict(list)
        for place in places:
            by_name[name_key(place.camera), name_key(place.zone)].append(place)
        spellings: dict[str, str] = {}
        for count, row in enumerate(
            read_rows(path, ("animal", "camera", "start", "end"), timezone)
        ):
            if count >= _MAX_ROWS:
                raise BarnsightError(f"{path} has over {_MAX_ROWS} rows. Split it.")
            name = row.text("animal")
            animal = spellings.setdefault(name_key(name), tidy_name(name))
            listed[_find_place(row, by_name)].append(_parse_stay(row, animal))
        if not listed:
            raise BarnsightError(f"{path} lists no animal. Add a row for each stay.")
        _check_one_place_at_a_time(path, listed)
        self._alone: dict[Place, tuple[Timeline, list[str]]] = {}
        for place, stays in listed.items():
            # An animal that has the whole view may be in any zone of it.
            same_camera = (other for other in listed if other[:2] == place[:2] and other != place)
            others = [s for p in same_camera if not (p.zone and place.zone) for s in listed[p]]
            alone = list(_alone(place, stays, others))
            timeline = Timeline(Interval(stay.start, stay.end) for stay in alone)
            self._alone[place] = timeline, [stay.animal for stay in alone]

    def within(self, place: Place, interval: Interval) -> Iterator[tuple[tuple[str], Interval]]:
        """Yield who was alone there in that time, from when to when."""
        timeline, animals = self._alone.get(place) or (Timeline(), [])
        for index in timeline.touching(interval):
            yield (animals[index],), timeline[index].overlap(interval)


def _check_one_place_at_a_time(path: Path, listed: dict[Place, list[_Stay]]) -> None:
    latest: dict[str, tuple[_Stay, Place]] = {}
    for stay, place in sorted((s, where) for where, stays in listed.items() for s in stays):
        before, where = latest.get(stay.animal, (stay, place))
        if where != place and stay.start < before.end:
            raise BarnsightError(
                f"{path}, lines {before.line} and {stay.line}: {stay.animal} is in {where} and in "
                f"{place} at once, and would count twice. Keep one place for that time."
            )
        if stay.end >= before.end:
            latest[stay.animal] = (stay, place)


def _find_place(row: Row, by_name: dict[tuple[str, str], list[Place]]) -> Place:
    """Find the recording's place that the row names. Of several, an exact spelling wins."""
    for wanted in {"device", "zone"} - row.cells.keys():
        if near := [column for column in row.cells if wanted in column and "time" not in column]:
            raise row.fault(f'the column "{near[0]}" may be meant as "{wanted}". Rename it.')
    named = Place(*map(row.text, Place._fields))
    device, camera, zone = map(name_key, named)
    found = [p for p in by_name.get((camera, zone), []) if device in ("", name_key(p.device))]
    if not found:
        known = ", ".join(sorted(str(place) for places in by_name.values() for place in places))
        raise row.fault(f"{quoted(str(named))} is not in the recording, which has: {known}.")
    if not device and len({place.device for place in found}) > 1:
        raise row.fault(
            f"several devices have a camera {quoted(named.camera)}. Name one in a device column."
        )
    exact = [p for p in found if p[1:] == named[1:] and named.device in ("", p.device)]
    if len(found := exact or found) > 1:
        alike = " or ".join(sorted(map(str, found)))
        raise row.fault(f"{quoted(str(named))} may be {alike}. Spell it as one of those.")
    return found[0]


def _parse_stay(row: Row, animal: str) -> _Stay:
    if not name_key(animal):
        raise row.fault("it names no animal. Fill that in.")
    start = row.unix_time("start")
    end = row.unix_time("end") if row.text("end") else math.inf
    if row.text("end") and ":" not in row.text("end"):
        raise row.fault("end is a day, which may or may not be meant to count. Add a time.")
    if end <= start:
        raise row.fault("its end is not after its start. Correct one of them.")
    return _Stay(start, end, animal, row.line)


def _alone(place: Place, stays: list[_Stay], others: list[_Stay]) -> Iterator[_Stay]:
    """Yield the parts of the rows in which no other animal is there, nor in the `others`."""
    events = sorted(
        (moment, step, stay.animal, here)
        for here, group in ((1, stays), (0, others))
        for stay in group
        for moment, step in ((stay.start, 1), (stay.end, -1))
    )
    present: dict[str, int] = {}
    own_stays, warned = 0, False
    for (moment, step, animal, here), (until, *_) in pairwise(events):
        own_stays, present[animal] = own_stays + step * here, present.get(animal, 0) + step
        if not present[animal]:
            del present[animal]
        if own_stays and until > moment:
            if len(present) == 1:
                yield _Stay(moment, until, next(iter(present)))
            elif not warned:
                warned, pair = True, " and ".join(list(present)[:2])
                log.warning("%s share %s for a time, which counts for neither.", pair, place)
