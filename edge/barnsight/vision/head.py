"""A head as users get it, with its face if it shows one."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from barnsight.vision.detection import Detection
from barnsight.vision.face import Face


@dataclass(frozen=True)
class Head:
    """A sheep's head that points any way, in the pixels of the upright, full-size image."""

    track: int | None
    score: float
    box: tuple[float, float, float, float]
    """x, y, width and height, around the ears and the nose."""
    place: tuple[float, float]
    """The point that zones and masks go by: the nose, or without a face the middle."""
    face: Face | None = None
    zones: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        found: Detection,
        inferred: Collection[str],
        track: int | None = None,
        *,
        frame_shape: tuple[int, ...],
    ) -> "Head":
        face = Face.of(found, inferred, track, frame_shape=frame_shape) if found.has_face else None
        return cls(track, found.score, found.corner_and_size, found.place, face)


def faces_of(heads: Iterable[Head]) -> list[Face]:
    return [head.face for head in heads if head.face]
