"""Tracks which `seq` numbers a recording has seen, and which it is missing."""

import json
import sqlite3
from typing import NamedTuple

from barnsight.messages.base import Durable

TABLES = """
CREATE TABLE IF NOT EXISTS sequences (
    device TEXT, run TEXT, camera TEXT, kind TEXT, last_seq INTEGER,
    PRIMARY KEY (device, run, camera, kind));
CREATE TABLE IF NOT EXISTS missing (
    device TEXT, run TEXT, camera TEXT, kind TEXT, first INTEGER, last INTEGER,
    PRIMARY KEY (device, run, camera, kind, last));
CREATE TABLE IF NOT EXISTS late (
    device TEXT, run TEXT, camera TEXT, kind TEXT, PRIMARY KEY (device, run, camera, kind));
"""
_IS_SEQUENCE = "(device, run, camera, kind) = (?, ?, ?, ?)"
_TAKE_IF_NEXT = (
    f"UPDATE sequences SET last_seq = last_seq + 1 WHERE {_IS_SEQUENCE} AND last_seq = ?"
)


class Sequence(NamedTuple):
    """One topic in one run, whose messages count from 1."""

    device: str
    run: str
    camera: str
    kind: str

    @classmethod
    def of(cls, message: Durable, kind: str) -> "Sequence":
        return cls(message.device, message.run, message.camera, kind)


class Sequences:
    """Keeps each sequence's last `seq` and its gaps, within the ledger's open transaction."""

    def __init__(self, ledger: sqlite3.Connection) -> None:
        self._ledger = ledger

    def record(self, sequence: Sequence, seq: int) -> range | None:
        """Record `seq`. Return the new gap before it, even if empty, or None for a duplicate."""
        if self._ledger.execute(_TAKE_IF_NEXT, (*sequence, seq - 1)).rowcount:
            return range(0)
        if seq > (last := self._last_seq(sequence)):
            self._advance(sequence, seq, gap := range(last + 1, seq))
            return gap
        gap = self._first_gap_from(sequence, seq)
        if seq not in gap:
            return None
        self._ledger.execute(
            f"DELETE FROM missing WHERE {_IS_SEQUENCE} AND last = ?", (*sequence, gap[-1])
        )
        self._add_gap(sequence, range(gap.start, seq))
        self._add_gap(sequence, range(seq + 1, gap.stop))
        self._ledger.execute("INSERT OR IGNORE INTO late VALUES (?, ?, ?, ?)", sequence)
        return range(0)

    def expect(self, sequence: Sequence, seq: int) -> range:
        """Record that all up to `seq` were sent. Return the new gap, which may be empty."""
        if gap := range(self._last_seq(sequence) + 1, seq + 1):
            self._advance(sequence, seq, gap)
        return gap

    def still_missing(self, sequence: Sequence, gap: range) -> list[range]:
        """Return the parts of an earlier gap that no late message has filled."""
        parts = []
        while gap and (found := self._first_gap_from(sequence, gap.start)):
            if part := range(max(found.start, gap.start), min(found.stop, gap.stop)):
                parts.append(part)
            gap = range(found.stop, gap.stop)
        return parts

    def count_missing(self) -> int:
        query = "SELECT total(last - first + 1) FROM missing"
        return int(self._ledger.execute(query).fetchone()[0])

    def has_run(self, device: str, run: str) -> bool:
        query = "SELECT 1 FROM sequences WHERE device = ? AND run = ?"
        return self._ledger.execute(query, (device, run)).fetchone() is not None

    def with_late_messages(self) -> set[Sequence]:
        """Return the sequences in which a gap has shrunk since `forget_late`."""
        return {Sequence(*row) for row in self._ledger.execute("SELECT * FROM late")}

    def forget_late(self) -> None:
        self._ledger.execute("DELETE FROM late")

    def migrate_format_1(self) -> None:
        """Convert format 1's table, which listed each sequence's gaps in one cell."""
        for *key, last_seq, gaps in self._ledger.execute("SELECT * FROM topics").fetchall():
            self._advance(sequence := Sequence(*key), last_seq, range(0))
            for first, last in json.loads(gaps):
                self._add_gap(sequence, range(first, last + 1))
        # Its files still list the gaps that late messages filled.
        self._ledger.execute("INSERT INTO late SELECT device, run, camera, kind FROM topics")
        self._ledger.execute("DROP TABLE topics")

    def _last_seq(self, sequence: Sequence) -> int:
        query = f"SELECT last_seq FROM sequences WHERE {_IS_SEQUENCE}"
        return (self._ledger.execute(query, sequence).fetchone() or (0,))[0]

    def _advance(self, sequence: Sequence, seq: int, gap: range) -> None:
        self._ledger.execute("REPLACE INTO sequences VALUES (?, ?, ?, ?, ?)", (*sequence, seq))
        self._add_gap(sequence, gap)

    def _add_gap(self, sequence: Sequence, gap: range) -> None:
        if gap:
            row = (*sequence, gap.start, gap[-1])
            self._ledger.execute("INSERT INTO missing VALUES (?, ?, ?, ?, ?, ?)", row)

    def _first_gap_from(self, sequence: Sequence, seq: int) -> range:
        """Return the gap that holds `seq` or else follows it. It is empty if there is none."""
        query = f"SELECT first, last FROM missing WHERE {_IS_SEQUENCE} AND last >= ? ORDER BY last"
        row = self._ledger.execute(f"{query} LIMIT 1", (*sequence, seq)).fetchone()
        return range(row[0], row[1] + 1) if row else range(0)
