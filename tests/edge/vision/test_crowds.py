"""Pictures with more faces than a pen shows."""

import cv2
import numpy as np
import pytest

from barnsight.vision import pipeline

ROWS, COLUMNS, EDGE = 9, 16, 120


@pytest.fixture(scope="module")
def crowd(two_sheep):
    return np.tile(cv2.resize(two_sheep[60:340, 50:330], (EDGE, EDGE)), (ROWS, COLUMNS, 1))


def places(faces):
    return {(f.landmarks["nose"].x // EDGE, f.landmarks["nose"].y // EDGE) for f in faces}


def test_every_face_of_a_large_flock_is_found_and_followed(analyzer, crowd, caplog):
    assert len(places(analyzer.analyze(crowd))) == ROWS * COLUMNS
    follow = analyzer.follower()
    first, second = follow(crowd, 0), follow(np.roll(crowd, 3, axis=1), 0.2)
    assert len(places(first)) == ROWS * COLUMNS and "limit" not in caplog.text
    assert {face.track for face in first} == {face.track for face in second}


def test_reaching_the_limit_is_logged(analyzer, crowd, caplog, monkeypatch):
    monkeypatch.setattr(pipeline, "MAX_HEADS", 5)
    assert len(analyzer.analyze(crowd[:240, :480])) == 5
    assert len(analyzer.follower()(crowd[:240, :480], 0)) == 5
    assert caplog.text.count("reached the limit of 5 heads") == 1
