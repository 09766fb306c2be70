"""`barnsight summarize`: hourly rows and a plot, for each camera and zone or for each animal."""

import logging
from collections import Counter
from datetime import tzinfo
from itertools import pairwise
from pathlib import Path

from barnsight.errors import BarnsightError
from barnsight.system.files import replacing
from barnsight.system.plain_id import plain_id
from barnsight_research.spreadsheets import BYTE_ORDER_MARK, csv_text
from barnsight_research.summaries.animals import AnimalTable
from barnsight_research.summaries.hourly import Hour, HourlySums, Subject
from barnsight_research.summaries.overlaps import counted_runs_of
from barnsight_research.summaries.plot import plot
from barnsight_research.summaries.reading import RecordedTables
from barnsight_research.summaries.row_store import RowStore, open_row_store
from barnsight_research.summaries.rows import Place
from barnsight_research.times import HOUR, ClockHours, local

log = logging.getLogger(__name__)

_MAX_FILLED_SECONDS = 31 * 24 * HOUR


def write_summaries(
    folder: Path, out: Path, animals: Path | None, timezone: tzinfo | None
) -> list[Path]:
    """Write the recording's hourly table and its plots, and return their paths."""
    with open_row_store() as store:
        sums = _sum_by_hour(folder, animals, timezone, store)
    kind, naming = ("animal", ["animal"]) if animals else ("camera", list(Place._fields))
    table, plots = out / ("hourly-by-animal.csv" if animals else "hourly.csv"), []
    out.mkdir(parents=True, exist_ok=True)
    with replacing(table) as file:
        file.write((BYTE_ORDER_MARK + csv_text([["hour", *naming, *Hour().cells()]])).encode())
        for subject, observed in sorted(sums.items()):
            hours, names = _with_unobserved(observed, timezone), list(filter(None, subject))
            plots.append(out / f"{kind}-{'.'.join(map(plain_id, names))}.svg")
            plots[-1].write_bytes(plot(" / ".join(names), hours, timezone).encode())
            rows = (
                [local(start, timezone).isoformat(), *subject, *hour.cells().values()]
                for start, hour in hours.items()
            )
            file.write(csv_text(rows).encode())
    return [*dict.fromkeys(plots), table]


def _sum_by_hour(
    folder: Path, animals: Path | None, timezone: tzinfo | None, store: RowStore
) -> dict[Subject, dict[int, Hour]]:
    tables = RecordedTables(folder, timezone, store)
    runs = counted_runs_of(tables.runs, tables.sightings)
    periods = Counter(
        (counted.camera, period.zones, period.time_source == "unsure")
        for counted in runs
        for period in counted.run.rows.periods()
    )
    places = {camera._replace(zone=name) for camera, names, _ in periods for name in names}
    sums = HourlySums(timezone, AnimalTable(animals, places, timezone) if animals else None)
    if any(folder.glob("*-undated*.csv")):
        log.warning("The undated files in %s are left out: their device's clock was wrong.", folder)
    if any(folder.glob("gaps-*.csv")):
        log.warning("Some messages never came, so visits may be missing. See the gaps files.")
    if unsure := sum(count for (*_, is_unsure), count in periods.items() if is_unsure):
        log.warning("%d minutes are placed by a device's clock that could not be checked.", unsure)
    for counted in runs:
        sums.add(counted)
    if not (hours := sums.finish()):
        raise BarnsightError(
            f"No animal in {animals} was alone in a place while it was recorded. Check its dates."
        )
    return hours


def _with_unobserved(hours: dict[int, Hour], timezone: tzinfo | None) -> dict[int, Hour]:
    """Return the hours in order, with empty ones in each gap of up to a month."""
    filled, clock = dict(hours), ClockHours(timezone)
    for before, after in pairwise(sorted(hours)):
        if after - before <= _MAX_FILLED_SECONDS:
            filled |= {start: Hour() for start, _ in clock.split(before, after) if start != before}
    return dict(sorted(filled.items()))
