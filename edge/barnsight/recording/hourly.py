"""Sums a recording's visits and coverage by the hour."""

import logging
import math
import re
from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timezone, tzinfo
from pathlib import Path

from barnsight.errors import BarnsightError
from barnsight.observing.visits import ANGLES, Average
from barnsight.progress import counted
from barnsight.recording.spreadsheets import Row, read_rows
from barnsight.recording.stays import Place
from barnsight.recording.tables import Cells

log = logging.getLogger(__name__)

HOUR = 3600
_LONGEST_SECONDS = 7 * 24 * HOUR
_KEY = ("device", "camera", "run", "seq")
# Each hourly column, with the visit's columns for its value and for the seconds that it rests on.
MEASURES = {
    "facing_share": ("facing_share", "facing_seconds"),
    **{name: (f"{name}_mean", f"{name}_seconds") for name in ANGLES},
    "ear_changes_per_minute": ("ear_changes_per_minute", "ear_changes_seconds"),
}

Subject = tuple[str, ...]
Subjects = Callable[[Place, float, float], Iterable[tuple[Subject, float, float]]]
"""Whom a place's time counts for, from when to when."""


@dataclass
class Hour:
    observed_seconds: float = 0
    visits: int = 0
    visit_seconds: float = 0
    measures: dict[str, Average] = field(default_factory=lambda: defaultdict(Average))

    def cells(self) -> Cells:
        """What was not observed is empty, never zero."""
        known = bool(self.observed_seconds or self.visit_seconds)
        cells: Cells = {
            "seconds_observed": round(self.observed_seconds, 1),
            "visits": self.visits if known else None,
            "visit_seconds": round(self.visit_seconds, 1) if known else None,
        }
        for name, (_, seconds_column) in MEASURES.items():
            mean = self.measures[name].mean
            cells[name] = None if mean is None else round(mean, 3 if name == "facing_share" else 1)
            cells[seconds_column] = round(self.measures[name].seconds, 1)
        return cells


class _Runs:
    """Which run's rows stand for each stretch of a camera's time: the first read that saw it."""

    def __init__(self) -> None:
        self._claims: dict[tuple[str, ...], list[tuple[float, float, str]]] = defaultdict(list)
        self.overlaps = 0

    def claim(self, row: Row, start: float, end: float) -> bool:
        if not row.number("seconds_analysed"):
            return True
        if self.is_anothers(row, (start + end) / 2):
            self.overlaps += 1
            return False
        insort(self._claims[_key(row)[:2]], (start, end, row.text("run")))
        return True

    def is_anothers(self, row: Row, moment: float) -> bool:
        claims = self._claims[_key(row)[:2]]
        index = bisect_right(claims, moment, key=lambda claim: claim[0])
        return any(
            end > moment and run != row.text("run") for _, end, run in claims[index - 1 : index]
        )


def places_in(folder: Path) -> set[Place]:
    places = {p for row in _rows(_files(folder, "coverage"), "zones") for p in _places(row)}
    if not places:
        raise BarnsightError(
            f"{folder} holds no dated coverage, which a device sends each minute. "
            "Name a folder that `barnsight record` or `analyze --csv` wrote."
        )
    return places


def sum_by_hour(
    folder: Path, subjects: Subjects, zone: tzinfo | None
) -> dict[Subject, dict[float, Hour]]:
    """Hours go by the Unix time of their start."""
    hours: dict[Subject, dict[float, Hour]] = defaultdict(lambda: defaultdict(Hour))

    def shares(place: Place, start: float, end: float) -> Iterator[tuple[Hour, float, float]]:
        """Each hour that the time touches, with the share of it there, and when that begins."""
        end = max(end, start + 1e-3)
        for subject, since, until in subjects(place, start, end):
            while since < until:
                hour = start_of_hour(since, zone)
                yield hours[subject][hour], (min(until, hour + HOUR) - since) / (end - start), since
                since = hour + HOUR

    runs, unsure = _Runs(), 0
    for row in _rows(_files(folder, "coverage"), "time", "seconds", "seconds_analysed", "zones"):
        end = row.time("time", zone).timestamp()
        if not runs.claim(row, end - _length(row), end):
            continue
        unsure += row.text("time_source") == "unsure"
        for place in _places(row):
            for hour, share, _ in shares(place, end - _length(row), end):
                hour.observed_seconds += share * row.number("seconds_analysed")

    zone_seconds: dict[tuple[str, ...], dict[str, float]] = defaultdict(dict)
    for row in _rows(_files(folder, "zones"), "zone", "seconds"):
        zone_seconds[_key(row)][row.text("zone")] = row.number("seconds")
    entered: set[tuple[object, ...]] = set()
    columns = [column for pair in MEASURES.values() for column in pair]
    for row in _rows(_files(folder, "visits"), "track", "start", "seconds", *columns):
        start, seconds = row.time("start", zone).timestamp(), _length(row)
        if runs.is_anothers(row, start + seconds / 2):
            continue
        in_view = row.number("pitch_seconds")  # pitch is known whenever a face is seen
        for name, there in ({"": in_view} | zone_seconds.get(_key(row), {})).items():
            place = Place(row.text("device"), row.text("camera"), name)
            visit = (*place, row.text("run"), row.text("track"))
            for hour, share, since in shares(place, start, start + seconds):
                hour.visits += since == start and visit not in entered
                hour.visit_seconds += share * there
                weight = share * there / in_view if in_view else 0
                for measure, (value, rests_on) in MEASURES.items():
                    hour.measures[measure].add(row.number(value), weight * row.number(rests_on))
            entered.add(visit)
    if unsure:
        log.warning("%d minutes are placed by a device's clock that could not be checked.", unsure)
    if runs.overlaps:
        log.warning(
            "%d minutes were recorded twice, live or from footage, and count once.", runs.overlaps
        )
    return hours


def start_of_hour(unix_time: float, zone: tzinfo | None) -> float:
    return local(unix_time, zone).replace(minute=0, second=0).timestamp()


def local(unix_time: float, zone: tzinfo | None) -> datetime:
    return datetime.fromtimestamp(math.floor(unix_time), timezone.utc).astimezone(zone)


def _files(folder: Path, table: str) -> list[Path]:
    return sorted(folder.glob(f"{table}-[0-9]*.csv"))


def _rows(files: list[Path], *columns: str) -> Iterator[Row]:
    """Each once, though a file may lie there twice, as a spreadsheet's or a backup's copy."""
    day, seen = "", set[tuple[str, ...]]()
    for file in counted(files, "Reading"):
        if day != (day := re.sub(r"\D", "", file.name)[:8]):
            seen.clear()
        for row in read_rows(file, (*_KEY, *columns)):
            if (key := (*_key(row), row.text("zone"))) not in seen:
                seen.add(key)
                yield row


def _key(row: Row) -> tuple[str, ...]:
    return tuple(map(row.text, _KEY))


def _places(row: Row) -> set[Place]:
    return {
        Place(row.text("device"), row.text("camera"), z)
        for z in ("", *row.text("zones").split("+"))
    }


def _length(row: Row) -> float:
    if not 0 <= (seconds := row.number("seconds")) <= _LONGEST_SECONDS:
        raise row.fault(
            f"seconds is {seconds:g}, which no device sends. Correct or remove the row."
        )
    return seconds
