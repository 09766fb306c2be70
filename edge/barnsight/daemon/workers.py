"""The threads that analyse frames: one for each core up to eight, and two more for a GPU."""

import threading
import time
from collections.abc import Callable
from queue import SimpleQueue


class Workers:
    """Runs tasks in the order of their submission, and tells the watchdog if one hangs or fails."""

    def __init__(self, count: int) -> None:
        self._tasks: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._running: set[object] = set()
        self._awaited: set[object] = set()
        self._stopping = False
        self.failure: Exception | None = None
        self._threads = [
            threading.Thread(target=self._work, name="analysis", daemon=True) for _ in range(count)
        ]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def submit(self, task: Callable[[], None]) -> None:
        self._tasks.put(task)

    def have_progressed(self) -> bool:
        """Tell whether all tasks have finished that were running when this was last true."""
        if self._awaited & self._running.copy():
            return False
        self._awaited = self._running.copy()
        return True

    def stop(self, deadline: float) -> None:
        self._stopping = True
        for _ in self._threads:
            self._tasks.put(None)
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def _work(self) -> None:
        try:
            while (task := self._tasks.get()) and not self._stopping:
                self._running.add(ticket := object())
                task()
                self._running.remove(ticket)
        except Exception as error:
            self.failure = error
