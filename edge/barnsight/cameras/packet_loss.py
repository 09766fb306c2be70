"""Notices lost RTP packets. The H.265 decoder does not, and FFmpeg tells only its log."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import av.logging

# Over TCP, FFmpeg checks sequence numbers only if it has a queue to reorder packets in.
LOSS_OPTIONS = {"reorder_queue_size": "2"}

# Its other lines may hold a URL.
logging.getLogger("libav").propagate = False
logging.getLogger("libav").addHandler(logging.NullHandler())


@contextmanager
def watching_for_loss() -> Iterator[Callable[[], bool]]:
    """Gives a function that tells whether this thread's stream lost packets since its last call."""
    av.logging.set_level(av.logging.WARNING)
    av.logging.set_skip_repeated(False)
    with av.logging.Capture(local=True) as lines:
        share = 0.0

        def lost() -> bool:
            nonlocal share
            found = any("RTP: missed" in text for _, _, text in lines)
            lines.clear()
            share += 0.2 * (found - share)
            # A gap in nearly every frame is only the way that this camera counts.
            return found and share < 0.8

        yield lost
