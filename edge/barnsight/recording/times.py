"""Times as people type them."""

import re
from datetime import datetime, timezone, tzinfo
from zoneinfo import ZoneInfo

from pydantic import TypeAdapter

from barnsight.errors import SettingsError

_YEAR_FIRST = re.compile(r"(\d{4})[-/](\d\d?)[-/](\d\d?)(?:[ T]+(\d\d?)(:.*))?")
_DATETIME = TypeAdapter(datetime)
_YEARS = range(1970, 2200)


def time_zone(name: str | None) -> tzinfo | None:
    """None stands for this computer's."""
    try:
        return None if name is None else ZoneInfo(name)
    except (KeyError, OSError, ValueError):
        raise SettingsError(f'"{name}" is no time zone. Name one like Europe/London.') from None


def parse_time(text: str, zone: tzinfo | None) -> datetime:
    """In UTC; without an offset it is taken in `zone`. An error's text follows a value's name."""
    try:
        year, month, day, hour, rest = _YEAR_FIRST.fullmatch(text.strip()).groups("")  # type: ignore[union-attr]
        clock = f"{hour:0>2}{rest or ':00'}".replace("UTC", "Z").replace(" ", "")
        moment = _DATETIME.validate_python(f"{year}-{month:0>2}-{day:0>2}T{clock}")
        if moment.year not in _YEARS:
            raise ValueError
    except (AttributeError, ValueError):
        raise ValueError(
            f'is "{text}". Write it with the year first and a 24-hour clock, as 2026-12-31 18:30.'
        ) from None
    first, second = (
        moment.replace(tzinfo=moment.tzinfo or zone, fold=fold).timestamp() for fold in (0, 1)
    )
    if first != second:
        raise ValueError(f'is "{text}", when the clocks change. Add its offset, such as +01:00.')
    return datetime.fromtimestamp(first, timezone.utc)
