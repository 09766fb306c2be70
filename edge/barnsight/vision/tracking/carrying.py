"""Carries known heads into the next frame by optical flow, and says which need measuring again."""

from dataclasses import dataclass

from barnsight.arrays import Array
from barnsight.vision.detection import Detection
from barnsight.vision.tracking.flow import FlowTemplate
from barnsight.vision.tracking.motion import CoarseFlow

# How long a measurement lasts: of a head that keeps its look, and of one that shows no face.
_STEADY_SECONDS, _FACELESS_SECONDS = 1.0, 0.35
# A head without a face that changes by more than this may have gone.
_FACELESS_GREY_LEVELS = 25
# Templates cost time, and seldom last a frame on a head that has just changed by more than this.
_RESTLESS_GREY_LEVELS = 4.5


@dataclass(frozen=True)
class KnownHead:
    """A head in the latest frame, which was measured then or earlier."""

    head: Detection
    measured_at: float
    template: FlowTemplate | None = None
    """Only while the head looks as it did when it was measured."""
    is_due: bool = False
    is_restless: bool = False


class HeadCarrier:
    """Takes each frame of one camera, in order."""

    def __init__(self) -> None:
        self._flow = CoarseFlow()

    def carried(self, heads: list[KnownHead], grey: Array, seconds: float) -> list[KnownHead]:
        """Return the last frame's heads in this one: exactly if they are steady, else roughly."""
        self._flow.advance(grey)
        carried, changed = [], []
        for known in heads:
            if template := known.template and known.template.tracked(grey):
                is_due = seconds >= known.measured_at + _STEADY_SECONDS
                carried.append(KnownHead(template.head, known.measured_at, template, is_due))
            else:
                changed.append(known)
        moved = self._flow.moved([known.head for known in changed])
        for known, (head, grey_levels) in zip(changed, moved, strict=True):
            is_old = seconds >= known.measured_at + _FACELESS_SECONDS
            is_due = head.has_face or is_old or grey_levels > _FACELESS_GREY_LEVELS
            is_restless = grey_levels > _RESTLESS_GREY_LEVELS
            carried.append(KnownHead(head, known.measured_at, None, is_due, is_restless))
        return carried
