import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from barnsight.bundle.landmarks import LANDMARKS, MIRROR_ORDER
from barnsight.bundle.nets import OUTSIDE_GREY
from barnsight.vision.angles import Pose
from barnsight.vision.boxes import iou, non_max_suppression
from barnsight.vision.crops import Window

poses = st.builds(Pose, st.floats(-170, 170), st.floats(-85, 85), st.floats(-170, 170))
windows = st.builds(
    Window,
    middle=st.tuples(st.floats(270, 330), st.floats(270, 330)).map(np.array),
    scale=st.floats(0.1, 0.7),
    pixels=st.just(128),
    mirrored=st.booleans(),
    clockwise_degrees=st.floats(-180, 180),
)
NOSE, IMAGE_RIGHT = np.array([0, 0, -1]), np.array([1, 0, 0])


def test_the_signs_are_the_contracts():
    assert (Pose(30, 0, 0).matrix() @ NOSE)[0] == pytest.approx(0.5)
    assert (Pose(0, 30, 0).matrix() @ NOSE)[1] == pytest.approx(-0.5)
    assert (Pose(0, 0, 30).matrix() @ IMAGE_RIGHT)[1] == pytest.approx(0.5)


def test_turning_the_image_is_roll_from_the_front_and_a_nod_in_profile():
    assert Pose(0, 0, 0).turned(20) == pytest.approx((0, 0, 20))
    assert Pose(90, 0, 0).turned(20) == pytest.approx((90, -20, 0))


@given(poses)
def test_angles_survive_the_matrix(pose):
    assert Pose.from_matrix(pose.matrix()) == pytest.approx(pose, abs=1e-6)


@given(poses)
def test_mirrored_angles_are_the_mirrored_rotation(pose):
    mirror = np.diag([-1, 1, 1])
    assert pose.mirrored().matrix() == pytest.approx(mirror @ pose.matrix() @ mirror)


@given(windows)
def test_a_window_puts_pixels_where_it_puts_points(window):
    image, spot = np.zeros((601, 603), np.float32), np.array([310, 285])
    image[spot[1], spot[0]] = 250 * 2 * np.pi * 12**2
    crop = window.cut(cv2.GaussianBlur(image, (0, 0), 12).astype(np.uint8))
    near = np.linalg.norm(np.mgrid[:128, :128].T - window.from_image(spot), axis=-1)
    moments = cv2.moments(np.where(near < 60 * window.scale, crop, 0).astype(np.uint8))
    seen = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    assert seen == pytest.approx(window.from_image(spot), abs=0.1)
    assert window.to_image(window.from_image(spot)) == pytest.approx(spot)


def test_shrinking_averages_fine_detail_away():
    stripes = np.tile(np.array([0, 200], np.uint8), (900, 450))
    assert np.ptp(Window(np.array([450, 450]), 0.17, 64).cut(stripes)) <= 1


@pytest.mark.parametrize("middle", [(-500, 5), (5, 900)])
def test_a_window_beyond_the_image_is_grey(middle):
    assert (Window(np.array(middle), 1, 16).cut(np.zeros((9, 9, 3), "u1")) == OUTSIDE_GREY).all()


def test_mirroring_swaps_sides_and_twice_is_nothing():
    assert LANDMARKS[MIRROR_ORDER[LANDMARKS.index("left_eye")]] == "right_eye"
    assert MIRROR_ORDER[MIRROR_ORDER].tolist() == list(range(25))


def test_the_better_of_two_boxes_on_one_face_is_kept():
    boxes = np.array([[0, 0, 10, 10], [1, 0, 11, 10], [8, 0, 18, 10], [3, 3, 6, 6]], float)
    scores = np.array([0.8, 0.9, 0.7, 0.6])
    assert iou(boxes[0], boxes[1]) == pytest.approx(9 / 11)
    assert non_max_suppression(boxes, scores) == [1, 2, 3]
    assert non_max_suppression(boxes, scores, drop_nested=True) == [1, 2]
