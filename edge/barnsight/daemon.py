"""The daemon: take the newest frame of the camera that is most overdue, analyse it, publish."""

import logging
import signal
import time

from barnsight import __version__, host
from barnsight.analyzer import Analyzer
from barnsight.bell import Bell
from barnsight.cameras.camera import Camera
from barnsight.config import Settings
from barnsight.errors import BarnsightError
from barnsight.publish.messages import Envelopes, Message, encode, model_message
from barnsight.publish.mqtt import OFFLINE, ONLINE, Publisher
from barnsight.publish.outbox import Outbox, outbox_path
from barnsight.watch import Pace, Watch

log = logging.getLogger(__name__)

STATS_SECONDS = 10
COVERAGE_SECONDS = 60
_WATCHDOG_SECONDS = 1
_IDLE_SECONDS = 0.2
_CAMERA_STOP_SECONDS = 1.0


class Daemon:
    def __init__(self, settings: Settings) -> None:
        if settings.web:
            log.warning("The web settings have no effect: this version has no live view.")
        if settings.mqtt.exposed:
            log.warning("Others on the network can read what goes to the broker. Set mqtt.tls.")
        self._settings, self._state_dir = settings, settings.state_dir or host.default_state_dir()
        self._analyzer = Analyzer(settings.model, settings.backend, self._state_dir)
        self._envelopes = Envelopes(settings.device, self._analyzer.model_id)
        path = outbox_path(self._state_dir, settings.device)
        self._outbox = Outbox(path, round(settings.outbox_mb * 1e6))
        self._publisher = Publisher(settings.mqtt, settings.device, self._outbox)
        self._bell, self._stopping = Bell(), False
        self._watches = {
            name: Watch(
                Camera(name, camera.source, self._bell.ring),
                camera,
                self._analyzer.follower(settings.smoothing),
            )
            for name, camera in settings.cameras.items()
        }

    def run(self) -> None:
        """Until SIGTERM or SIGINT. The calling thread does all inference."""
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._stop)
        self._publisher.retain(
            "model", encode(model_message(self._analyzer, self._settings.smoothing))
        )
        self._publisher.start()
        for watch in self._watches.values():
            watch.camera.start()
        host.tell_systemd("READY=1")
        # The chores share the thread that analyses, so a hang there starves the watchdog.
        chores = [
            (Pace(1 / seconds, due=time.monotonic() + seconds), chore)
            for seconds, chore in (
                (_IDLE_SECONDS, self._publish_statuses),
                (_WATCHDOG_SECONDS, self._feed_watchdog),
                (STATS_SECONDS, self._publish_stats),
                (COVERAGE_SECONDS, self._publish_coverage),
            )
        ]
        try:
            while not self._stopping:
                self._serve_one()
                for pace, chore in chores:
                    if (now := time.monotonic()) >= pace.due:
                        pace.count(now)
                        chore()
        finally:
            self._close()

    def _stop(self, *_: object) -> None:
        self._stopping = True
        self._bell.ring()

    def _serve_one(self) -> None:
        now, wait_seconds = time.monotonic(), _IDLE_SECONDS
        for name, watch in sorted(self._watches.items(), key=lambda item: item[1].pace.due):
            if watch.pace.due > now:
                wait_seconds = min(wait_seconds, watch.pace.due - now)
            elif arrival := watch.camera.take():
                watch.pace.count(now)
                self._publisher.retain(f"{name}/status", ONLINE)
                if fields := watch.analyse(arrival):
                    self._send(name, "faces", fields, arrival.monotonic, arrival.unix_time)
                return
        self._bell.wait(wait_seconds)

    def _send(
        self, camera: str, kind: str, fields: Message, monotonic: float, unix_time: float
    ) -> None:
        envelope = self._envelopes.next(camera, kind, monotonic, unix_time)
        self._publisher.send(f"{camera}/{kind}", encode(envelope | fields))

    def _publish_statuses(self) -> None:
        for name, watch in self._watches.items():
            self._publisher.retain(f"{name}/status", OFFLINE if watch.camera.fault else ONLINE)

    def _feed_watchdog(self) -> None:
        if not (self._publisher.working and all(w.camera.working for w in self._watches.values())):
            raise BarnsightError("The disk hangs, or a part of the daemon failed as shown above.")
        host.tell_systemd("WATCHDOG=1")

    def _publish_stats(self) -> None:
        now, free_bytes = time.monotonic(), host.free_bytes(self._state_dir)
        outbox = self._outbox.state
        stats = self._envelopes.stamp(now, time.time()) | {
            "cameras": {name: watch.take_stats(now) for name, watch in self._watches.items()},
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
        for name, watch in self._watches.items():
            fields = watch.coverage.take(now) | {
                "version": __version__,
                "backend": backend.name,
                "precision": backend.precision,
                "settings": {
                    "fps": watch.settings.fps,
                    "publish_fps": watch.settings.publish_fps,
                    "smoothing": self._settings.smoothing,
                },
            }
            self._send(name, "coverage", fields, now, time.time())

    def _close(self) -> None:
        host.tell_systemd("STOPPING=1")
        self._publish_coverage()
        for name, watch in self._watches.items():
            watch.camera.stop()
            self._publisher.retain(f"{name}/status", OFFLINE)
        deadline = time.monotonic() + _CAMERA_STOP_SECONDS
        self._publisher.close()
        for watch in self._watches.values():
            watch.camera.join(deadline)
        log.info("Stopped.")
