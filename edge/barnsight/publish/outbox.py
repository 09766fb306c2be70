"""Durable messages that the broker has not taken yet: in memory at first, on disk if they wait."""

import logging
import math
import sqlite3
import threading
from collections import defaultdict, deque
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice, zip_longest
from pathlib import Path

from barnsight.publish.store import Chunk, Store, StoreError, is_damage
from barnsight.repeats import QuietLog

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 0.5
"""How long a message waits for the broker before it is written to disk."""

MEMORY_BYTES = 32_000_000
_REOPEN_SECONDS = 10
_CHUNK_MESSAGES = 64
_CHUNKS_AT_ONCE = 16


def outbox_path(state_dir: Path, device: str) -> Path:
    """Named for the device, so that another daemon, or the demo, never sends its messages."""
    return state_dir / f"outbox-{device}.sqlite"


@dataclass(frozen=True)
class OutboxState:
    backlog: int = 0
    dropped: int = 0
    disk_bytes: int = 0
    fault: str | None = None


@dataclass
class _Lane:
    """One topic's queue: first what is stored, then what is fresh."""

    stored: int = 0
    loaded: deque[tuple[int, bytes]] = field(default_factory=deque)
    """The first of the stored messages, each with its chunk's id."""
    last_loaded: int = 0
    last_forgotten: int = 0
    fresh: deque[tuple[float, bytes]] = field(default_factory=deque)
    """Each with the time that it came."""

    @property
    def last_spent(self) -> int:
        return self.loaded[0][0] - 1 if self.loaded else self.last_loaded


class Outbox:
    """Times are monotonic seconds. `add` and `state` never wait for the disk; the rest may."""

    def __init__(self, path: Path, cap_bytes: int) -> None:
        self._path, self._cap_bytes = path, cap_bytes
        self._arrivals: deque[tuple[str, float, bytes]] = deque()
        self._lock = threading.Lock()
        self._lanes: dict[str, _Lane] = defaultdict(_Lane)
        self._store: Store | None = None
        self._fault: str | None = None
        self._held: set[str] = set()
        """Topics whose stored messages could not be read, until the store has been tried again."""
        self._retry_at = self._next_clearing = -math.inf
        self._fresh_bytes = self._dropped = 0
        self._log = QuietLog(log)
        self.state = OutboxState()

    def add(self, topic: str, payload: bytes, now: float) -> None:
        self._arrivals.append((topic, now, payload))

    def next(self, most: int, skip: Collection[str] = ()) -> list[tuple[str, bytes]]:
        """The oldest messages of every topic in turn. They stay until they are `settled`."""
        with self._lock:
            self._sort_arrivals()
            busy = [t for t, lane in self._lanes.items() if lane.stored or lane.fresh]
            busy = [topic for topic in busy if topic not in skip][:most]
            fronts = [[(topic, payload) for payload in self._front(topic, most)] for topic in busy]
            for topic in busy:  # to the back of the line
                self._lanes[topic] = self._lanes.pop(topic)
            turns = (message for turn in zip_longest(*fronts) for message in turn if message)
            return list(islice((m for m in turns if m[0] not in self._held), most))

    def settle(self, topic: str, payload: bytes, delivered: bool = True) -> None:
        """Only a topic's oldest message leaves, so what follows a refused one is sent again."""
        with self._lock:
            lane = self._lanes[topic]
            if self._front(topic, 1) != [payload]:
                return
            self._dropped += not delivered
            if lane.stored:
                lane.loaded.popleft()
                lane.stored -= 1
            else:
                self._fresh_bytes -= len(lane.fresh.popleft()[1])

    def tend(self, now: float, patience_seconds: float = PATIENCE_SECONDS) -> None:
        """Save what has waited too long, and keep within the caps. Call it often."""
        with self._lock:
            self._sort_arrivals()
            if not (self._fresh_bytes or self.state.backlog or now >= self._next_clearing):
                return
            if now >= self._retry_at:
                self._retry_at = now + _REOPEN_SECONDS
                with self._guarded():
                    self._tend_store(now, patience_seconds)
                    self._retry_at = -math.inf
            while self._fresh_bytes > MEMORY_BYTES:
                waiting = _expendable([topic for topic, lane in self._lanes.items() if lane.fresh])
                oldest = min((self._lanes[topic].fresh for topic in waiting), key=lambda q: q[0])
                self._fresh_bytes -= len(oldest.popleft()[1])
                self._count_dropped(1)
            self._note_state()

    def close(self, now: float) -> None:
        self._retry_at = self._next_clearing = now
        self.tend(now, patience_seconds=0)
        with self._lock:
            if lost := sum(len(lane.fresh) for lane in self._lanes.values()):
                log.warning("Stopping with %d messages that could be neither sent nor saved.", lost)
            empty = self._store and not self.state.backlog
            self._close_store()
            if empty:
                with suppress(OSError):
                    self._path.unlink()

    @property
    def _stored(self) -> int:
        return sum(lane.stored for lane in self._lanes.values())

    def _sort_arrivals(self) -> None:
        while self._arrivals:
            topic, came, payload = self._arrivals.popleft()
            self._lanes[topic].fresh.append((came, payload))
            self._fresh_bytes += len(payload)

    def _front(self, topic: str, most: int) -> list[bytes]:
        lane = self._lanes[topic]
        with self._guarded(reading=True):
            while self._store and len(lane.loaded) < min(most, lane.stored):
                chunks = self._store.chunks(topic, lane.last_loaded, 1)
                if not chunks:
                    raise sqlite3.DatabaseError("messages are missing")
                if not (payloads := self._store.read(chunks[0])):
                    self._log.say(logging.ERROR, f"Skipping damaged messages in {self._path}.")
                    self._dropped += chunks[0].size
                    lane.stored -= chunks[0].size
                lane.loaded.extend((chunks[0].id, payload) for payload in payloads)
                lane.last_loaded = chunks[0].id
        queue = lane.loaded if lane.stored else lane.fresh
        return [payload for _, payload in islice(queue, most)]

    def _tend_store(self, now: float, patience_seconds: float) -> None:
        store = self._store or self._open_store()
        if now >= self._next_clearing:
            self._next_clearing = now + 1
            try:
                self._clear_spent(store)
            except sqlite3.Error as error:
                # What lies beyond a bad page can still be sent, before the file is set aside.
                if not (is_damage(error) and self._stored):
                    raise
        room_bytes = store.room_bytes()
        waiting = {topic: lane for topic, lane in self._lanes.items() if lane.fresh}
        late = {t: w for t, w in waiting.items() if now - w.fresh[0][0] >= patience_seconds}
        if late:
            # Topics with a backlog join in, so that an outage costs one write for all cameras.
            self._save(store, late | {t: lane for t, lane in waiting.items() if lane.stored})
            while store.used_bytes > room_bytes and self._evict(store):
                self._clear_spent(store)
        if self._fault and (late or not self._fresh_bytes):
            self._fault = None
            self._log.say(logging.INFO, "The outbox is on again.")

    def _open_store(self) -> Store:
        self._held = set()
        self._store = store = Store(self._path, self._cap_bytes)
        counts = store.counts()
        for topic, count in counts.items():
            self._lanes[topic].stored = count
        if counts:
            self._log.say(logging.INFO, "The outbox holds earlier messages, which go first.")
        return store

    def _save(self, store: Store, lanes: dict[str, _Lane]) -> None:
        payloads = {topic: [payload for _, payload in lane.fresh] for topic, lane in lanes.items()}
        store.write(
            (topic, waiting[start : start + _CHUNK_MESSAGES])
            for topic, waiting in payloads.items()
            for start in range(0, len(waiting), _CHUNK_MESSAGES)
        )
        for topic, lane in lanes.items():
            lane.stored += len(lane.fresh)
            lane.fresh.clear()
            self._fresh_bytes -= sum(map(len, payloads[topic]))

    def _clear_spent(self, store: Store) -> None:
        spent = {t: w.last_spent for t, w in self._lanes.items() if w.last_spent > w.last_forgotten}
        if spent:
            store.forget(spent)
            for topic, last in spent.items():
                self._lanes[topic].last_forgotten = last
            if not self._stored:
                store.shrink()

    def _evict(self, store: Store) -> bool:
        """Give up the oldest few chunks. False if there are none."""
        chunks: list[Chunk] = []
        for topic in _expendable([topic for topic, lane in self._lanes.items() if lane.stored]):
            chunks += store.chunks(topic, self._lanes[topic].last_spent, _CHUNKS_AT_ONCE)
        for chunk in sorted(chunks)[:_CHUNKS_AT_ONCE]:
            lane, lost = self._lanes[chunk.topic], 0
            if chunk.id > lane.last_loaded:
                lane.last_loaded, lost = chunk.id, chunk.size
            while lane.loaded and lane.loaded[0][0] == chunk.id:
                lane.loaded.popleft()
                lost += 1
            lane.stored -= lost
            self._count_dropped(lost)
        return bool(chunks)

    def _count_dropped(self, count: int) -> None:
        self._dropped += count
        self._log.say(logging.WARNING, "The outbox is full, so the oldest faces go.")

    @contextmanager
    def _guarded(self, reading: bool = False) -> Iterator[None]:
        """A store that cannot be written stays open, since its backlog can still be sent."""
        try:
            yield
        except (OSError, sqlite3.Error, StoreError, TypeError, ValueError) as error:
            cause = getattr(error, "strerror", None) or str(error) or "it is damaged"
            self._fault = "another Barnsight is using it" if "locked" in cause else cause
            if is_damage(error):
                self._set_aside()
            elif reading:
                self._held = {topic for topic, lane in self._lanes.items() if lane.stored}
                self._close_store()
            self._log.say(
                logging.WARNING,
                f"The outbox is off: {self._fault}. Live messages still go out, but those that "
                f"wait are only in memory. Check {self._path} and its disk.",
            )

    def _set_aside(self) -> None:
        self._dropped += self._stored
        self._close_store()
        with suppress(OSError):
            self._path.replace(f"{self._path}.damaged")
            log.error("%s was damaged. It is kept as .damaged, and a new one begins.", self._path)
            Path(f"{self._path}-wal").unlink(missing_ok=True)

    def _close_store(self) -> None:
        if self._store:
            self._store.close()
        self._store = None
        for topic, lane in self._lanes.items():
            self._lanes[topic] = _Lane(fresh=lane.fresh)

    def _note_state(self) -> None:
        disk_bytes = 0
        with self._guarded(reading=True):
            disk_bytes = self._store.used_bytes if self._store else 0
        backlog = sum(lane.stored + len(lane.fresh) for lane in self._lanes.values())
        self.state = OutboxState(backlog, self._dropped, disk_bytes, self._fault)


def _expendable(topics: list[str]) -> list[str]:
    """Summaries are small and tell the most, so they go only when no faces are left."""
    return [topic for topic in topics if topic.endswith("/faces")] or topics
