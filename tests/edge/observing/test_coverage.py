import cv2
import numpy as np
import pytest

from barnsight.observing.coverage import CoverageCounter, is_colourless, sharpness
from barnsight.system.clock import Moment
from tests.support.faces import head_at
from tests.support.messages import fields_of


def test_seconds_follow_the_heads_and_leave_out_an_outage():
    coverage = CoverageCounter(fps=5, now=100)
    for now in [*np.arange(500, 600) / 5, *np.arange(750, 800) / 5]:
        coverage.count([head_at(faceless=now >= 110)] * int(now < 115), now)
    minute = fields_of(coverage.end_period(Moment(160, 160)))
    assert (minute["seconds"], minute["frames"]) == (60, 150)
    assert (minute["seconds_with_face"], minute["seconds_with_head"]) == (10, 15)
    assert minute["seconds_analysed"] == pytest.approx(31.3)
    assert fields_of(coverage.end_period(Moment(220, 220)))["seconds_analysed"] == pytest.approx(
        1.3
    )


def test_a_slow_camera_covers_its_whole_minute():
    coverage = CoverageCounter(fps=0.1, now=0)
    for now in range(0, 60, 10):
        coverage.count([], now)
    assert fields_of(coverage.end_period(Moment(60, 60)))["seconds_analysed"] == 60


def test_night_is_told_despite_a_coloured_clock_and_blur_despite_dusk(two_sheep):
    night = np.dstack([two_sheep[..., 2]] * 3)
    night[:20, :200] = (0, 255, 255)
    assert is_colourless(night) and not is_colourless(two_sheep)
    dim, blurred = sharpness(two_sheep // 2), sharpness(cv2.blur(two_sheep, (9, 9)))
    assert blurred < 0.75 * sharpness(two_sheep) < dim
