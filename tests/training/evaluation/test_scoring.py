import tests.support.training  # noqa: F401  # isort: skip

import numpy as np
import pytest

from barnsight.vision.detection import Detection
from barnsight_training.evaluation.scoring import landmark_figures, match
from barnsight_training.labels.labelled import BOX_SLACK, LabelledFace
from barnsight_training.labels.template import HEAD


def test_a_missed_face_fails_and_a_head_answers_for_one_face_only():
    shape = HEAD[:, :2] * 100 / (BOX_SLACK * np.ptp(HEAD[:8, :2], axis=0).mean())
    faces = [LabelledFace.from_points(shape + x, np.full(25, 2)) for x in (0, 10, 500, 900)]
    heads = [
        Detection(1, face.pose, face.points + shift, np.ones(25))
        for face, shift in ((faces[0], [-3, -4]), (faces[2], [15, 0]))
    ]
    figures = landmark_figures(match(faces, heads))
    assert figures == pytest.approx({"faces": 4, "found": 0.5, "success": 0.25, "mne": 0.1})
