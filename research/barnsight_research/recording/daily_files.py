"""Appends to CSV files so that a crash at any moment neither loses nor repeats a row.

Rows are first committed to the ledger, with the place where they belong. Nothing is ever cut off
a file, since a person may have edited it.
"""

import itertools
import os
import sqlite3
from collections import defaultdict
from pathlib import Path

from barnsight_research.recording.tables import Rows
from barnsight_research.spreadsheets import BYTE_ORDER_MARK, csv_text

TABLES = "CREATE TABLE IF NOT EXISTS appends (file TEXT, offset INTEGER, content BLOB);"


class DailyFiles:
    def __init__(self, folder: Path, ledger: sqlite3.Connection) -> None:
        self._folder, self._ledger = folder, ledger
        self._rows: dict[str, list[Rows]] = defaultdict(list)

    def add(self, day: str, rows: Rows) -> None:
        self._rows[f"{rows.table}-{day}"].append(rows)

    def stage(self) -> None:
        """Put the added rows in the ledger, within its open transaction."""
        for stem, added in self._rows.items():
            header = BYTE_ORDER_MARK + csv_text([added[0].columns])
            path, offset, lead = self._place(stem, header.encode())
            content = lead + "".join(rows.text for rows in added).encode()
            append = (path.name, offset, content)
            self._ledger.execute("INSERT INTO appends VALUES (?, ?, ?)", append)
        self._rows.clear()

    def write_staged(self) -> None:
        """Append the ledger's rows to their files. This also finishes what a crash broke off."""
        for name, offset, content in self._ledger.execute("SELECT * FROM appends").fetchall():
            with (self._folder / Path(name).name).open("a+b") as file:
                file.seek(offset)
                there = file.read(len(content))
                rest = content[len(there) :] if content.startswith(there) else b"\r\n" + content
                file.write(rest)
                file.flush()
                os.fsync(file.fileno())
        with self._ledger:
            self._ledger.execute("DELETE FROM appends")

    def _place(self, stem: str, header: bytes) -> tuple[Path, int, bytes]:
        """Return the file to append to, its length, and what must come before the rows.

        A file that a spreadsheet has saved in its own way is left alone.
        """
        for number in itertools.count(1):
            path = self._folder / f"{stem}{f'-part{number}' if number > 1 else ''}.csv"
            if not path.exists() or not (size := path.stat().st_size):
                return path, 0, header
            with path.open("rb") as file:
                if file.read(len(header)) == header:
                    file.seek(-1, os.SEEK_END)
                    return path, size, b"" if file.read() == b"\n" else b"\r\n"
        raise AssertionError
