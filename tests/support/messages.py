"""Events as a subscriber gets them."""

import json

from barnsight.messages.base import Durable
from barnsight.messages.device import Model
from barnsight.messages.factory import MessageFactory
from barnsight.observing.events import FacesSeen, VisitPartEnded
from barnsight.settings.camera import ViewSettings
from barnsight.system.clock import Moment

RUNNING = Model(
    schema=1, version="1", model="sheep-1", backend="cpu", precision="fp32", smoothing=True,
    landmarks=[], inferred=[],
)  # fmt: skip


def message_of(event):
    return MessageFactory("shed", RUNNING, started=0).message("pen", ViewSettings(), event)


def fields_of(event):
    """The payload of an event's message, without the fields that all durable messages have."""
    payload = json.loads(message_of(event).encode())
    return {k: v for k, v in payload.items() if k not in {"schema", *Durable.model_fields}}


def frame_fields(image, heads):
    return fields_of(FacesSeen(Moment(0, 0), image.shape, heads))


def visit_fields(part, clock_offset):
    return fields_of(VisitPartEnded(Moment(0, clock_offset), part))
