"""Analyses photos, folders and clips, into JSON Lines and drawings."""

import itertools
import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import closing, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2

from barnsight.analyzer import Analyzer
from barnsight.cameras.clip import Clip
from barnsight.cameras.clip_writer import ClipWriter
from barnsight.cameras.geometry import Geometry
from barnsight.cameras.photos import PHOTO_SUFFIXES, files_in, is_photo, read_photo
from barnsight.cameras.source import Source
from barnsight.cameras.timeline import PlaybackClock
from barnsight.cameras.video import CLIP_SUFFIXES
from barnsight.cameras.video_error import VideoError
from barnsight.errors import BarnsightError, SettingsError
from barnsight.messages import faces as messages
from barnsight.messages.base import SCHEMA
from barnsight.observing.zones import Zones
from barnsight.settings.camera import PictureSettings
from barnsight.system.progress import progress_bar
from barnsight.system.threads import looking_ahead, thread_pool
from barnsight.vision.head import Head
from barnsight_research.footage.recorder import FootageRecorder

log = logging.getLogger(__name__)

_MAX_DRAWN_STEP_SECONDS = 1
# For each worker, so that one crowded photo does not leave the others idle.
_PHOTOS_AHEAD = 8

_Results = Iterable[tuple[messages.FileFrame, list[Head]]]


@dataclass
class FileAnalysis:
    """One run over files. It prints the results, and may also draw or record them."""

    analyzer: Analyzer
    view: PictureSettings
    smoothing: bool
    interval_seconds: float | None
    draw_folder: Path | None
    recorder: FootageRecorder | None = None

    def __post_init__(self) -> None:
        self._zones = Zones.of(self.view)
        self._geometry = Geometry.of(self.view)
        self._all_read = True

    def run(self, paths: list[Path]) -> bool:
        """Print a line for each photo or frame. Return whether everything could be read."""
        files = [file for path in paths for file in self._files(path)]
        workers = self.analyzer.backend.workers
        # Where the results scroll past on the terminal, they are the progress.
        with progress_bar(hidden=sys.stdout.isatty()) as progress, thread_pool(workers) as pool:
            task = progress.add_task("", total=len(files))
            for file, results in looking_ahead(self._begun(files, pool), _PHOTOS_AHEAD * workers):
                header = {"schema": SCHEMA, "source": str(file), "model": self.analyzer.model_id}
                try:
                    for count, (frame, heads) in enumerate(results(), 1):
                        found = messages.faces_and_heads(heads)
                        line = messages.Analyzed(**header, frame=frame, **found)
                        print(line.encode(), flush=True)
                        progress.update(task, description=f"{file.name}, frame {count}")
                except SettingsError:
                    raise
                except VideoError as error:
                    fix = "Check the path, or save it again as JPEG or MP4."
                    self._fail(f"Cannot read {file}: {error}. {fix}")
                except BarnsightError as error:
                    self._fail(error)
                progress.advance(task)
        return self._all_read

    def _begun(
        self, files: list[Path], pool: Executor
    ) -> Iterator[tuple[Path, Callable[[], _Results]]]:
        """Yield each file with a function that gives its results. A photo's work begins at once."""
        taken = {file.resolve() for file in files}
        for file in files:
            suffix = ".jpg" if is_photo(file) else ".mp4"
            drawing = self.draw_folder and _drawing_path(self.draw_folder, file, suffix, taken)
            if suffix == ".jpg":
                yield file, pool.submit(self._photo, file, drawing).result
            else:
                yield file, partial(self._clip, file, drawing)

    def _fail(self, error: BarnsightError | str) -> None:
        log.error("%s", error)
        self._all_read = False

    def _files(self, path: Path) -> list[Path]:
        if not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises in a closed folder
            return [path]
        if not (files := list(files_in(path, PHOTO_SUFFIXES | CLIP_SUFFIXES, self._fail))):
            log.warning("%s holds no photos or clips.", path)
        return files

    def _photo(self, file: Path, drawing: Path | None) -> _Results:
        image = self._geometry.corrected(read_photo(file))
        heads = self._zones.assign_and_filter(self.analyzer.heads(image), image.shape)
        if drawing:
            drawing.write_bytes(cv2.imencode(".jpg", self._zones.drawn(image, heads))[1].tobytes())
        return [(messages.FileFrame(width=image.shape[1], height=image.shape[0]), heads)]

    def _clip(self, file: Path, drawing: Path | None) -> _Results:
        clip = Clip(Source(file, self._geometry, interval_seconds=self.interval_seconds))
        if clip.timeline.guessed:
            raise BarnsightError(
                f"Cannot read {file}: it does not tell its frame rate. Give that with "
                "--frame-rate, or the seconds between frames with --interval."
            )
        if self.recorder:
            self.recorder.begin(clip)
        follower = self.analyzer.follower(self.smoothing)
        playback = PlaybackClock(_MAX_DRAWN_STEP_SECONDS)
        with closing(ClipWriter(drawing)) if drawing else nullcontext() as writer:
            for frame in clip.frames():
                found = follower.update(frame, frame.seconds, self._zones.is_masked)
                heads = self._zones.assign_and_filter(found, frame.shape)
                if self.recorder:
                    self.recorder.update(frame, heads)
                if writer:
                    drawn = self._zones.drawn(frame.image(), heads)
                    period = min(frame.period_seconds, _MAX_DRAWN_STEP_SECONDS)
                    writer.write(drawn, playback.seconds(frame.seconds), period)
                height, width = frame.shape[:2]
                position = {"index": frame.index, "seconds": round(frame.seconds, 3)}
                yield messages.FileFrame(width=width, height=height, **position), heads


def _drawing_path(folder: Path, file: Path, suffix: str, taken: set[Path]) -> Path:
    """Return a path that no input or other drawing of this run has, and add it to `taken`."""
    folder.mkdir(parents=True, exist_ok=True)
    endings = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    names = ((folder / f"{file.stem}-faces{ending}{suffix}").resolve() for ending in endings)
    path = next(name for name in names if name not in taken)
    taken.add(path)
    return path
