"""Each camera's visits today, in local time, and when it last saw a face. It survives a restart."""

import logging
import math
import os
import threading
from datetime import date
from pathlib import Path

from pydantic import BaseModel

from barnsight.publish.clock import is_plausible
from barnsight.repeats import QuietLog

_SAVE_SECONDS = 60


class Tally(BaseModel):
    visits: int = 0
    last_seen: float | None = None
    """Unix time."""


class _Stored(BaseModel):
    format: int = 1
    day: date | None = None
    cameras: dict[str, Tally] = {}


class Today:
    """Only `save` waits for the disk."""

    def __init__(self, path: Path, cameras: list[str]) -> None:
        self._path, self._lock = path, threading.Lock()
        self._log = QuietLog(logging.getLogger(__name__))
        try:
            stored = _Stored.model_validate_json(path.read_bytes())
        except (OSError, ValueError):
            stored = _Stored()
        tallies = {name: stored.cameras.get(name, Tally()) for name in cameras}
        self._state, self._unsaved, self._saved_at = (
            _Stored(day=stored.day, cameras=tallies),
            False,
            -math.inf,
        )

    def count(self, camera: str, unix_time: float, visits: int = 0) -> None:
        """A face is in view, or `visits` have been made."""
        with self._lock:
            self._turn_day(unix_time)
            tally = self._state.cameras[camera]
            tally.visits += visits
            self._unsaved |= bool(visits)
            if not visits and is_plausible(unix_time):
                tally.last_seen = unix_time

    def tally(self, camera: str, unix_time: float) -> Tally:
        with self._lock:
            self._turn_day(unix_time)
            return self._state.cameras[camera].model_copy()

    def save(self, seconds: float, last_time: bool = False) -> None:
        """After a visit, but at most once a minute, to spare the card."""
        with self._lock:
            if not (last_time or (self._unsaved and seconds >= self._saved_at + _SAVE_SECONDS)):
                return
            content, self._unsaved, self._saved_at = self._state.model_dump_json(), False, seconds
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with (partial := self._path.with_suffix(".partial")).open("wb") as file:
                file.write(content.encode())
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self._path)
        except OSError as error:
            fault = f"Cannot save today's visits in {self._path}: {error.strerror}. Check its disk."
            self._log.say(logging.WARNING, fault)

    def _turn_day(self, unix_time: float) -> None:
        # A clock that is not set yet must not wipe the count.
        if is_plausible(unix_time) and (day := date.fromtimestamp(unix_time)) != self._state.day:
            for tally in self._state.cameras.values():
                tally.visits = 0 if self._state.day else tally.visits
            self._state.day = day
