"""Scripted timelines, through the real tracker where it matters."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from barnsight import Head, Pose
from barnsight.observing.visits import VisitTracker
from barnsight.vision.detection import Detection
from barnsight.vision.tracking.tracker import Tracker
from tests.support.faces import head_at
from tests.support.messages import visit_fields

SHAPE = np.random.default_rng(0).uniform(-40, 40, (25, 2))


def play(scene, seconds, fps=5):
    """`scene` gives the heads at each time. Gives the messages' fields."""
    visits, parts = VisitTracker(fps), []
    for now in np.arange(round(seconds * fps) + 1) / fps:
        parts += visits.update(scene(round(float(now), 6)), now)
    return [visit_fields(part, 0) for part in parts + visits.close()]


def tracked(places):
    tracker, lineages = Tracker(itertools.count(1)), itertools.count()

    def scene(now):
        heads = [Detection(1, Pose(0, 0, 0), SHAPE + place, np.ones(25)) for place in places(now)]
        return [
            Head.of(head, (), track, frame_shape=(1080, 1920))
            for track, head in tracker.update({next(lineages): head for head in heads}, now)
        ]

    return scene


def outline(messages):
    return [(m["track"], m["start"][14:21], m["seconds"], m["end_reason"]) for m in messages]


def during(*spans):
    return tracked(lambda now: [(100, 100)] if any(a <= now <= b for a, b in spans) else [])


def test_a_visit_runs_from_the_first_sighting_to_the_last():
    assert outline(play(during((2, 7)), 12)) == [(1, "00:02.0", 5, "left")]


@pytest.mark.parametrize("spans", [[(2, 2)], [(2, 2.8)], [(t, t) for t in (1, 2, 3, 4)]])
def test_flickers_make_no_visit(spans):
    assert play(during(*spans), 8) == []


def test_a_brief_occlusion_is_one_visit_and_counts_as_unseen():
    (visit,) = play(during((2, 5), (6.2, 9)), 12)
    assert (visit["seconds"], visit["pitch"]["seconds"]) == (7, 6)
    assert visit["head_seconds"] == visit["face_seconds"] == 6


def test_a_face_found_in_every_other_frame_is_a_visit():
    (visit,) = play(lambda now: [head_at()] * (round(5 * now) % 2 == 0), 10)
    assert (visit["seconds"], visit["pitch"]["seconds"]) == (10, 5)


def test_a_long_occlusion_makes_two():
    expected = [(1, "00:02.0", 3, "left"), (2, "00:08.0", 4, "stopped")]
    assert outline(play(during((2, 5), (8, 12)), 12)) == expected


def test_faces_that_cross_keep_their_visits():
    crossing = tracked(lambda now: [(100 * now, 100), (1000 - 100 * now, 130)] * (now <= 10))
    assert outline(play(crossing, 13)) == [(1, "00:00.0", 10, "left"), (2, "00:00.0", 10, "left")]


def test_two_that_may_have_swapped_end_and_begin_anew():
    def places(now):
        return [(100, 100), (160, 100)] if now <= 3 else [(130, 70), (130, 130)]

    found = outline(play(tracked(places), 6))
    assert [visit[2:] for visit in found] == [(3, "left")] * 2 + [(2.8, "stopped")] * 2


def test_a_long_visit_comes_in_parts_that_join_up():
    parts = play(lambda now: [head_at()] * (now <= 150), 160)
    assert [(p["part"], p["final"], p["seconds"], p["end_reason"]) for p in parts] == [
        (1, False, 60, None), (2, False, 60, None), (3, True, 30, "left"),
    ]  # fmt: skip
    assert [part["start"] for part in parts[1:]] == [part["end"] for part in parts[:-1]]


def test_a_slow_camera_makes_one_visit():
    assert outline(play(during((0, 12)), 20, fps=0.5)) == [(1, "00:00.0", 12, "left")]


def test_each_statistic_rests_on_the_time_in_which_it_was_measured():
    def scene(now):
        if now <= 6:
            return [head_at(pose=(10, -10, 0), ears=(30, 10), zones=("trough",))]
        return [head_at(pose=(70, 20, 0), ears=(None, 15 if now <= 8 else None))]

    (visit,) = play(scene, 10)
    assert visit["facing"] == {"share": 0.6, "seconds": 10} and visit["zones"] == {"trough": 6}
    assert visit["pitch"] == {"mean": 2, "sd": 14.7, "seconds": 10}
    assert visit["left_ear_elevation"] == {"mean": 30, "sd": 0, "seconds": 6}
    assert visit["right_ear_elevation"]["seconds"] == 8
    assert visit["ear_asymmetry"] == {"mean": 20, "sd": 0, "seconds": 6}
    assert visit["left_ear_sweep"] == {"mean": None, "sd": None, "seconds": 0}
    assert visit["ear_changes"] == {"count": 0, "per_minute": 0, "seconds": 8}


@pytest.mark.parametrize(
    ("left", "count"),
    [
        (lambda now: 8 * (-1) ** round(5 * now), 0),
        (lambda now: 30 * (10 < now < 20), 2),
        (lambda now: -now, 1),
        (lambda now: 0 if now < 10 else None if now < 20 else 60, 0),
    ],
)
def test_ear_changes_are_seen_movements_of_twenty_degrees(left, count):
    (visit,) = play(lambda now: [head_at(ears=(left(now), 0))], 30)
    assert visit["ear_changes"] == {"count": count, "per_minute": 2 * count, "seconds": 30}


def test_an_ear_that_moved_while_the_head_looked_away_is_no_change():
    (visit,) = play(lambda now: [head_at(ears=(60 * (now > 15), 0), faceless=10 < now <= 20)], 30)
    assert visit["ear_changes"] == {"count": 0, "per_minute": 0, "seconds": 19.8}


def test_a_visit_without_a_face_has_its_zones_and_no_statistics():
    (visit,) = play(lambda _: [head_at(faceless=True, zones=("hay",))], 10)
    assert (visit["head_seconds"], visit["face_seconds"], visit["zones"]) == (10, 0, {"hay": 10})
    ears = [f"{side}_ear_{angle}" for side in ("left", "right") for angle in ("elevation", "sweep")]
    for name in ("pitch", "ear_asymmetry", *ears):
        assert visit[name] == {"mean": None, "sd": None, "seconds": 0}
    assert visit["facing"] == {"share": None, "seconds": 0}
    assert visit["ear_changes"] == {"count": 0, "per_minute": None, "seconds": 0}


@pytest.mark.parametrize("fps", [2, 5, 30])
def test_one_sweeping_movement_is_one_change_at_any_rate(fps):
    (visit,) = play(lambda now: [head_at(ears=(np.interp(now, (3, 3.3), (0, 65)), 0))], 6, fps)
    assert visit["ear_changes"]["count"] == 1


@given(st.lists(st.tuples(st.booleans(), st.integers(1, 90)), min_size=1, max_size=6))
def test_parts_never_overlap_and_every_visit_ends_once(stretches):
    present = [there for there, frames in stretches for _ in range(frames)]
    scene = tracked(lambda now: [(100, 100)] * present[round(now)])
    parts = play(scene, len(present) - 1, fps=1)
    assert parts or max(frames * there for there, frames in stretches) < 3
    assert all(a["end"] <= b["start"] for a, b in itertools.pairwise(parts))
    assert sum(p["final"] for p in parts) == sum(p["part"] == 1 for p in parts)
    assert all(p["pitch"]["seconds"] <= p["seconds"] < 62 for p in parts)
