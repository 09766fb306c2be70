"""A part of a visit as its message gives it."""

from barnsight.observing.visits import ANGLES, Average, Part
from barnsight.publish.clock import utc_text
from barnsight.publish.messages import Message, rounded


def visit_fields(part: Part, clock_offset: float) -> Message:
    """`clock_offset` turns the part's monotonic seconds into Unix time."""
    facing = part.measures["facing"]
    rate = 60 * part.ear_changes / part.ear_seconds if part.ear_seconds else None
    return {
        "track": part.track,
        "part": part.number,
        "final": part.end_reason is not None,
        "end_reason": part.end_reason,
        "start": utc_text(part.start + clock_offset),
        "end": utc_text(part.end + clock_offset),
        "seconds": round(part.end - part.start, 2),
        "zones": {name: round(seconds, 2) for name, seconds in part.zones.items() if seconds},
        "facing": {"share": rounded(facing.mean, 3), "seconds": round(facing.seconds, 2)},
        **{name: _average_fields(part.measures[name]) for name in ANGLES},
        "ear_changes": {
            "count": part.ear_changes,
            "per_minute": rounded(rate),
            "seconds": round(part.ear_seconds, 2),
        },
    }


def _average_fields(average: Average) -> Message:
    seconds = round(average.seconds, 2)
    return {"mean": rounded(average.mean), "sd": rounded(average.sd), "seconds": seconds}
