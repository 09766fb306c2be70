import cmath
import copy
import math
import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from barnsight import Ear, Pose
from barnsight.bundle.landmarks import LANDMARKS, MIRROR_ORDER
from barnsight.vision.detection import Detection
from barnsight.vision.ears import ears_of


def head(left=0, right=0, yaw=0, pitch=0, turn=1, unsure=None):
    """Its ears are raised by those degrees. In the image y points down."""
    at = {"right_eye": -20, "left_eye": 20, "nose": 50j, "mouth": 60j}
    for side, sign, degrees in (("left", 1, left), ("right", -1, right)):
        at[f"{side}_ear_base"] = base = 25 * sign - 5j
        along = sign * math.cos(math.radians(degrees)) - 1j * math.sin(math.radians(degrees))
        at[f"{side}_ear_tip"] = base + 30 * along
    points = turn * np.array([at.get(name, 0) for name in LANDMARKS])
    confidences = np.array([0.2 if name == unsure else 0.9 for name in LANDMARKS])
    return Detection(
        1, Pose(yaw, pitch, 0), np.column_stack([points.real, points.imag]), confidences
    )


@given(st.floats(-120, 120), st.floats(-120, 120), st.floats(-3, 3), st.floats(1, 9))
def test_elevation_is_above_the_eye_line_however_the_head_is_turned(left, right, roll, scale):
    ears = ears_of(head(left, right, turn=cmath.rect(scale, roll)))
    assert (ears["left"].elevation, ears["right"].elevation) == pytest.approx(
        (left, right), abs=1e-6
    )
    assert ears["left"].sweep is ears["right"].sweep is None


@pytest.mark.parametrize(("tip", "sweep"), [((30, 0), 90), ((0, -30), 0), ((-21, -21), -45)])
def test_sweep_is_towards_the_nose_and_only_of_the_near_ear(tip, sweep):
    profile = head(yaw=80, pitch=-60)
    for name, place in (("right_ear_base", (0, 0)), ("nose", (80, 0)), ("right_ear_tip", tip)):
        profile.points[LANDMARKS.index(name)] = place
    mirrored = Detection(
        1, Pose(-80, 0, 0), (profile.points * [-1, 1])[MIRROR_ORDER], profile.confidences
    )
    assert ears_of(profile) == {"left": (None, None), "right": (None, pytest.approx(sweep))}
    assert ears_of(mirrored) == {"right": (None, None), "left": (None, pytest.approx(sweep))}


@pytest.mark.parametrize(
    ("how", "measured"),
    [
        ({"unsure": "left_ear_tip"}, ["right"]),
        ({"unsure": "right_ear_base"}, ["left"]),
        ({"yaw": -26}, []),
        ({"pitch": -40}, []),
        ({"turn": 0.3}, []),
    ],
)
def test_a_hidden_ear_and_an_unvalidated_view_give_none(how, measured):
    assert [
        side for side, ear in ears_of(head(**how)).items() if ear.elevation is not None
    ] == measured


def reasons(head, shift=(200, 200), frame_shape=(400, 400)):
    """The left ear's and the right ear's, with the head moved into a frame."""
    ears = ears_of(replace(head, points=head.points + shift), frame_shape).values()
    assert all((ear.reason is None) == (ear != (None, None)) for ear in ears)
    return tuple(ear.reason for ear in ears)


@pytest.mark.parametrize(
    ("how", "expected"),
    [
        ({}, (None, None)),
        ({"unsure": "nose"}, (None, None)),
        ({"unsure": "left_eye"}, ("unsure", "unsure")),
        ({"unsure": "left_ear_tip"}, ("unsure", None)),
        ({"yaw": 35}, ("head_pose", "head_pose")),
        ({"yaw": 60}, ("head_pose", None)),
        ({"yaw": 60, "unsure": "left_eye"}, ("head_pose", None)),
        ({"yaw": 60, "unsure": "nose"}, ("head_pose", "unsure")),
        ({"turn": 0.3}, ("small_face", "small_face")),
        ({"left": 170}, ("ambiguous", None)),
    ],
)
def test_an_ear_without_an_angle_says_why(how, expected):
    assert reasons(head(**how)) == expected


@pytest.mark.parametrize(
    ("shift", "expected"),
    [
        ((70, 150), (None, None)),
        ((60, 150), (None, "frame_edge")),
        ((340, 150), ("frame_edge", None)),
        ((380, 150), ("frame_edge", "frame_edge")),
        ((200, 10), ("frame_edge", "frame_edge")),
        ((200, 255), ("frame_edge", "frame_edge")),
    ],
)
def test_no_angle_comes_from_a_point_at_any_edge_of_the_frame(shift, expected):
    assert reasons(head(), shift, (300, 400)) == expected


@pytest.mark.parametrize(
    ("yaw", "tip", "reason"),
    [
        (70, (-45, -30), None),
        (70, (-10, 30), None),
        (70, (-30, -10), "foreshortened"),
        (70, (5, -20), "ambiguous"),
        (100, (5, -20), None),
        (100, (28, -33), "ambiguous"),
    ],
)
def test_no_sweep_comes_from_a_tip_on_the_forehead_or_the_far_ear(yaw, tip, reason):
    profile = head(left=90, yaw=yaw)
    profile.points[[LANDMARKS.index("right_ear_tip"), LANDMARKS.index("nose")]] = tip, (60, 30)
    points = (profile.points * [-1, 1])[MIRROR_ORDER]
    assert reasons(profile) == ("head_pose", reason)
    assert reasons(replace(profile, pose=Pose(-yaw, 0, 0), points=points)) == (reason, "head_pose")


def test_an_ear_is_still_a_pair_and_keeps_its_reason_when_copied():
    elevation, sweep = ear = Ear(12.0, None)
    assert (elevation, sweep, ear[0], ear[-1], len(ear), ear.reason) == (
        12,
        None,
        12,
        None,
        2,
        None,
    )
    assert ear._replace(elevation=3)._asdict() == {"elevation": 3, "sweep": None}
    unsure = Ear(None, None, "unsure")
    assert pickle.loads(pickle.dumps(unsure)).reason == copy.deepcopy(unsure).reason == "unsure"
