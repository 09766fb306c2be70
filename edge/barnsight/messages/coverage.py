"""The `coverage` message."""

from typing import Any

from pydantic import Field

from barnsight.messages.base import Count, Durable, Fields, Seconds, rounded
from barnsight.messages.device import Model
from barnsight.observing.events import PeriodEnded
from barnsight.settings.camera import ViewSettings

_IN_FORCE = {"fps", "publish_fps", "zones", "masks"}


class InForce(Fields):
    """The settings that shaped a period's results."""

    fps: float
    publish_fps: float | None
    smoothing: bool
    zones: dict[str, list[tuple[float, float]]] = Field(default={})
    masks: dict[str, list[tuple[float, float]]] = Field(default={})


class Coverage(Durable):
    """How much of a minute a camera was observed for, and under which conditions."""

    kind = "coverage"
    seconds: Seconds
    seconds_analysed: Seconds
    seconds_tracked: Seconds | None = None
    seconds_with_face: Seconds
    seconds_with_head: Seconds | None = None
    frames: Count
    infrared: bool | None
    sharpness: float | None
    version: str
    backend: str
    precision: str
    settings: InForce

    @classmethod
    def of(
        cls, event: PeriodEnded, runtime: Model, view: ViewSettings, **envelope: Any
    ) -> "Coverage":
        return cls(
            **envelope,
            seconds=round(event.seconds, 1),
            seconds_analysed=round(event.seconds_analysed, 1),
            seconds_tracked=round(event.seconds_tracked, 1),
            seconds_with_face=round(event.seconds_with_face, 1),
            seconds_with_head=round(event.seconds_with_head, 1),
            frames=event.frames,
            infrared=event.infrared,
            sharpness=rounded(event.sharpness, 3),
            version=runtime.version,
            backend=runtime.backend,
            precision=runtime.precision,
            settings=InForce(smoothing=runtime.smoothing, **view.model_dump(include=_IN_FORCE)),
        )
