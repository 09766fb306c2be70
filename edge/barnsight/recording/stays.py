"""The user's table of which animal was where, and when."""

import logging
import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import tzinfo
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from barnsight.errors import BarnsightError
from barnsight.recording.spreadsheets import Row, read_rows

log = logging.getLogger(__name__)

MAX_STAYS = 100_000


class Place(NamedTuple):
    device: str
    camera: str
    zone: str = ""
    """Empty for the whole view."""

    def __str__(self) -> str:
        return "/".join(filter(None, self))


class _Stay(NamedTuple):
    start: float
    end: float
    animal: str
    line: int = 0


class Stays:
    """A track is no identity, so time in which animals share a place counts for none of them."""

    def __init__(self, path: Path, places: Collection[Place], zone: tzinfo | None) -> None:
        listed: dict[Place, list[_Stay]] = defaultdict(list)
        for count, row in enumerate(read_rows(path, ("animal", "camera", "start", "end"))):
            if count >= MAX_STAYS:
                raise BarnsightError(f"{path} has over {MAX_STAYS} rows. Split it.")
            listed[_place(row, places)].append(_stay(row, zone))
        if not listed:
            raise BarnsightError(f"{path} lists no animal. Add a row for each stay.")
        _check_one_place_at_a_time(path, listed)
        self._alone = {}
        for place, stays in listed.items():
            # An animal that has the whole view may be in any zone of it.
            around = (
                p
                for p in listed
                if p[:2] == place[:2] and p != place and not (p.zone and place.zone)
            )
            others = [stay for other in around for stay in listed[other]]
            self._alone[place] = list(_alone(place, stays, others))

    def within(
        self, place: Place, start: float, end: float
    ) -> Iterator[tuple[tuple[str], float, float]]:
        """Who was alone there in that time, from when to when."""
        stays = self._alone.get(place, [])
        for index in range(bisect_right(stays, start, key=lambda stay: stay.end), len(stays)):
            if (stay := stays[index]).start >= end:
                return
            yield (stay.animal,), max(start, stay.start), min(end, stay.end)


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


def _place(row: Row, places: Collection[Place]) -> Place:
    for wanted in {"device", "zone"} - row.cells.keys():
        if near := [column for column in row.cells if wanted in column and "time" not in column]:
            raise row.fault(f'the column "{near[0]}" may be meant as "{wanted}". Rename it.')
    device, camera, zone = map(row.text, Place._fields)
    found = [p for p in places if p[1:] == (camera, zone) and device in ("", p.device)]
    if len(found) > 1:
        raise row.fault(f'several devices have a camera "{camera}". Name one in a device column.')
    if not found:
        known = ", ".join(sorted(map(str, places)))
        named = Place(device, camera, zone)
        raise row.fault(f'"{named}" is not in the recording, which has: {known}.')
    return found[0]


def _stay(row: Row, zone: tzinfo | None) -> _Stay:
    if not row.text("animal"):
        raise row.fault("it names no animal. Fill that in.")
    start = row.time("start", zone).timestamp()
    end = row.time("end", zone).timestamp() if row.text("end") else math.inf
    if row.text("end") and ":" not in row.text("end"):
        raise row.fault("end is a day, which may or may not be meant to count. Add a time.")
    if end <= start:
        raise row.fault("its end is not after its start. Correct one of them.")
    return _Stay(start, end, row.text("animal"), row.line)


def _alone(place: Place, stays: list[_Stay], others: list[_Stay]) -> Iterator[_Stay]:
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
