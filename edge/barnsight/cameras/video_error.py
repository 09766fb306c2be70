"""Why video cannot be read. No text here holds a URL, which may hold a password."""

from barnsight.errors import BarnsightError

MAX_FRAME_PIXELS = 36_000_000
STALL_SECONDS = 9.0
SILENT = "it has gone silent"


class VideoError(BarnsightError):
    """Its text is the cause alone."""


class LoginRefused(VideoError):
    pass


class DecoderFailed(VideoError):
    """A hardware decoder did, so software must take over."""
