"""A folder of daily CSV files that takes each durable message once, with its time repaired."""

import json
import logging
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from barnsight.errors import BarnsightError
from barnsight.publish.clock import is_plausible
from barnsight.publish.schema import DURABLE, Durable, Stamped
from barnsight.recording import daily_files
from barnsight.recording.clocks import Clocks
from barnsight.recording.tables import Cells, common_cells, file_stem, rows_of

log = logging.getLogger(__name__)

LEDGER, FORMAT = ".ledger.sqlite", 1
# How long a message waits to learn its true time: if its own is at least possible, and if not.
_PATIENCE_SECONDS, _LONG_PATIENCE_SECONDS = 60, 3600
_RELEASED_AT_ONCE = 2000
_TABLES = f"""
CREATE TABLE IF NOT EXISTS recorder (client_id TEXT);
CREATE TABLE IF NOT EXISTS topics (
    device TEXT, run TEXT, camera TEXT, kind TEXT, last_seq INTEGER, missing TEXT,
    PRIMARY KEY (device, run, camera, kind));
CREATE TABLE IF NOT EXISTS runs (device TEXT, run TEXT, began REAL, PRIMARY KEY (device, run));
CREATE TABLE IF NOT EXISTS held (
    kind TEXT, message TEXT, lost INTEGER, device TEXT, run TEXT, until REAL, dated INTEGER);
CREATE INDEX IF NOT EXISTS held_by_run ON held (device, run);
CREATE INDEX IF NOT EXISTS held_by_time ON held (until);
{daily_files.TABLES}
PRAGMA user_version = {FORMAT};
"""


@contextmanager
def open_recording(folder: Path) -> Iterator["Recording"]:
    """One process at a time."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(folder / LEDGER, timeout=0)) as ledger:
            ledger.execute("PRAGMA locking_mode = EXCLUSIVE")
            if ledger.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
                raise BarnsightError(f"A newer Barnsight records in {folder}. Upgrade this one.")
            ledger.execute("PRAGMA journal_mode = WAL")
            ledger.executescript(_TABLES)
            yield Recording(folder, ledger)
    except sqlite3.Error as error:
        cause = "another Barnsight is writing there" if "locked" in str(error) else error
        raise BarnsightError(
            f"Cannot record in {folder}: {cause}. Check its disk, or choose another folder."
        ) from None


class Recording:
    """What it was given is safe once `commit` returns."""

    def __init__(self, folder: Path, ledger: sqlite3.Connection) -> None:
        self._ledger, self._files = ledger, daily_files.DailyFiles(folder, ledger)
        self._files.write_staged()
        runs = ledger.execute("SELECT * FROM runs")
        self._clocks = Clocks({(device, run): began for device, run, began in runs})
        self._heard_from: set[tuple[str, str]] = set()
        self.written = self.repeats = self.lost = 0

    def client_id(self) -> str:
        """The folder's own, by which the broker knows what it is owed."""
        with self._ledger:
            if not (stored := self._ledger.execute("SELECT * FROM recorder").fetchone()):
                stored = (f"barnsight-record-{secrets.token_hex(3)}",)
                self._ledger.execute("INSERT INTO recorder VALUES (?)", stored)
        return stored[0]

    def note_clock(self, message: Stamped, now: float) -> None:
        self._clocks.learn(message, now)
        self._heard_from.add((message.device, message.run))

    def add(self, kind: str, message: Durable, now: float) -> None:
        self.note_clock(message, now)
        if (lost := self._lost_before(kind, message)) is None:
            self.repeats += 1
        elif self._clocks.correction(message)[1] != "unsure":
            self._write(kind, message, lost)
        else:
            dated = is_plausible(message.time.timestamp())
            until = now + (_PATIENCE_SECONDS if dated else _LONG_PATIENCE_SECONDS)
            row = (kind, message.model_dump_json(by_alias=True), lost, message.device, message.run)
            self._ledger.execute(
                "INSERT INTO held VALUES (?, ?, ?, ?, ?, ?, ?)", (*row, until, dated)
            )

    def commit(self, now: float, stopping: bool = False) -> None:
        for run in self._heard_from & self._clocks.began.keys():
            self._ledger.execute(
                "REPLACE INTO runs VALUES (?, ?, ?)", (*run, self._clocks.began[run])
            )
            self._release("device = ? AND run = ?", *run)
        self._heard_from.clear()
        self._release("until <= ?", now)
        if stopping:
            self._release("dated")
        self._flush()

    @property
    def held(self) -> int:
        return self._ledger.execute("SELECT count(*) FROM held").fetchone()[0]

    def _flush(self) -> None:
        self._files.stage()
        self._ledger.commit()
        self._files.write_staged()

    def _release(self, condition: str, *values: object) -> None:
        query = f"SELECT rowid, kind, message, lost FROM held WHERE {condition} LIMIT ?"
        while rows := sorted(self._ledger.execute(query, (*values, _RELEASED_AT_ONCE))):
            for rowid, kind, message, lost in rows:
                self._write(kind, DURABLE[kind].model_validate_json(message), lost)
                self._ledger.execute("DELETE FROM held WHERE rowid = ?", [rowid])
            self._flush()

    def _write(self, kind: str, message: Durable, lost: int) -> None:
        shift, source = self._clocks.correction(message)
        rows = list(rows_of(message, shift, source))
        if lost:
            gap: Cells = {"topic": kind, "first_lost": message.seq - lost, "lost": lost}
            rows.append(("gaps", common_cells(message, shift, source) | gap))
            log.warning(
                "%d %s messages of %s/%s never came, before seq %d of run %s.",
                lost, kind, message.device, message.camera, message.seq, message.run,
            )  # fmt: skip
        for table, cells in rows:
            self._files.add(file_stem(table, message.time.timestamp() + shift, source), cells)
        self.written, self.lost = self.written + 1, self.lost + lost

    def _lost_before(self, kind: str, message: Durable) -> int | None:
        """None for a repeat."""
        topic, seq = (message.device, message.run, message.camera, kind), message.seq
        query = (
            "SELECT last_seq, missing FROM topics WHERE (device, run, camera, kind) = (?, ?, ?, ?)"
        )
        last, stored = self._ledger.execute(query, topic).fetchone() or (0, "[]")
        missing = json.loads(stored)
        if seq <= last and not any(low <= seq <= high for low, high in missing):
            return None
        around = (
            ((low, min(high, seq - 1)), (max(low, seq + 1), high))
            for low, high in [*missing, (last + 1, seq)]
        )
        missing = [(low, high) for pair in around for low, high in pair if low <= high]
        row = (*topic, max(last, seq), json.dumps(missing))
        self._ledger.execute("REPLACE INTO topics VALUES (?, ?, ?, ?, ?, ?)", row)
        return max(0, seq - last - 1)
