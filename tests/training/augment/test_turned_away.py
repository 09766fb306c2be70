import tests.support.training  # noqa: F401  # isort: skip

from pathlib import Path

import cv2
import numpy as np
import pytest

from barnsight.bundle.landmarks import CORE, LANDMARKS
from barnsight_training.augment.turned_away import turned_away_copies
from barnsight_training.labels.labelled import LabelledFace, Photo
from barnsight_training.labels.template import HEAD

RED, BLUE = (0, 0, 255), (255, 0, 0)


def portrait(pixels=200):
    """A frontal head on grey, with red ear tips and a blue nose."""
    flags = 2 * (np.arange(len(LANDMARKS)) < CORE)
    face = LabelledFace.from_points(300 + pixels * HEAD[:, :2] * 5 / (5 + HEAD[:, 2:]), flags)
    photo = Photo(Path("portrait"), 1, [face], complete=True)
    photo.image = np.full((700, 700, 3), 150, np.uint8)
    for name, colour in (("right_ear_tip", RED), ("left_ear_tip", RED), ("nose", BLUE)):
        middle = np.rint(face.points[LANDMARKS.index(name)]).astype(int).tolist()
        cv2.circle(photo.image, middle, 8, colour, -1)
    return photo


def columns_of(image, colour):
    return np.nonzero(cv2.inRange(image, np.subtract(colour, 60), np.add(colour, 60)))[1]


@pytest.mark.parametrize("seed", range(6))
def test_the_nose_is_hidden_and_the_box_reaches_from_ear_to_ear(seed):
    (copy,) = turned_away_copies(np.random.default_rng(seed), [portrait()])
    (head,) = copy.heads_without_points
    assert head.faceless and not copy.faces and not copy.complete
    assert not len(columns_of(copy.image, BLUE))
    tips = columns_of(copy.image, RED)
    assert [tips.min(), tips.max()] == pytest.approx(head.box[::2], abs=6)


def test_a_small_face_gets_no_copy():
    assert turned_away_copies(np.random.default_rng(0), [portrait(pixels=30)]) == []
