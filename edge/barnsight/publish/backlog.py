"""Durable messages that the broker has not taken yet, in memory and oldest first."""

import logging
from collections import deque

log = logging.getLogger(__name__)

MAX_BYTES = 64 * 2**20


class Backlog:
    """Past its cap the oldest go. The caller locks."""

    def __init__(self, max_bytes: int = MAX_BYTES) -> None:
        self._messages: deque[tuple[str, str]] = deque()
        self._room, self._dropped = max_bytes, 0

    def __len__(self) -> int:
        return len(self._messages)

    def add(self, topic: str, payload: str) -> None:
        self._messages.append((topic, payload))
        self._room -= len(payload)
        while self._room < 0:
            if not self._dropped:
                log.warning("The backlog is full, so the oldest messages go. Check the broker.")
            self._room += len(self._messages.popleft()[1])
            self._dropped += 1

    def take(self, most: int) -> list[tuple[str, str]]:
        taken = [self._messages.popleft() for _ in range(min(most, len(self._messages)))]
        self._room += sum(len(payload) for _, payload in taken)
        if self._dropped and not self._messages:
            log.warning("The backlog is sent, without the %d messages dropped.", self._dropped)
            self._dropped = 0
        return taken
