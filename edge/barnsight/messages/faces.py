"""The `faces` message, and the line that `barnsight analyze` prints."""

from typing import Any

from pydantic import Field

from barnsight.messages.base import Count, Degrees, Durable, Fields, Message, Seconds, rounded
from barnsight.vision import face as vision_face
from barnsight.vision import head as vision_head
from barnsight.vision.ears import Reason


class Pose(Fields):
    yaw: Degrees
    pitch: Degrees
    roll: Degrees


class Ear(Fields):
    elevation: Degrees | None = None
    sweep: Degrees | None = None
    reason: Reason | None = Field(default=None, description="Why the ear has neither angle.")


class Ears(Fields):
    left: Ear = Ear()
    right: Ear = Ear()


class Face(Fields):
    track: Count | None
    score: float = Field(ge=0, le=1)
    box: tuple[float, float, float, float]
    pose: Pose
    ears: Ears = Ears()
    zones: list[str] = Field(default=[])
    landmarks: dict[str, tuple[float, float, float | None]]

    @classmethod
    def of(cls, face: vision_face.Face) -> "Face":
        return cls(
            track=face.track,
            score=round(face.score, 2),
            box=[round(pixels, 1) for pixels in face.box],
            pose={angle: round(degrees, 1) for angle, degrees in face.pose._asdict().items()},
            ears={
                side: {
                    "elevation": rounded(ear.elevation),
                    "sweep": rounded(ear.sweep),
                    "reason": ear.reason,
                }
                for side, ear in face.ears.items()
            },
            zones=face.zones,
            landmarks={  # rounding to whole numbers is several times quicker
                name: (round(10 * x) / 10, round(10 * y) / 10, sure and round(100 * sure) / 100)
                for name, (x, y, sure) in face.landmarks.items()
            },
        )


class Head(Fields):
    track: Count | None
    score: float = Field(ge=0, le=1)
    box: tuple[float, float, float, float]
    zones: list[str]

    @classmethod
    def of(cls, head: vision_head.Head) -> "Head":
        box = [round(pixels, 1) for pixels in head.box]
        return cls(track=head.track, score=round(head.score, 2), box=box, zones=head.zones)


def faces_and_heads(heads: list[vision_head.Head]) -> dict[str, Any]:
    """Return the two fields that list what a frame shows."""
    faces = [Face.of(face) for face in vision_head.faces_of(heads)]
    return {"faces": faces, "heads": [Head.of(head) for head in heads]}


class Frame(Fields):
    width: Count
    height: Count


class Faces(Durable):
    """The faces and heads in one analysed frame."""

    kind = "faces"
    frame: Frame
    faces: list[Face]
    heads: list[Head] = Field(default=[])

    def encode(self) -> str:
        # This is faster, but would fail on a path that is not Unicode. No path is in here.
        return self.model_dump_json(by_alias=True)


class FileFrame(Frame):
    index: Count | None = None
    seconds: Seconds | None = None


class Analyzed(Message):
    """The faces and heads in a photo, or in one frame of a clip."""

    source: str
    model: str
    frame: FileFrame
    faces: list[Face]
    heads: list[Head]
