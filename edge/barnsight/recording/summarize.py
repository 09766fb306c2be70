"""`barnsight summarize`: hourly rows and a plot, for each camera and zone or for each animal."""

import logging
from datetime import tzinfo
from itertools import pairwise
from pathlib import Path

from barnsight.errors import BarnsightError
from barnsight.names import plain_id
from barnsight.recording.hourly import HOUR, Hour, local, places_in, sum_by_hour
from barnsight.recording.plot import plot
from barnsight.recording.spreadsheets import BYTE_ORDER_MARK, Cell, csv_text
from barnsight.recording.stays import Place, Stays

log = logging.getLogger(__name__)

_LONGEST_FILLED_HOURS = 31 * 24


def write_summaries(
    folder: Path, out: Path, animals: Path | None, zone: tzinfo | None
) -> list[Path]:
    """Gives the files that it wrote."""
    places = places_in(folder)
    stays = Stays(animals, places, zone) if animals else None
    subjects = stays.within if stays else lambda place, start, end: [(place, start, end)]
    if any(folder.glob("*-undated*.csv")):
        log.warning("The undated files in %s are left out: their device's clock was wrong.", folder)
    if any(folder.glob("gaps-*.csv")):
        log.warning("Some messages never came, so visits may be missing. See the gaps files.")
    if not (sums := sum_by_hour(folder, subjects, zone)):
        raise BarnsightError(
            f"No animal in {animals} was alone in a place while it was recorded. Check its dates."
        )
    kind, naming = ("animal", ["animal"]) if stays else ("camera", list(Place._fields))
    rows: list[list[Cell]] = [["hour", *naming, *Hour().cells()]]
    files = {}
    for subject, hours in sorted(sums.items()):
        names = list(filter(None, subject))
        files[f"{kind}-{'.'.join(map(plain_id, names))}.svg"] = plot(" / ".join(names), hours, zone)
        for start, hour in _with_unobserved(hours):
            rows.append([local(start, zone).isoformat(), *subject, *hour.cells().values()])
    files["hourly-by-animal.csv" if stays else "hourly.csv"] = BYTE_ORDER_MARK + csv_text(rows)
    out.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (out / name).write_bytes(text.encode())
    return [out / name for name in files]


def _with_unobserved(hours: dict[float, Hour]) -> list[tuple[float, Hour]]:
    filled = dict(hours)
    for before, after in pairwise(sorted(hours)):
        if (count := round((after - before) / HOUR)) <= _LONGEST_FILLED_HOURS:
            filled |= {before + HOUR * step: Hour() for step in range(1, count)}
    return sorted(filled.items())
