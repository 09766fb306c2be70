import tests.support.training  # noqa: F401  # isort: skip

import numpy as np
import pytest

from barnsight.vision.detection import Detection
from barnsight_training.evaluation.ears import ear_report
from barnsight_training.evaluation.scoring import Outcome
from barnsight_training.labels.labelled import LabelledFace
from barnsight_training.labels.template import HEAD


def points(elevation):
    shape = HEAD[:, :2] * 100 / np.ptp(HEAD[:8, :2]) + 300
    along = 30 * np.array([np.cos(np.radians(elevation)), -np.sin(np.radians(elevation))])
    shape[0], shape[5] = shape[1] + along * [-1, 1], shape[4] + along
    return shape


def test_a_band_gives_bias_limits_of_agreement_and_the_measured_share():
    face = LabelledFace.from_points(points(-50), np.full(25, 2))
    heads = [Detection(1, face.pose, points(degrees), np.ones(25)) for degrees in (-48, -44)]
    whole = [(Outcome(face, head), (600, 600)) for head in [*heads, None]]
    report = ear_report([*whole, (Outcome(face, heads[0]), (200, 200))])
    spread = 1.96 * np.std([2, 2, 6, 6], ddof=1)
    limits = {"lower_limit": 4 - spread, "upper_limit": 4 + spread}
    assert list(report) == ["ears", "ears_below_-30"]
    assert report["ears_below_-30"] == pytest.approx(
        {"ears": 8, "measured": 0.5, "mae": 4, "bias": 4} | limits
    )
