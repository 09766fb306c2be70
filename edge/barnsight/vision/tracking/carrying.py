"""Carries known heads into the next frame by optical flow, and says which need measuring again."""

from barnsight.arrays import Array
from barnsight.vision.tracking.known_head import KnownHead
from barnsight.vision.tracking.motion import CoarseFlow

# How long a measurement lasts: of a head that keeps its look, and of one that shows no face.
_STEADY_SECONDS, _FACELESS_SECONDS = 1.0, 0.35
# A head without a face may be about to show one at this score, or have gone after such a change.
_NEAR_FACE_SCORE, _FACELESS_GREY_LEVELS = 0.3, 25
# Templates cost time, and seldom last a frame on a head that has just changed by more than this.
_RESTLESS_GREY_LEVELS = 3.2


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
                carried.append(known._replace(head=template.head, template=template, is_due=is_due))
            else:
                changed.append(known)
        moved = self._flow.moved([known.head for known in changed])
        for known, (head, grey_levels) in zip(changed, moved, strict=True):
            is_due = (
                head.has_face
                or head.face_score > _NEAR_FACE_SCORE
                or grey_levels > _FACELESS_GREY_LEVELS
                or seconds >= known.measured_at + _FACELESS_SECONDS
            )
            is_restless = grey_levels > _RESTLESS_GREY_LEVELS
            carried.append(
                known._replace(head=head, template=None, is_due=is_due, is_restless=is_restless)
            )
        return carried
