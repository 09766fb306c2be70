"""Messages for a recorder, and what it wrote."""

import csv
import time

import numpy as np

from barnsight.observing.coverage import Coverage
from barnsight.observing.visit_fields import visit_fields
from barnsight.observing.visits import Visits
from barnsight.publish.clock import utc_text
from barnsight.publish.messages import frame_fields
from barnsight.publish.schema import DURABLE
from barnsight.recording.recording import open_recording
from tests.support.faces import face_at

NOON = 1_798_718_400  # on 2026-12-31, in UTC


def envelope(seq, at=NOON, uptime=0, **changes):
    return {
        "schema": 1, "device": "shed", "camera": "pen", "run": "abc", "seq": seq,
        "time": utc_text(at), "clock_synced": True, "uptime": uptime, "model": "sheep-1",
    } | changes  # fmt: skip


def faces(seq, *when, **changes):
    return envelope(seq, *when, **changes) | frame_fields(np.zeros((9, 9)), [face_at()])


def visit(seq, start, seconds, track=1, face=None, **changes):
    """Its parts, numbered from `seq`."""
    visits, face = Visits(1), face_at(track, **face or {})
    parts = [p for now in range(seconds + 1) for p in visits.update([face], now)] + visits.close()
    return [
        envelope(seq + index, start + part.end, **changes)
        | visit_fields(part, start)
        | {"crop": None}
        for index, part in enumerate(parts)
    ]


def coverage(seq, end, analysed=60, zones=(), **changes):
    settings = {"fps": 5, "publish_fps": None, "smoothing": True, "zones": dict.fromkeys(zones, ())}
    fields = Coverage(5, 0).take(60) | {"seconds_analysed": analysed, "settings": settings}
    in_force = {"version": "1", "backend": "cpu", "precision": "fp32"}
    return envelope(seq, end, **changes) | fields | in_force


def record(folder, messages, now=None, stopping=True):
    with open_recording(folder) as recording:
        for message in messages:
            kind = "faces" if "faces" in message else "visits" if "part" in message else "coverage"
            recording.add(kind, DURABLE[kind].model_validate(message), now or time.time())
        recording.commit(now or time.time(), stopping)
    return recording


def rows(folder, pattern):
    texts = (path.read_text("utf-8-sig") for path in sorted(folder.glob(f"{pattern}*.csv")))
    return [row for text in texts for row in csv.DictReader(text.splitlines())]
