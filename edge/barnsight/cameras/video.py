"""Decodes streams and clips. No message from here holds a URL, which may hold a password."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from barnsight.errors import BarnsightError
from barnsight.vision.arrays import Image

CLIP_SUFFIXES = frozenset({
    ".264", ".265", ".3gp", ".avi", ".dav", ".flv", ".h264", ".h265", ".hevc", ".m2ts", ".m4v",
    ".mjpeg", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ts", ".webm", ".wmv",
})  # fmt: skip

_STALL_SECONDS = 9.0
# A read times out twice: after the first, FFmpeg hands over the frame that its parser held back.
_TIMEOUTS = (_STALL_SECONDS, _STALL_SECONDS / 2)
_STREAM_OPTIONS = {
    "rtsp_transport": "tcp",
    "allowed_media_types": "video",
    "analyzeduration": "500000",
}
_UNSPECIFIED, _USUAL_COLOUR_SPACES = 2, (0, 1, 4, 5, 6, 7, 9)
_USUAL_FPS = 25
_LONGEST_FRAME_SECONDS = 60


class VideoError(BarnsightError):
    """Its text is the cause alone."""


class LoginRefused(VideoError):
    pass


@dataclass(frozen=True)
class Frame:
    """A decoded frame. Most are never analysed, so conversion waits until it is asked for."""

    decoded: av.VideoFrame
    seconds: float
    """Since the first frame, always rising."""
    period_seconds: float
    reformatter: VideoReformatter

    def image(self) -> Image:
        """Upright, as a player would show it."""
        # FFmpeg refuses to convert from rare colour tags, and cheap cameras send odd ones.
        self.decoded.color_trc = self.decoded.color_primaries = _UNSPECIFIED
        if self.decoded.colorspace not in _USUAL_COLOUR_SPACES:
            self.decoded.colorspace = _UNSPECIFIED
        try:
            stored = self.reformatter.reformat(self.decoded, format="bgr24").to_ndarray()
        except av.FFmpegError:
            raise VideoError("its pixel format cannot be converted") from None
        return np.ascontiguousarray(np.rot90(stored, round(self.decoded.rotation / 90)))


def is_clip(source: str | Path) -> bool:
    return isinstance(source, Path) and not str(source).startswith(("/dev/video", "/dev/v4l/"))


def read_video(source: str | Path) -> Generator[Frame, None, None]:
    """The frames of a URL, a clip or a /dev/video device, until it ends."""
    try:
        with _open(source) as container:
            yield from _frames(container, whole=is_clip(source))
    except (av.HTTPUnauthorizedError, av.HTTPForbiddenError):
        raise LoginRefused("the login was refused") from None
    except av.ExitError:
        raise VideoError("it has gone silent") from None
    except av.InvalidDataError:
        raise VideoError("it is damaged or not a video") from None
    except av.FFmpegError as error:
        raise VideoError(str(error.strerror)) from None


def _open(source: str | Path) -> InputContainer:
    if is_clip(source):
        # Absolute, or FFmpeg would take a name like 12:30.mp4 for a protocol.
        return av.open(str(Path(source).absolute()), metadata_errors="replace")
    kind, options = ("v4l2", {}) if isinstance(source, Path) else (None, _STREAM_OPTIONS)
    return av.open(
        str(source), format=kind, options=options, timeout=_TIMEOUTS, metadata_errors="replace"
    )


def _frames(container: InputContainer, whole: bool) -> Iterator[Frame]:
    """A `whole` video must decode to its end. A live one gets over its damaged packets."""
    videos = container.streams.video
    # FFmpeg would play a text file, as if on a terminal.
    if not videos or videos[0].codec_context is None or container.format.name == "tty":
        raise VideoError("it holds no video that can be decoded")
    stream, reformatter = videos[0], VideoReformatter()
    stream.codec_context.thread_count = 1
    period = 1 / float(stream.average_rate or _USUAL_FPS)
    seconds, last_stamp, keyed = -period, None, whole
    end = 0
    for packet in container.demux(stream):
        end = max(end, (packet.pts or 0) + (packet.duration or 0))
        try:
            pictures = packet.decode()
        except av.InvalidDataError:
            if whole:
                raise
            keyed = False
            continue
        for picture in pictures:
            assert isinstance(picture, av.VideoFrame)
            step = picture.time - last_stamp if picture.pts and last_stamp is not None else 0
            seconds += step if 0 < step < _LONGEST_FRAME_SECONDS else period
            last_stamp = picture.time
            # Until a key frame comes, a stream decodes to grey smears.
            keyed = (keyed or picture.key_frame) and (whole or not picture.is_corrupt)
            if keyed:
                yield Frame(picture, seconds, period, reformatter)
    if seconds < 0:
        raise VideoError("it holds no frames")
    # Only a container that counts its frames states its length exactly.
    if whole and stream.frames and ((stream.duration or 0) - end) * (stream.time_base or 0) > 1:
        raise VideoError(f"it breaks off after {seconds:.1f} s")
