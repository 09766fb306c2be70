"""The daemon: cameras feed the workers, the workers publish, and the main thread does chores."""

import logging
import signal
import time

from barnsight import __version__, host
from barnsight.analyzer import Analyzer
from barnsight.bell import Bell
from barnsight.cameras.camera import Arrival
from barnsight.config import Settings
from barnsight.errors import BarnsightError
from barnsight.pace import Pace
from barnsight.publish.messages import Envelopes, Message, encode, model_message
from barnsight.publish.mqtt import OFFLINE, ONLINE, Publisher
from barnsight.publish.outbox import Outbox, outbox_path
from barnsight.vision.face import Face
from barnsight.watch import Watch
from barnsight.workers import Workers

log = logging.getLogger(__name__)

STATS_SECONDS = 10
COVERAGE_SECONDS = 60
_WATCHDOG_SECONDS = 1
_STATUS_SECONDS = 0.5
_THREAD_STOP_SECONDS = 2.0


class Daemon:
    def __init__(self, settings: Settings) -> None:
        if settings.web:
            log.warning("The web settings have no effect: this version has no live view.")
        if settings.mqtt.exposed:
            log.warning("Others on the network can read what goes to the broker. Set mqtt.tls.")
        self._settings, self._state_dir = settings, settings.state_dir or host.default_state_dir()
        self._analyzer = Analyzer(
            settings.model, settings.backend, self._state_dir, settings.precision
        )
        self._envelopes = Envelopes(settings.device, self._analyzer.model_id)
        path = outbox_path(self._state_dir, settings.device)
        self._outbox = Outbox(path, round(settings.outbox_mb * 1e6))
        self._publisher = Publisher(settings.mqtt, settings.device, self._outbox)
        self._bell, self._stopping = Bell(), False
        self._workers = Workers(self._analyzer, self._publish_faces)
        self._watches = [
            Watch(
                name, camera, self._analyzer.follower(settings.smoothing), self._workers.add,
                settings.hardware_decoding,
            )
            for name, camera in settings.cameras.items()
        ]  # fmt: skip

    def run(self) -> None:
        """Until SIGTERM or SIGINT."""
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._stop)
        self._publisher.retain(
            "model", encode(model_message(self._analyzer, self._settings.smoothing))
        )
        self._publisher.start()
        self._workers.start()
        for watch in self._watches:
            watch.camera.start()
        host.tell_systemd("READY=1")
        chores = [
            (Pace(1 / seconds, due=time.monotonic() + seconds), chore)
            for seconds, chore in (
                (_STATUS_SECONDS, self._publish_statuses),
                (_WATCHDOG_SECONDS, self._feed_watchdog),
                (STATS_SECONDS, self._publish_stats),
                (COVERAGE_SECONDS, self._publish_coverage),
            )
        ]
        try:
            while not self._stopping:
                self._bell.wait(min(pace.due for pace, _ in chores) - time.monotonic())
                for pace, chore in chores:
                    if (now := time.monotonic()) >= pace.due:
                        pace.count(now)
                        chore()
        finally:
            self._close()

    def _stop(self, *_: object) -> None:
        self._stopping = True
        self._bell.ring()

    def _publish_faces(self, watch: Watch, arrival: Arrival, faces: list[Face]) -> None:
        # The chore would be too late for its status to go out ahead of its first faces.
        if not watch.camera.fault:
            self._publisher.retain(f"{watch.name}/status", ONLINE)
        if fields := watch.note(arrival, faces):
            self._send(watch.name, "faces", fields, arrival.monotonic, arrival.unix_time)

    def _send(
        self, camera: str, kind: str, fields: Message, monotonic: float, unix_time: float
    ) -> None:
        envelope = self._envelopes.next(camera, kind, monotonic, unix_time)
        self._publisher.send(f"{camera}/{kind}", encode(envelope | fields))

    def _publish_statuses(self) -> None:
        for watch in self._watches:
            self._publisher.retain(
                f"{watch.name}/status", OFFLINE if watch.camera.fault else ONLINE
            )

    def _feed_watchdog(self) -> None:
        if self._workers.failure:
            raise self._workers.failure
        if not (self._publisher.working and all(watch.camera.working for watch in self._watches)):
            raise BarnsightError("The disk hangs, or a part of the daemon failed as shown above.")
        if self._workers.have_progressed():
            host.tell_systemd("WATCHDOG=1")

    def _publish_stats(self) -> None:
        now, free_bytes = time.monotonic(), host.free_bytes(self._state_dir)
        outbox = self._outbox.state
        stats = self._envelopes.stamp(now, time.time()) | {
            "cameras": {watch.name: watch.take_stats(now) for watch in self._watches},
            "backlog": outbox.backlog,
            "dropped_messages": outbox.dropped,
            "outbox_mb": round(outbox.disk_bytes / 1e6, 1),
            "outbox_fault": outbox.fault,
            "refused_topics": self._publisher.refused_topics,
            "temperature_celsius": host.temperature_celsius(),
            "disk_free_mb": None if free_bytes is None else round(free_bytes / 1e6),
        }
        self._publisher.announce("stats", encode(stats))

    def _publish_coverage(self) -> None:
        now, backend = time.monotonic(), self._analyzer.backend
        for watch in self._watches:
            fields = watch.take_coverage() | {
                "version": __version__,
                "backend": backend.name,
                "precision": backend.precision,
                "settings": {
                    "fps": watch.settings.fps,
                    "publish_fps": watch.settings.publish_fps,
                    "smoothing": self._settings.smoothing,
                },
            }
            self._send(watch.name, "coverage", fields, now, time.time())

    def _close(self) -> None:
        host.tell_systemd("STOPPING=1")
        for watch in self._watches:
            watch.camera.stop()
        self._workers.stop(time.monotonic() + _THREAD_STOP_SECONDS)
        self._publish_coverage()
        for watch in self._watches:
            self._publisher.retain(f"{watch.name}/status", OFFLINE)
        deadline = time.monotonic() + _THREAD_STOP_SECONDS
        self._publisher.close()
        for watch in self._watches:
            watch.camera.join(deadline)
        log.info("Stopped.")
