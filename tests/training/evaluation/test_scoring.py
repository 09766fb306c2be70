import tests.support.training  # noqa: F401  # isort: skip

import numpy as np
import pytest

from barnsight.vision.detection import Detection
from barnsight_training.evaluation.scoring import (
    Outcome,
    found_heads,
    further_point_figures,
    landmark_figures,
    match,
)
from barnsight_training.labels.labelled import BOX_SLACK, BoxedHead, LabelledFace, Photo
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


def test_further_points_are_judged_where_visible_and_beside_the_template():
    shape, is_core = 100 * HEAD[:, :2], np.arange(25) < 8
    plain = LabelledFace.from_points(shape, 2 * is_core)
    rows = np.column_stack([plain.points, np.zeros(25)])
    rows[8] += (0, 0.1 * plain.size, 2)
    rows[9] += (500, 0, 1)
    face, points = plain.with_further_points(rows), plain.points.copy()
    points[8, 1] += 0.08 * plain.size
    head = Detection(1, face.pose, points, np.ones(25))
    unjudged = [Outcome(plain, head), Outcome(face, None)]
    assert further_point_figures(unjudged) == {}
    assert further_point_figures([Outcome(face, head), *unjudged]) == pytest.approx(
        {"faces": 1, "mne": 0.02, "mne_of_template": 0.1}
    )


def test_a_report_finds_one_head_and_small_heads_are_not_counted(tmp_path):
    boxes = np.array([[0, 0, 50, 50], [25, 0, 75, 50], [200, 0, 220, 20]], float)
    photo = Photo(tmp_path, 0, boxed_heads=[BoxedHead(box, True) for box in boxes])
    assert found_heads(photo, np.array([[10.0, 0, 60, 50], boxes[2]]), 40) == [True, False]
    assert found_heads(photo, np.zeros((0, 4)), 40) == [False, False]
