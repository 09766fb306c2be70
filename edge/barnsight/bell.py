"""Wakes a waiting thread."""

import select
import socket
from contextlib import suppress


class Bell:
    """Stands in for `threading.Event`, whose timeouts follow the wall clock on Python 3.10.

    It takes no lock, so a signal handler may ring it.
    """

    def __init__(self) -> None:
        self._ear, self._clapper = socket.socketpair()
        self._ear.setblocking(False)
        self._clapper.setblocking(False)

    def ring(self) -> None:
        with suppress(BlockingIOError):
            self._clapper.send(b"!")

    def wait(self, seconds: float, *readable: socket.socket) -> None:
        """Until it rings, or one of those sockets has data. A ring since the last wait counts."""
        if self._ear in select.select([self._ear, *readable], [], [], max(0, seconds))[0]:
            self._ear.recv(4096)

    def __del__(self) -> None:
        self._ear.close()
        self._clapper.close()
