"""CSV that a spreadsheet opens safely, and CSV as people and spreadsheets save it."""

import csv
import io
import math
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, tzinfo
from itertools import islice
from pathlib import Path

from barnsight.errors import BarnsightError
from barnsight.recording.times import parse_time

Cell = str | float | bool | None

BYTE_ORDER_MARK = "\ufeff"
"""Without it, Excel does not read a file as UTF-8."""

_MOST_LINES_BEFORE_HEADER = 20
# A formula, or what would be turned into a date or into another way of writing a number.
_NOT_TAKEN_AS_TEXT = re.compile(r"\s*[=+\-@'].*|\s.*|(?![1-9]\d{0,14}$)[\d.][\d\s.,:/%eE+-]*", re.S)


def csv_text(rows: Iterable[Iterable[Cell]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _cell(value: Cell) -> Cell:
    if isinstance(value, bool):
        return str(value).upper()
    return f"'{value}" if isinstance(value, str) and _NOT_TAKEN_AS_TEXT.fullmatch(value) else value


@dataclass(frozen=True)
class Row:
    path: Path
    line: int
    cells: dict[str, str]
    decimal_comma: bool

    def fault(self, problem: str) -> BarnsightError:
        return BarnsightError(f"{self.path}, line {self.line}: {problem}")

    def text(self, column: str) -> str:
        return self.cells.get(column, "").strip().removeprefix("'")

    def number(self, column: str) -> float:
        """0 if the cell is empty."""
        text = self.text(column)
        try:
            number = float((text.replace(",", ".") if self.decimal_comma else text) or 0)
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise self.fault(f'{column} is "{text}", which is not a number. Correct it.')
        return number

    def time(self, column: str, zone: tzinfo | None) -> datetime:
        try:
            return parse_time(self.text(column), zone)
        except ValueError as error:
            raise self.fault(f"{column} {error}") from None


def read_rows(path: Path, required: Collection[str]) -> Iterator[Row]:
    """The header is the first line that names the `required` columns, whatever parts them."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            header_line, delimiter, columns = _header(path, file, required)
            reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)
            for cells in reader:
                if not "".join(cells).strip() or _columns(cells) == columns:
                    continue
                named = dict(zip(columns, cells, strict=False))
                row = Row(path, header_line + reader.line_num, named, delimiter != ",")
                if "".join(cells[len(columns) :]).strip():
                    raise row.fault(
                        f'it has more cells than the header. Quote any that hold "{delimiter}".'
                    )
                yield row
    except UnicodeError:
        raise BarnsightError(f"{path} is not UTF-8 text. Save it again as CSV UTF-8.") from None
    except csv.Error as error:
        raise BarnsightError(f"{path} is not sound CSV ({error}). Save it again.") from None


def _header(
    path: Path, lines: Iterable[str], required: Collection[str]
) -> tuple[int, str, list[str]]:
    for number, line in enumerate(islice(lines, _MOST_LINES_BEFORE_HEADER), 1):
        for delimiter in ",;\t|":
            columns = _columns(
                next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            )
            if all(columns.count(name) == 1 for name in required):
                return number, delimiter, columns
    raise BarnsightError(
        f"{path} has no header that names each of these columns once: {', '.join(required)}. "
        "Add it, and save the file as CSV UTF-8."
    )


def _columns(cells: list[str]) -> list[str]:
    return [cell.strip().lower() for cell in cells]
