"""Timelines of 100 px faces."""

import itertools

import numpy as np
import pytest

from barnsight.vision.angles import Pose
from barnsight.vision.detection import Detection
from barnsight.vision.tracking.tracker import Tracker

SHAPE = np.resize([[0.0, 0], [100, 100], [50, 20]], (25, 2))


def head(x, y=0, yaw=0):
    return Detection(1, Pose(yaw, 0, 0), SHAPE + np.array([x, y]), np.ones(25))


def numbers(timeline, fps=5):
    """A frame gives each head's place by lineage, or lists the places of heads that have none."""
    tracker, unknown = Tracker(itertools.count(1)), itertools.count(100)
    frames = [f if isinstance(f, dict) else dict(zip(unknown, f, strict=False)) for f in timeline]
    return [
        [n for n, _ in tracker.update({key: head(x) for key, x in places.items()}, index / fps)]
        for index, places in enumerate(frames)
    ]


def test_numbers_follow_the_faces_not_their_order():
    assert numbers([[0, 300], [310, 20], [40, 320]]) == [[1, 2], [2, 1], [1, 2]]


@pytest.mark.parametrize("fps", [2, 5, 25])
def test_a_track_outlives_a_second_out_of_sight_but_not_three(fps):
    assert numbers([[0]] + [[]] * fps + [[10]], fps)[-1] == [1]
    assert numbers([[0]] + [[]] * 3 * fps + [[10]], fps)[-1] == [2]


def test_a_walking_sheep_is_picked_up_beyond_a_post():
    assert numbers([[0], [30], [60], [90], [], [], [], [], [240]])[-1] == [1]


def test_a_slow_camera_keeps_its_tracks_but_an_outage_does_not():
    assert numbers([[0], [5], [9]], fps=0.3) == [[1], [1], [1]]
    assert numbers([[0], [5]], fps=0.01) == [[1], [2]]


def test_a_jump_is_another_face():
    assert numbers([[0], [200]]) == [[1], [2]]


def test_followed_heads_keep_their_tracks_through_a_quick_pan():
    assert numbers([{1: 0, 2: 150}, {1: 150, 2: 300}]) == [[1, 2], [1, 2]]


def test_a_newcomer_does_not_take_the_track_of_a_head_that_was_followed_away():
    assert numbers([{1: 0}, {2: 0, 1: 90}]) == [[1], [2, 1]]


def test_a_head_that_was_found_again_is_followed_under_its_old_track():
    assert numbers([{1: 0}, {}, {2: 10}, {2: 300}]) == [[1], [], [1], [1]]


def test_a_lineage_does_not_carry_a_track_through_an_outage():
    assert numbers([{1: 0}, {1: 0}], fps=0.01) == [[1], [2]]


def test_in_doubt_tracks_split():
    assert numbers([[0, 100], [50], [0, 100]]) == [[1, 2], [3], [4, 5]]


@pytest.mark.parametrize("pixels_a_frame", [0.1, 0.5, 2, 10])
def test_smoothing_does_not_lag_visibly(pixels_a_frame):
    tracker = Tracker(itertools.count(1))
    for index in range(60):
        truth = head(index * pixels_a_frame, yaw=index * pixels_a_frame / 4)
        ((_, shown),) = tracker.update({0: truth}, index / 25)
        assert np.abs(shown.points - truth.points).max() < 1
        assert abs(shown.pose.yaw - truth.pose.yaw) < 2


def test_smoothing_can_be_turned_off():
    tracker = Tracker(itertools.count(1), smoothing=False)
    tracker.update({0: head(0)}, 0)
    assert tracker.update({0: head(0.2)}, 0.1)[0][1].points[0, 0] == 0.2


def test_an_unsure_point_is_held_more_firmly_than_a_sure_one():
    tracker, flicker = Tracker(itertools.count(1)), head(0)
    tracker.update({0: head(0)}, 0)
    flicker.points[8:10, 0] += 8
    flicker.confidences[8] = 0
    unsure, sure = (tracker.update({0: flicker}, 0.1)[0][1].points - SHAPE)[8:10, 0]
    assert unsure < 4 and sure > 7
