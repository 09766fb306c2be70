"""The outbox's file: compressed chunks of messages in SQLite. docs/outbox.md gives the format."""

import re
import sqlite3
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from barnsight.host import free_bytes
from barnsight.vision.scheme import LANDMARKS

FORMAT = 1
RESERVE_BYTES = 200_000_000
"""What is left free on the disk, for the system's own logs and upgrades."""

_PAGE_BYTES = 4096
_WRITE_BYTES = 2_000_000
_LEAST_ROOM_BYTES = 64 * _PAGE_BYTES
_TOPIC = re.compile(r"[^\0+#]+")
_SCHEMA = (
    "CREATE TABLE chunks (id INTEGER PRIMARY KEY, topic TEXT, count INTEGER, content BLOB)",
    "CREATE INDEX by_topic ON chunks (topic, id, count)",
    "CREATE TABLE dictionary (content BLOB)",
    f"PRAGMA user_version = {FORMAT}",
)
# A chunk holds only a few messages, too few for zlib to learn their words. Each file keeps a copy.
_USUAL_WORDS = (
    '{"schema":1,"device":"","camera":"","run":"","seq":,"time":"20","clock_synced":true,'
    '"uptime":,"model":"sheep-","frame":{"width":,"height":},"faces":[{"track":,"score":1.0,'
    '"box":[],"pose":{"yaw":,"pitch":,"roll":},"ears":{"left":{"elevation":null,"sweep":null},'
    '"right":{"elevation":,"sweep":null}},"zones":[],"landmarks":{'
    + "".join(f'"{name}":[,null],' for name in LANDMARKS)
).encode()


class StoreError(Exception):
    """Its text is the cause alone."""


class Chunk(NamedTuple):
    id: int
    topic: str
    size: int
    """In messages."""


def is_damage(error: Exception) -> bool:
    """As against a full disk or a lock. A flipped bit can also change a value's type, or a name."""
    if isinstance(error, sqlite3.OperationalError):
        return bool(re.search("no such|column|unsupported file format|decode", str(error)))
    return not isinstance(error, OSError | StoreError)


class Store:
    """Only one process can have it open. `is_damage` sorts the errors that it raises."""

    def __init__(self, path: Path, cap_bytes: int) -> None:
        self._path, self._cap_bytes = path, cap_bytes
        path.parent.mkdir(parents=True, exist_ok=True)
        self._db = sqlite3.connect(path, timeout=0, check_same_thread=False)
        try:
            self._dictionary = self._prepare()
            self._last_id = self._value("SELECT max(id) FROM chunks") or 0
        except Exception:
            self._db.close()
            raise

    def _prepare(self) -> bytes:
        self._db.execute("PRAGMA locking_mode = EXCLUSIVE")
        version = self._value("PRAGMA user_version")
        if version > FORMAT:
            raise StoreError(f"a newer Barnsight wrote it, in format {version}")
        for pragma in (
            f"page_size = {_PAGE_BYTES}", "journal_mode = WAL", "synchronous = FULL",
            "temp_store = MEMORY", "wal_autocheckpoint = 200", "journal_size_limit = 1000000",
        ):  # fmt: skip
            self._db.execute(f"PRAGMA {pragma}")
        if not version:
            with self._db:
                for statement in ("BEGIN", *_SCHEMA):
                    self._db.execute(statement)
                self._db.execute("INSERT INTO dictionary VALUES (?)", [_USUAL_WORDS])
        return self._db.execute("SELECT content FROM dictionary").fetchone()[0]

    def _value(self, query: str) -> int:
        return self._db.execute(query).fetchone()[0]

    def counts(self) -> dict[str, int]:
        rows = self._db.execute("SELECT topic, sum(count) FROM chunks GROUP BY topic").fetchall()
        if not all(isinstance(topic, str) and _TOPIC.fullmatch(topic) for topic, _ in rows):
            raise sqlite3.DatabaseError("a topic is malformed")
        return {topic: int(count) for topic, count in rows}

    def chunks(self, topic: str, after: int, most: int) -> list[Chunk]:
        """Oldest first."""
        query = "SELECT id, topic, count FROM chunks WHERE topic = ? AND id > ? ORDER BY id LIMIT ?"
        return [Chunk(*row) for row in self._db.execute(query, (topic, after, most))]

    def read(self, chunk: Chunk) -> list[bytes]:
        """Nothing, if it is damaged."""
        unpacker = zlib.decompressobj(zdict=self._dictionary)
        try:
            row = self._db.execute("SELECT content FROM chunks WHERE id = ?", [chunk.id]).fetchone()
            payloads = unpacker.decompress(row[0]).split(b"\n")
        except (TypeError, sqlite3.Error, zlib.error) as error:
            if is_damage(error):
                return []
            raise
        return payloads if unpacker.eof and len(payloads) == chunk.size else []

    def write(self, chunks: Iterable[tuple[str, Sequence[bytes]]]) -> None:
        """All or none, and safe from a power cut once it returns. No payload holds a newline."""
        with self._db:
            for topic, payloads in chunks:
                packer = zlib.compressobj(zdict=self._dictionary)
                content = packer.compress(b"\n".join(payloads)) + packer.flush()
                self._last_id += 1
                row = (self._last_id, topic, len(payloads), content)
                self._db.execute("INSERT INTO chunks VALUES (?, ?, ?, ?)", row)

    def forget(self, last_ids: Mapping[str, int]) -> None:
        """Delete each topic's chunks up to that id."""
        with self._db:
            self._db.executemany("DELETE FROM chunks WHERE topic = ? AND id <= ?", last_ids.items())

    @property
    def used_bytes(self) -> int:
        return self._file_bytes - _PAGE_BYTES * self._value("PRAGMA freelist_count")

    @property
    def _file_bytes(self) -> int:
        return _PAGE_BYTES * self._value("PRAGMA page_count")

    def room_bytes(self) -> int:
        """How much it may hold. On a full disk it stops growing, but gives up nothing it has."""
        spare = max(0, (free_bytes(self._path.parent) or 0) - RESERVE_BYTES)
        if self._file_bytes + spare < _LEAST_ROOM_BYTES:
            raise StoreError(f"its disk has under {RESERVE_BYTES // 10**6} MB free")
        most = min(self._cap_bytes, self._file_bytes + spare)
        # The next write must fit inside the file, or each would raise the limit for the next.
        return most - min(most // 4, _WRITE_BYTES)

    def shrink(self) -> None:
        """Give an emptied file's space back to the disk."""
        if self._file_bytes > _LEAST_ROOM_BYTES:
            self._db.execute("VACUUM")
            self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._db.close()
