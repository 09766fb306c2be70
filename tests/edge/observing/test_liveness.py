"""Frozen and blank pictures are faults. Still ones that are live are not."""

import cv2
import numpy as np
import pytest

from barnsight.observing.liveness import FreezeDetector
from barnsight.vision.picture import PlainPicture
from testbed.pictures import compressed, noisy, with_clock
from tests.support.faces import head_at

FPS = 2
FRAMES = range(66 * FPS)
ENCODINGS = [
    {"codec": "h264", "crf": "23", "g": "4"},
    {"codec": "h264", "b": "100k", "g": "8"},
    {"codec": "h264", "crf": "28", "g": "50"},
    {"codec": "hevc", "crf": "28", "g": "8"},
]


@pytest.fixture(scope="module")
def pen(two_sheep):
    return cv2.resize(two_sheep, (352, 200), interpolation=cv2.INTER_AREA)


def faults(images, fps=FPS, heads=()):
    """The fault after each frame."""
    liveness, found = FreezeDetector(fps), []
    for index, image in enumerate(images):
        liveness.update(PlainPicture(image).grey, heads, index / fps)
        found.append(liveness.fault)
    return found


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("clock", [False, True])
def test_a_frozen_picture_is_a_fault_after_a_minute_however_it_is_encoded(pen, encoding, clock):
    images = (with_clock(pen, index / FPS) if clock else pen for index in FRAMES)
    found = faults(compressed(images, FPS, **encoding))
    assert not any(found[: 60 * FPS])
    assert set(found[60 * FPS :]) == {"its picture has been frozen for over a minute"}


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("light", [0.05, 0.2, 1])
def test_a_still_pen_with_sensor_noise_is_no_fault_even_in_the_dark(pen, encoding, light):
    images = (noisy(light * pen, index, levels=2) for index in FRAMES)
    assert not any(faults(compressed(images, FPS, **encoding)))


@pytest.mark.parametrize(
    ("colour", "look"), [(0, "black"), (128, "blank"), ((200, 0, 0), "blank"), (255, "blank")]
)
def test_a_relays_card_is_a_fault_despite_its_words_and_its_clock(pen, colour, look):
    card = cv2.putText(np.full_like(pen, colour), "NO SIGNAL", (110, 90), 0, 0.8, (90, 90, 90), 2)
    images = (with_clock(card, index / FPS, corner=(80, 130)) for index in FRAMES)
    assert look in faults(compressed(images, FPS, **ENCODINGS[0]))[-1]


def test_one_small_face_that_moves_is_life_even_without_noise(pen):
    def scene(index):
        image = np.full((720, 1280, 3), 100, np.uint8)
        image[300:364, 600 + index % 9 : 664 + index % 9] = pen[50:178:2, 30:158:2]
        return image

    assert not any(faults(map(scene, FRAMES), heads=[head_at(x=636, y=332, edge=48)]))


def test_the_fault_outlasts_a_change_to_black_and_clears_with_noise_or_movement(pen):
    black, stuck = np.zeros_like(pen), [pen] * len(FRAMES)
    assert all(faults([*stuck, black, black])[-3:])
    assert faults([*stuck, noisy(pen, 1), noisy(pen, 2)])[-1] is None
    assert faults([*stuck, np.roll(pen, 9, axis=1)])[-1] is None


def test_a_time_lapse_needs_several_equal_frames(pen):
    assert [bool(fault) for fault in faults([pen] * 4, fps=1 / 300)] == [False] * 3 + [True]
