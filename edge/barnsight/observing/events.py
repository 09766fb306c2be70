"""What an `Observer` reports. Each event becomes one durable message."""

from dataclasses import dataclass

from barnsight.observing.visits import VisitPart
from barnsight.system.clock import Moment
from barnsight.vision.head import Head


@dataclass(frozen=True)
class FacesSeen:
    """A frame with faces, or the first one without."""

    moment: Moment
    shape: tuple[int, ...]
    heads: list[Head]


@dataclass(frozen=True)
class VisitPartEnded:
    """Up to a minute of a visit. Only its last part names a crop."""

    moment: Moment
    part: VisitPart
    crop: str | None = None


@dataclass(frozen=True)
class PeriodEnded:
    """How much of a period, usually a minute, a camera was observed for."""

    moment: Moment
    seconds: float
    seconds_analysed: float
    seconds_tracked: float
    seconds_with_face: float
    seconds_with_head: float
    frames: int
    infrared: bool | None
    sharpness: float | None


Event = FacesSeen | VisitPartEnded | PeriodEnded
