"""The daemon's state as people and monitors read it: in messages, and in the live view."""

import time
from collections.abc import Iterator
from pathlib import Path

from barnsight.daemon.runner import CameraRunner, Shared
from barnsight.messages.base import SCHEMA
from barnsight.messages.device import Health, Stats, Summary
from barnsight.mqtt.outbox.problems import OutboxProblems
from barnsight.mqtt.outbox.queue import Outbox
from barnsight.system import host
from barnsight.system.clock import Moment, utc_text
from barnsight.vision.pipeline import MAX_HEADS
from barnsight.web.snapshots import Snapshots
from barnsight.web.state import CameraState, DeviceState

_BACKLOG_STEP = 100
_CANNOT_KEEP_UP = "cannot keep up. Use a smaller stream, a lower fps, or fewer cameras."


class Status:
    """Reads the daemon's parts, and puts their figures and problems together."""

    def __init__(
        self, shared: Shared, outbox: Outbox, runners: list[CameraRunner], state_dir: Path
    ) -> None:
        self._shared, self._outbox, self._runners, self._state_dir = (
            shared,
            outbox,
            runners,
            state_dir,
        )
        self._publisher, self._history = shared.publisher, shared.history
        self._outbox_problems = OutboxProblems()
        self.progressed = time.monotonic()

    def take_stats(self) -> Stats:
        """Return the `stats` message, whose rates are those since the last call."""
        now, outbox, free_bytes = Moment.now(), self._outbox.state, host.free_bytes(self._state_dir)
        self._outbox_problems.sample(outbox, self._publisher.fault is None, now.monotonic)
        return Stats(
            **self._shared.messages.stamp(now),
            cameras={r.name: r.counters.take_stats(r.fault, now.monotonic) for r in self._runners},
            backlog=outbox.backlog,
            dropped_messages=outbox.dropped,
            outbox_mb=round(outbox.disk_bytes / 1e6, 1),
            outbox_fault=outbox.fault,
            refused_topics=self._publisher.refused_topics,
            temperature_celsius=host.temperature_celsius(),
            disk_free_mb=None if free_bytes is None else round(free_bytes / 1e6),
        )

    def take_summary(self, runner: CameraRunner) -> Summary:
        """Return a camera's `summary` message, with the most faces in view since the last call."""
        tally = self._history.today.tally(runner.name, time.time())
        return Summary(
            schema=SCHEMA,
            faces_in_view=runner.counters.take_peak_faces(),
            visits_today=tally.visits,
            last_seen=tally.last_seen and utc_text(tally.last_seen // 60 * 60),
        )

    def health(self) -> Health:
        celsius, free_bytes = host.temperature_celsius(), host.free_bytes(self._state_dir)
        return Health(
            schema=SCHEMA,
            # Whoever gets this has a broker, whatever was so when it was written.
            problems=self._own_problems(),
            backlog=self._outbox.state.backlog // _BACKLOG_STEP * _BACKLOG_STEP,
            temperature_celsius=celsius and round(celsius),
            disk_free_gb=free_bytes and round(free_bytes / 1e9, 1),
        )

    def problems(self) -> list[str]:
        """List the problems of `health`, and a missing broker too."""
        fault = self._publisher.fault
        return self._own_problems() + ([f"The broker {fault}."] if fault else [])

    def state(self, with_advice: bool) -> DeviceState:
        """Return what the web server shows. Advice costs analysis time, so only people get it."""
        outbox = self._outbox.state
        return DeviceState(
            device=self._shared.settings.device,
            runtime=self._shared.messages.runtime,
            hardware=self._shared.analyzer.backend.hardware,
            broker_connected=self._publisher.fault is None,
            backlog=outbox.backlog,
            dropped_messages=outbox.dropped,
            outbox_bytes=outbox.disk_bytes,
            outbox_working=outbox.fault is None,
            disk_free_bytes=host.free_bytes(self._state_dir),
            temperature_celsius=host.temperature_celsius(),
            problems=self.problems(),
            cameras=[self._camera_state(runner, with_advice) for runner in self._runners],
            visits=self._history.recent_visits.copy(),
        )

    def snapshots(self, camera: str) -> Snapshots | None:
        return next((runner.snapshots for runner in self._runners if runner.name == camera), None)

    def _own_problems(self) -> list[str]:
        found = [problem for runner in self._runners for problem in _camera_problems(runner)]
        if gpu_problem := self._shared.analyzer.backend.problem:
            found.append(gpu_problem)
        found += self._publisher.problems()
        return found + self._outbox_problems.sentences(self._outbox.state, time.monotonic())

    def _camera_state(self, runner: CameraRunner, with_advice: bool) -> CameraState:
        fault, counters, stats = runner.fault, runner.counters, runner.counters.last_stats
        advice = runner.advisor.advice(time.monotonic()) if with_advice and not fault else []
        if advice and counters.overload.is_overloaded:
            advice.append(f"This device {_CANNOT_KEEP_UP}")
        return CameraState(
            name=runner.name,
            fault=fault,
            faces_in_view=counters.faces_in_view,
            visits_today=self._history.today.tally(runner.name, time.time()).visits,
            visits=self._history.visit_counts[runner.name],
            frames_received=runner.camera.received,
            frames_analysed=counters.analysed,
            analysed_fps=stats and stats.analysed_fps,
            delay_ms=stats and stats.delay_ms,
            advice=advice,
        )


def _camera_problems(runner: CameraRunner) -> Iterator[str]:
    camera = f"Camera {runner.name}"
    if fault := runner.fault:
        yield f"{camera} is offline: {fault}."
        return
    if runner.counters.overload.is_overloaded:
        yield f"{camera} is analysed too seldom: the device is overloaded and {_CANNOT_KEEP_UP}"
    if runner.counters.was_crowded:
        yield (
            f"{camera} has reached the limit of {MAX_HEADS} heads in a frame, "
            "and any more are left out. Point it at fewer animals."
        )
