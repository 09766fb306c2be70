"""Keeps a camera's latest analysed frame, and draws it only when a viewer asks for it."""

import math
import threading
import time
from collections.abc import Callable

import cv2

from barnsight.observing.zones import Zones
from barnsight.vision.crops import shrink
from barnsight.vision.head import Head
from barnsight.vision.picture import Pixels

_MAX_PIXELS, _JPEG_QUALITY = 960, 80
_WANTED_SECONDS, _POLL_SECONDS = 10.0, 0.05


class Snapshots:
    """Gives viewers a camera's frames as JPEGs, but none while it `is_offline`."""

    def __init__(self, zones: Zones, is_offline: Callable[[], object]) -> None:
        self._zones, self._is_offline, self._wanted_until = zones, is_offline, -math.inf
        self._latest: tuple[int, Pixels, list[Head]] | None = None
        self._count = 0
        self._drawing, self._drawn = threading.Lock(), (0, b"")

    def offer(self, picture: Pixels, heads: list[Head]) -> None:
        """Keep the latest frame, unless nobody watches."""
        self._count += 1
        wanted = time.monotonic() < self._wanted_until
        self._latest = (self._count, picture, heads) if wanted else None

    def jpeg_other_than(self, seen: str, wait_seconds: float) -> tuple[int, bytes] | None:
        """Return a new frame's number and JPEG, if one comes in time. Viewers share a drawing."""
        if self._is_offline():
            return None
        asked = time.monotonic()
        self._wanted_until = asked + _WANTED_SECONDS
        while not (latest := self._latest) or str(latest[0]) == seen:
            if time.monotonic() >= asked + wait_seconds:
                return None
            time.sleep(_POLL_SECONDS)
        with self._drawing:
            if self._drawn[0] < latest[0]:
                self._drawn = (latest[0], self._jpeg(*latest[1:]))
            return self._drawn

    def _jpeg(self, picture: Pixels, heads: list[Head]) -> bytes:
        scale = min(1, _MAX_PIXELS / max(picture.shape[:2]))
        height, width = (max(1, round(edge * scale)) for edge in picture.shape[:2])
        image = self._zones.drawn(shrink(picture[:, :], width, height), heads, scale)
        return cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY))[1].tobytes()
