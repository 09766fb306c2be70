"""One thread for each camera, which decodes, holds only the newest frame, and reconnects."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from barnsight.cameras.video import Frame, LoginRefused, VideoError, is_clip, read_video
from barnsight.repeats import QuietLog

_FIRST_RETRY_SECONDS = 0.5
_LAST_RETRY_SECONDS = 10.0
# Some cameras lock an account after a few wrong passwords in a row.
_LOGIN_RETRY_SECONDS = 300.0


@dataclass(frozen=True)
class Arrival:
    frame: Frame
    monotonic: float
    unix_time: float


class Camera:
    """Both callbacks come from the camera's thread."""

    def __init__(
        self,
        name: str,
        source: str | Path,
        on_frame: Callable[[], None],
        on_status: Callable[[bool], None],
    ) -> None:
        self._name, self._source = name, source
        self._on_frame, self._on_status = on_frame, on_status
        self._newest: deque[Arrival] = deque(maxlen=1)
        self._online, self._log = False, QuietLog(logging.getLogger(__name__))
        self._stopping = threading.Event()
        # A daemon thread, because nothing wakes a reader that is blocked on a dead stream.
        self._thread = threading.Thread(target=self._keep_reading, name=name, daemon=True)

    def start(self) -> None:
        self._on_status(False)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()

    def join(self, deadline: float) -> None:
        self._thread.join(max(0, deadline - time.monotonic()))

    def take(self) -> Arrival | None:
        """The newest frame, if one came since the last call."""
        return self._newest.pop() if self._newest else None

    def _keep_reading(self) -> None:
        retry_seconds = _FIRST_RETRY_SECONDS
        while not self._stopping.is_set():
            began = time.monotonic()
            try:
                self._read()
                if is_clip(self._source) or self._stopping.is_set():
                    continue
                fault = "the stream ended"
            except LoginRefused as error:
                self._went_offline(f"{error}. Check its username and password")
                self._stopping.wait(_LOGIN_RETRY_SECONDS)
                continue
            except Exception as error:
                # The thread must live, and an unforeseen error's text may hold the URL.
                fault = str(error) if isinstance(error, VideoError) else type(error).__name__
            if self._online and time.monotonic() - began > _LAST_RETRY_SECONDS:
                retry_seconds = _FIRST_RETRY_SECONDS
            self._went_offline(fault)
            self._stopping.wait(retry_seconds)
            retry_seconds = min(2 * retry_seconds, _LAST_RETRY_SECONDS)

    def _read(self) -> None:
        paced, began = is_clip(self._source), time.monotonic()
        with closing(read_video(self._source)) as frames:
            for frame in frames:
                due = began + frame.seconds + frame.period_seconds if paced else 0
                if self._stopping.wait(max(0, due - time.monotonic())):
                    return
                if not self._online:
                    self._online = True
                    self._log.say(logging.INFO, f"Camera {self._name} is online.")
                    self._on_status(True)
                self._newest.append(Arrival(frame, time.monotonic(), time.time()))
                self._on_frame()

    def _went_offline(self, fault: str) -> None:
        self._log.say(logging.WARNING, f"Camera {self._name} is offline: {fault}. Trying again.")
        if self._online:
            self._on_status(False)
        self._online = False
