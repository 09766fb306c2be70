"""Messages for a recorder, and what it wrote."""

import csv
import math
import time
from datetime import datetime, timezone
from itertools import pairwise

import numpy as np

from barnsight.messages.factory import DURABLE
from barnsight.observing.visits import VisitTracker
from barnsight.system.clock import utc_text
from barnsight_research.recording.writer import open_recording
from barnsight_research.summaries.summarize import write_summaries
from tests.support.faces import head_at
from tests.support.messages import frame_fields, visit_fields

NOON = 1_798_718_400  # on 2026-12-31, in UTC


def envelope(seq, at=NOON, uptime=0, **changes):
    return {
        "schema": 1, "device": "shed", "camera": "pen", "run": "abc", "seq": seq,
        "time": utc_text(at), "clock_synced": True, "uptime": uptime, "model": "sheep-1",
    } | changes  # fmt: skip


def faces(seq, *when, **changes):
    return envelope(seq, *when, **changes) | frame_fields(np.zeros((9, 9)), [head_at()])


def visit(seq, start, seconds, track=1, face=None, **changes):
    """Its parts, numbered from `seq`."""
    visits, head = VisitTracker(1), head_at(track, **face or {})
    parts = [p for now in range(seconds + 1) for p in visits.update([head], now)] + visits.close()
    return [
        envelope(seq + index, start + part.end, **changes) | visit_fields(part, start)
        for index, part in enumerate(parts)
    ]


def coverage(seq, end, analysed=60, zones=(), seconds=60, fps=5, **changes):
    settings = {
        "fps": fps,
        "publish_fps": None,
        "smoothing": True,
        "zones": dict.fromkeys(zones, ()),
    }
    fields = {
        "seconds": seconds, "seconds_analysed": analysed, "seconds_tracked": analysed,
        "seconds_with_face": 0, "frames": round(fps * analysed), "infrared": None,
        "sharpness": None, "version": "1", "backend": "cpu", "precision": "fp32",
    }  # fmt: skip
    return envelope(seq, end) | fields | {"settings": settings} | changes


def whole_run(name, start, seconds, visits=(), face=None, lag=0, zones=(), **changes):
    """A run's messages. `visits` has each one's start and length, in seconds after noon.

    A daemon begins to observe some `lag` after its start, and a clip at once.
    """
    ends = [*range(60, math.ceil(seconds), 60), seconds]
    lengths = [round(end - before, 1) for before, end in pairwise([0, *ends])]
    messages = [
        coverage(seq, NOON + start + end, length, zones, length)
        for seq, (end, length) in enumerate(zip(ends, lengths, strict=True), 1)
    ]
    for track, (begins, length) in enumerate(visits, 1):
        messages += visit(len(messages) - len(ends) + 1, NOON + begins, length, track, face)
    for message in messages:
        sent = datetime.fromisoformat(message["time"].replace("Z", "+00:00")).timestamp()
        message |= {"run": name, "uptime": round(sent - NOON - start + lag, 3)} | changes
    return messages


def record(folder, messages, now=None, stopping=True):
    with open_recording(folder) as recording:
        for message in messages:
            kind = "faces" if "faces" in message else "visits" if "part" in message else "coverage"
            recording.add(DURABLE[kind].model_validate(message), now or time.time())
        recording.commit(now or time.time(), stopping)
    return recording


def hours(folder, *columns, tz=timezone.utc):
    """Summarises a recording, and gives those cells of each row."""
    write_summaries(folder, folder / "out", None, tz)
    return [tuple(row[column] for column in columns) for row in rows(folder / "out", "hourly")]


def rows(folder, pattern):
    texts = (path.read_text("utf-8-sig") for path in sorted(folder.glob(f"{pattern}*.csv")))
    return [row for text in texts for row in csv.DictReader(text.splitlines())]
