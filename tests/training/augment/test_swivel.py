import tests.support.training  # noqa: F401  # isort: skip

from pathlib import Path

import cv2
import numpy as np
import pytest

from barnsight.bundle.landmarks import CORE, LANDMARKS
from barnsight_training.augment.sampling import Sampler
from barnsight_training.augment.swivel import swivelled, swivelled_copies
from barnsight_training.labels.labelled import LabelledFace, Photo
from barnsight_training.labels.template import HEAD

NOSE = LANDMARKS.index("nose")


@pytest.fixture
def portrait():
    """A frontal head with a white dot on its nose."""
    flags = 2 * (np.arange(len(LANDMARKS)) < CORE)
    face = LabelledFace.from_points(200 + 200 * HEAD[:, :2] * 5 / (5 + HEAD[:, 2:]), flags)
    photo = Photo(Path("portrait"), 1, [face])
    middle = np.rint(face.points[NOSE]).astype(int).tolist()
    photo.image = cv2.circle(np.zeros((400, 400, 3), np.uint8), middle, 3, (255,) * 3, -1)
    return photo


@pytest.mark.parametrize(("towards", "yaw", "pitch"), [(0, 30, 0), (180, -30, 0), (90, 0, -30)])
def test_the_pose_turns_as_asked_and_labels_stay_on_their_pixels(portrait, towards, yaw, pitch):
    copy = swivelled(portrait, portrait.faces[0], 30, towards)
    (face,) = copy.faces
    assert face.pose[:2] == pytest.approx((yaw, pitch), abs=7)
    dot = np.argwhere(copy.image[..., 0] > 200).mean(axis=0)[::-1]
    assert face.points[NOSE] == pytest.approx(dot, abs=1.5)


def test_a_far_turn_hides_the_far_side_alone(portrait):
    visible = swivelled(portrait, portrait.faces[0], 55, 0).faces[0].visible
    assert visible[LANDMARKS.index("right_eye")] and not visible[LANDMARKS.index("left_ear_base")]


def test_copies_never_outnumber_real_faces_in_a_batch(portrait):
    rng = np.random.default_rng(0)
    sampler = Sampler([portrait, *swivelled_copies(rng, [portrait], 9)])
    share = np.mean([sampler.face(rng)[1].synthetic for _ in range(1000)])
    assert share == pytest.approx(0.12, abs=0.03)
