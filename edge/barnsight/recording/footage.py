"""Records a clip as if a camera had sent it live."""

import logging
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from barnsight.analyzer import Analyzer
from barnsight.bundle import checksum
from barnsight.cameras.frame import Frame
from barnsight.cameras.photos import is_photo
from barnsight.config import Settings, ViewSettings, topic_level
from barnsight.errors import SettingsError
from barnsight.observing.observer import COVERAGE_SECONDS, Moment, Observer, Report
from barnsight.publish.messages import Envelopes, in_force
from barnsight.publish.schema import DURABLE
from barnsight.recording.recording import Recording
from barnsight.recording.times import parse_time, time_zone
from barnsight.vision.face import Face
from barnsight.yaml_file import read_yaml

log = logging.getLogger(__name__)

_COMMIT_MESSAGES = 500


@dataclass(frozen=True)
class Provenance:
    device: str
    camera: str
    start: datetime


def view_of(config: Path | None, camera: str | None) -> tuple[str, str, ViewSettings]:
    """The device, the camera and its settings, from the command's options."""
    if config is None:
        try:
            return "footage", topic_level(camera or "camera"), ViewSettings()
        except ValueError as error:
            raise SettingsError(f"--camera {error}") from None
    settings = read_yaml(config, Settings)
    if camera is None and len(settings.cameras) == 1:
        (camera,) = settings.cameras
    if camera is None or camera not in settings.cameras:
        raise SettingsError(
            f"Give --camera as one of those in {config}: {', '.join(settings.cameras)}."
        )
    return settings.device, camera, settings.cameras[camera]


def start_of_clip(
    paths: list[Path], folder: Path | None, start: str | None, zone: str | None
) -> datetime | None:
    if (folder is None) != (start is None):
        raise SettingsError("--csv and --start go together. Give both.")
    if start is None:
        return None
    if len(paths) > 1 or paths[0].is_dir() or is_photo(paths[0]):
        raise SettingsError("--start is the time of one clip. Run the command once for each clip.")
    try:
        return parse_time(start, time_zone(zone))
    except ValueError as error:
        raise SettingsError(f"--start {error}") from None


class FootageRecorder:
    def __init__(
        self, recording: Recording, provenance: Provenance, settings: ViewSettings,
        analyzer: Analyzer, smoothing: bool,
    ) -> None:  # fmt: skip
        self._recording, self._camera, self._start = (
            recording,
            provenance.camera,
            provenance.start.timestamp(),
        )
        # The same footage is the same run, so recording it twice adds nothing.
        run = "f" + checksum(repr(provenance).encode())[:7]
        self._envelopes = Envelopes(provenance.device, analyzer.model_id, run, started=0)
        self._in_force = in_force(analyzer, settings, smoothing)
        self._observer = Observer(settings, self._in_force, 0)
        self._end, self._coverage_due, self._uncommitted = 0.0, COVERAGE_SECONDS, 0

    def see(self, frame: Frame, faces: list[Face]) -> None:
        self._in_force["settings"]["fps"] = round(1 / frame.period_seconds, 2)
        while frame.seconds >= self._coverage_due:
            self._record(self._observer.coverage(self._moment(self._coverage_due)))
            self._coverage_due += COVERAGE_SECONDS
        self._record(self._observer.see(frame, faces, self._moment(frame.seconds)))
        self._end = frame.seconds + frame.period_seconds

    def close(self) -> None:
        if self._end:
            self._record(self._observer.close(self._moment(self._end)))
        self._recording.commit(self._start)
        if self._recording.repeats:
            log.warning("That camera and start were recorded there before, and those rows stay.")

    def _moment(self, seconds: float) -> Moment:
        return Moment(seconds, self._start + seconds)

    def _record(self, reports: list[Report]) -> None:
        for kind, fields, moment in reports:
            envelope = self._envelopes.next(self._camera, kind, *moment) | {"clock_synced": True}
            self._recording.add(
                kind, DURABLE[kind].model_validate(envelope | fields), moment.unix_time
            )
            self._uncommitted = (self._uncommitted + 1) % _COMMIT_MESSAGES
            if not self._uncommitted:
                self._recording.commit(moment.unix_time)
