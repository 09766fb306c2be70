import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from barnsight.bundle.conventions import Conventions, Framing
from barnsight.bundle.landmarks import CORE, LANDMARKS, MIRROR_ORDER
from barnsight.vision.angles import Pose
from barnsight.vision.boxes import box_around
from barnsight.vision.crops import stretched
from barnsight.vision.detection import Detection
from barnsight.vision.ert.paper_aligner import PaperAligner, dlib_grey

POINTS = np.random.default_rng(0).uniform([100, 60], [260, 160], (25, 2))
POINTS[:2] = [[100, 60], [260, 160]]
HEAD = Detection(0.9, Pose(0, 0, 0), POINTS, np.full(25, 0.8))
IMAGE = np.zeros((240, 400, 3), "u1")
IMAGE[90:95, 130:135] = 255


class SpotFinder:
    """A partition that puts one point on the bright spot, and the rest at the box's corner."""

    def __init__(self, from_dlib):
        self.from_dlib = from_dlib

    def in_box(self, grey, box):
        spot = np.argwhere(grey > 127).mean(axis=0)[::-1]
        return np.array([spot, *[box[:2]] * (CORE - 1)])


def aligner(angles, partitions=(), limits=(), **stated):
    def net(crops):
        assert crops.shape == (1, 64, 64, 3)
        return {"angles": np.array([angles], "f4")}

    plain = Conventions(64, Framing(), Pose._fields, Framing(), "both", LANDMARKS[:CORE])
    return PaperAligner(net, partitions, limits, plain).with_conventions(**stated)


@pytest.mark.parametrize("from_dlib", [False, True])
@pytest.mark.parametrize(
    ("facing", "yaw", "mirrored"),
    [("right", 30, False), ("right", -30, True), ("left", 30, True), ("both", -30, False)],
)
def test_a_mirrored_face_comes_back_with_its_sides_and_box(from_dlib, facing, yaw, mirrored):
    box = Framing(left=0.25, top=0.1)
    found = aligner((yaw, 0, 0), [SpotFinder(from_dlib)], facing=facing, partition_box=box)(
        IMAGE, HEAD
    )
    first, second = found.points[MIRROR_ORDER[:2] if mirrored else [0, 1]]
    assert first == pytest.approx([132, 92], abs=0.3)
    assert second == pytest.approx([300 if mirrored else 60, 50])
    assert found.pose == pytest.approx((yaw, 0, 0)) and found.score == HEAD.score


class Fixed:
    from_dlib = True

    def __init__(self, points):
        self.points = points

    def in_box(self, grey, box):
        return self.points - box_around(POINTS[:CORE])[:2] + box[:2]


@pytest.mark.parametrize(("yaw", "shift"), [(14, 0), (-16, 16), (41, 48)])
def test_yaw_picks_a_partition_and_the_other_points_and_confidences_follow(yaw, shift):
    partitions = [Fixed(POINTS[:CORE][::-1] + np.array([x, 0])) for x in (0, 16, 48)]
    found = aligner((yaw, 0, 0), partitions, (15, 40), points=LANDMARKS[:CORE][::-1])(IMAGE, HEAD)
    assert found.points == pytest.approx(POINTS + np.array([shift, 0]))
    assert found.confidences == pytest.approx({0: 0.8, 16: 0.4, 48: 0.0}[shift], abs=0.002)


@given(st.floats(-80, 80), st.floats(-80, 80))
def test_hopenets_turn_order_keeps_the_nose_where_hopenet_draws_it(yaw, pitch):
    pose = aligner((yaw, pitch, 10), turn_order=("pitch", "yaw", "roll")).pose(IMAGE, HEAD.box)
    yaw, pitch = np.radians([yaw, pitch])
    nose = pose.matrix() @ [0, 0, -1]
    assert nose[:2] == pytest.approx([np.sin(yaw), -np.cos(yaw) * np.sin(pitch)], abs=1e-5)


@pytest.mark.parametrize("from_dlib", [False, True])
def test_a_face_beyond_the_frame_or_a_net_that_gives_nan_does_not_raise(from_dlib):
    partition = Fixed(POINTS[:CORE])
    partition.from_dlib = from_dlib
    beyond = Detection(0.9, HEAD.pose, POINTS - 5000, HEAD.confidences)
    found = aligner((np.nan, np.inf, 0), [partition], facing="right")(IMAGE, beyond)
    assert np.isfinite([*found.pose, *found.points.ravel()]).all()


def test_a_box_is_framed_and_stretched_to_a_square():
    tight = np.array([100.0, 80, 180, 120])
    assert Framing(left=0.5, bottom=0.25).around(tight).tolist() == [60, 80, 180, 130]
    assert Framing(top=0.25, square=True).around(tight).tolist() == [100, 40, 180, 140]
    spot = np.argwhere(stretched(IMAGE, tight, 160)[..., 0] > 127).mean(axis=0)[::-1]
    assert spot == pytest.approx([64, 48], abs=1)


def test_grey_is_dlibs_to_the_last_level():
    image = np.random.default_rng(0).integers(256, size=(300, 301, 3), dtype="u1")
    image[:2] = np.array([0, 255])[:, None, None]
    assert np.array_equal(dlib_grey(image[:, 1:]), image[:, 1:].sum(axis=2) // 3)
