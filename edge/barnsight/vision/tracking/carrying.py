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
# Templates cost time, so a head whose last one did not last a frame goes without for this many.
_RESTLESS_FRAMES = 4


@dataclass(frozen=True)
class KnownHead:
    """A head in the latest frame, which was measured then or earlier."""

    head: Detection
    measured_at: float
    template: FlowTemplate | None = None
    """Only while the head looks as it did when it was measured."""
    restless_frames: int = 0
    is_due: bool = False

    @classmethod
    def measured(
        cls, grey: Array, head: Detection, seconds: float, before: "KnownHead | None"
    ) -> "KnownHead":
        if before and before.restless_frames:
            return cls(head, seconds, None, before.restless_frames)
        return cls(head, seconds, FlowTemplate.of(grey, head))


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
                carried.append(KnownHead(template.head, known.measured_at, template, 0, is_due))
            else:
                changed.append(known)
        moved = self._flow.moved([known.head for known in changed])
        for known, (head, grey_levels) in zip(changed, moved, strict=True):
            is_old = seconds >= known.measured_at + _FACELESS_SECONDS
            is_due = head.has_face or is_old or grey_levels > _FACELESS_GREY_LEVELS
            never_matched = known.template and not known.template.frames
            restless = _RESTLESS_FRAMES if never_matched else max(0, known.restless_frames - 1)
            carried.append(KnownHead(head, known.measured_at, None, restless, is_due))
        return carried
