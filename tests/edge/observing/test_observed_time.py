"""What coverage and visits claim, through freezes, pauses and slow analysis."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from barnsight.observing.observer import Observer
from barnsight.settings.camera import ViewSettings
from barnsight.system.clock import Moment
from barnsight.vision.picture import PlainPicture
from tests.support.faces import head_at
from tests.support.messages import fields_of, message_of

SCENES = [
    PlainPicture(image)
    for image in np.random.default_rng(0).integers(256, size=(3, 40, 48, 3), dtype=np.uint8)
]


def at(seconds):
    return Moment(seconds, seconds)


def between(start, end, fps=5):
    return [start + index / fps for index in range(round((end - start) * fps))]


def observe(times, end, fps=5, is_stuck=lambda _: False):
    """Play one face at those times. Return the messages' fields by kind."""
    observer, events, minute = Observer(ViewSettings(fps=fps), 0), [], 60
    for index, now in enumerate(times):
        while now >= minute:
            events += observer.end_period(at(minute))
            minute += 60
        events += observer.update(SCENES[2 if is_stuck(now) else index % 2], [head_at()], at(now))
    events += observer.close(at(end))
    return {
        kind: [fields_of(event) for event in events if message_of(event).kind == kind]
        for kind in ("faces", "visits", "coverage")
    }


def column(messages, *names):
    return [tuple(message[name] for name in names) for message in messages]


def total(messages, name):
    return round(sum(message[name] for message in messages), 2)


def test_frozen_time_is_not_observed_from_its_first_second():
    seen = observe(between(0, 200), 200, is_stuck=lambda now: 50 <= now < 170)
    assert column(seen["coverage"], "seconds", "seconds_analysed", "seconds_tracked") == [
        (60, 50, 50), (60, 0, 0), (60, 10, 10), (20, 20, 20),
    ]  # fmt: skip
    assert column(seen["visits"], "seconds", "end_reason") == [
        (49.8, "camera_lost"), (29.8, "stopped"),
    ]  # fmt: skip
    in_view = [bool(message["faces"]) for message in seen["faces"]]
    runs = [(there, len(list(run))) for there, run in itertools.groupby(in_view)]
    assert runs == [(True, pytest.approx(550, abs=1)), (False, 1), (True, 150)]


@pytest.mark.parametrize("fps", [5, 0.05])
def test_a_picture_that_was_always_frozen_gives_nothing(fps):
    seen = observe(between(0, 120, fps), 120, fps, is_stuck=lambda _: True)
    assert column(seen["coverage"], "seconds_analysed", "frames") == [(0, 0), (0, 0)]
    assert seen["visits"] == []


@pytest.mark.parametrize("still", [(10, 69), (45, 100)])
def test_a_picture_that_is_still_for_under_a_minute_counts_like_any_other(still):
    times = between(0, 100)
    seen = observe(times, 100, is_stuck=lambda now: still[0] <= now < still[1])
    assert column(seen["coverage"], "seconds_analysed", "frames") == [(60, 300), (40, 200)]
    assert seen["visits"] == observe(times, 100)["visits"] and len(seen["faces"]) == 500


def test_a_visit_is_reported_without_waiting_for_a_still_picture_to_move():
    observer, left = Observer(ViewSettings(), 0), {}
    for now in between(0, 10):
        heads = [head_at(1), head_at(2)] if now < 5 else [head_at(2)]
        for event in observer.update(SCENES[now < 5], heads, at(now)):
            if message_of(event).kind == "visits":
                left[fields_of(event)["track"]] = now
    assert left == {1: 6.4}


def test_a_camera_that_falls_silent_ends_its_visits_and_its_minute():
    observer = Observer(ViewSettings(fps=1), 0)
    for now in range(4):
        observer.update(SCENES[0], [head_at()], at(now))
    assert observer.end_period(at(10)) + observer.check(at(11)) == []
    minute, visit = (fields_of(event) for event in observer.check(at(12.5)))
    assert (minute["seconds_analysed"], visit["seconds"]) == (4.5, 3)
    assert visit["end_reason"] == "camera_lost" and len(observer.close(at(13))) == 1


def test_a_long_pause_makes_two_visits_and_is_no_time_spent_still():
    seen = observe(between(0, 3, 10) + between(303, 306, 10), 306, 10, is_stuck=lambda _: True)
    assert column(seen["visits"], "part", "seconds") == [(1, 2.9), (1, 2.9)]
    assert total(seen["coverage"], "seconds_analysed") == 7.4


def test_a_short_pause_lies_between_two_parts_of_one_visit():
    seen = observe(between(0, 3) + between(8, 11), 11)
    assert column(seen["visits"], "part", "seconds", "final") == [(1, 2.8, False), (2, 2.8, True)]
    assert total(seen["coverage"], "seconds_analysed") == 7.3


def test_a_camera_that_sends_in_bursts_still_makes_long_parts():
    times = [start + step for start in range(0, 40, 2) for step in (0, 0.2)]
    assert column(observe(times, 40)["visits"], "part", "seconds") == [(1, 36.2)]


@pytest.mark.parametrize(
    ("fps", "gap", "analysed", "tracked"),
    [(5, 0.2, 60, 60), (5, 3, 30, 30), (5, 10, 9, 0), (0.2, 5, 60, 60), (0.05, 20, 60, 0)],
    ids=["in time", "behind", "overloaded", "low fps", "time-lapse"],
)
def test_time_is_tracked_only_where_visits_can_be_counted(fps, gap, analysed, tracked):
    seen = observe(between(0, 120, 1 / gap), 120, fps)
    minutes = column(seen["coverage"], "seconds_analysed", "seconds_tracked")
    assert minutes == [(analysed, tracked)] * 2 and bool(seen["visits"]) == bool(tracked)


def test_bursts_too_short_for_a_visit_are_not_tracked():
    seen = observe([start + step for start in (0, 20, 40) for step in (0, 0.2, 0.4)], 60)
    assert total(seen["coverage"], "seconds_tracked") == 0 and seen["visits"] == []


@given(
    st.lists(st.tuples(st.sampled_from([0.04, 0.2, 1, 4, 9, 70]), st.integers(1, 30)), min_size=1)
)
def test_no_figure_claims_an_outage_at_any_mix_of_rates(stretches):
    gaps = [gap for gap, frames in stretches for _ in range(frames)]
    times = [0, *itertools.accumulate(gaps)]
    seen = observe(times, times[-1])
    slack = 0.05 * len(seen["coverage"]) + 0.01
    analysed = total(seen["coverage"], "seconds_analysed")
    assert analysed == pytest.approx(sum(min(gap, 1.5) for gap in gaps), abs=slack)
    assert all(m["seconds_tracked"] <= m["seconds_analysed"] for m in seen["coverage"])
    assert total(seen["visits"], "seconds") <= sum(gap for gap in gaps if gap <= 6) + slack
