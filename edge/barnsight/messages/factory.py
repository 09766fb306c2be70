"""Turns events into durable messages, each with its run, its time and its `seq`."""

import secrets
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from barnsight.messages.base import SCHEMA, Durable
from barnsight.messages.coverage import Coverage
from barnsight.messages.device import Model
from barnsight.messages.faces import Faces, Frame, faces_and_heads
from barnsight.messages.visits import Visits
from barnsight.observing.events import Event, FacesSeen, PeriodEnded, VisitPartEnded
from barnsight.settings.camera import ViewSettings
from barnsight.system.clock import Moment, clock_synced, utc_text

DURABLE: dict[str, type[Durable]] = {kind.kind: kind for kind in (Faces, Visits, Coverage)}


@dataclass
class MessageFactory:
    """Makes the messages of one run: of a daemon from its start to its stop, or of one clip."""

    device: str
    runtime: Model
    # It starts with a letter, or a spreadsheet might take it for a number. An f marks footage.
    run: str = field(default_factory=lambda: secrets.choice("abcde") + secrets.token_hex(4)[1:])
    started: float = field(default_factory=time.monotonic)
    clock_synced: Callable[[], bool | None] = clock_synced
    _counts: Counter[tuple[str, type[Event]]] = field(default_factory=Counter)

    def stamp(self, moment: Moment) -> dict[str, Any]:
        """Return the fields of `Stamped`."""
        return {
            "schema": SCHEMA,
            "device": self.device,
            "run": self.run,
            "time": utc_text(moment.unix_time),
            "clock_synced": self.clock_synced(),
            "uptime": round(moment.monotonic - self.started, 3),
            "model": self.runtime.model,
        }

    def message(self, camera: str, view: ViewSettings, event: Event) -> Durable:
        """Return the event as the next message of its topic."""
        self._counts[topic := (camera, type(event))] += 1
        envelope = self.stamp(event.moment) | {"camera": camera, "seq": self._counts[topic]}
        match event:
            case FacesSeen():
                frame = Frame(width=event.shape[1], height=event.shape[0])
                return Faces(**envelope, frame=frame, **faces_and_heads(event.heads))
            case VisitPartEnded():
                return Visits.of(event, **envelope)
            case PeriodEnded():
                return Coverage.of(event, self.runtime, view, **envelope)
