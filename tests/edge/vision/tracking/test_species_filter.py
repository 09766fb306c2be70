import itertools
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from barnsight.vision.angles import Pose
from barnsight.vision.detection import Detection
from barnsight.vision.tracking.species_filter import SpeciesFilter

HEAD = Detection(1, Pose(0, 0, 0), np.linspace([0, 0], [90, 90], 25), np.ones(25))


def picture(margin, level=100):
    return SimpleNamespace(margin=margin, grey=np.full((100, 100), level, np.uint8))


class ScriptedCheck:
    calls, quick = 0, None

    def margin(self, picture, _):
        self.calls += 1
        return picture.margin


def play(margin_at, seconds, fps=5, level_at=lambda _: 100):
    """Return the number that one track is reported under in each frame, and its checks."""
    check, numbers = ScriptedCheck(), []
    species = SpeciesFilter(check, itertools.count(1))
    for now in np.arange(seconds * fps) / fps:
        sheep = species.update(picture(margin_at(now), level_at(now)), [(77, HEAD)], now)
        numbers.append(sheep[0][0] if sheep else None)
    return numbers, check.calls


def test_a_sheep_is_reported_from_its_first_frame_and_checked_seldom():
    assert play(lambda _: 4, 60) == ([1] * 300, 3)


def test_another_animal_is_never_reported_and_is_remembered():
    assert play(lambda _: -4, 60) == ([None] * 300, 3)


def test_a_sheep_that_was_unclear_at_first_is_reported_within_a_second():
    numbers, _ = play(lambda now: 3 if now else -1, 3)
    assert numbers[0] is None and numbers[4:] == [1] * 11


def test_one_bad_view_does_not_lose_a_sheep():
    numbers, checks = play(lambda now: -2 if 30 < now < 50 else 4, 200)
    assert numbers == [1] * 1000 and checks == 4


def test_a_track_that_fails_for_a_while_comes_back_under_a_new_number():
    numbers, _ = play(lambda now: -1.5 if 0 < now < 1 else 1, 20)
    assert [number for number, _ in itertools.groupby(numbers)] == [1, None, 2]


def test_an_animal_that_takes_a_sheeps_place_is_not_reported():
    numbers, _ = play(
        lambda now: 4 if now < 20 else -4, 30, level_at=lambda now: 100 if now < 20 else 40
    )
    assert numbers == [1] * 100 + [None] * 50


def test_a_sheep_keeps_its_number_when_the_light_goes_out():
    numbers, _ = play(
        lambda now: 4 if now < 20 else -1, 21, level_at=lambda now: 100 if now < 20 else 40
    )
    assert numbers[:102] == [1] * 102


def test_rejected_tracks_use_up_no_numbers():
    species = SpeciesFilter(ScriptedCheck(), itertools.count(1))
    assert species.update(picture(-3), [(1, HEAD)], 0) == []
    assert [number for number, _ in species.update(picture(3), [(1, HEAD), (2, HEAD)], 0.2)] == [1]


class ByColumn:
    """Judges each head by the column that it stands in."""

    def __init__(self, margins, quick=None):
        self.margins, self.quick, self.asked = margins, quick, []

    def margin(self, _, box):
        self.asked.append(column := int(box[0] // 100))
        return self.margins.get(column, 4)


def parade(full, quick, frames=30, fps=5):
    """Head number n comes in frame n, and stays. Return each frame's heads, and the full checks."""
    check, reported = ByColumn(full, quick if quick is None else ByColumn(quick)), []
    species = SpeciesFilter(check, itertools.count(1))
    for index in range(frames):
        heads = [(n, replace(HEAD, points=HEAD.points + 100 * n)) for n in range(index + 1)]
        sheep = species.update(picture(0), heads, index / fps)
        reported.append({int(head.box[0] // 100) for _, head in sheep})
    return reported, check.asked


def test_a_flock_is_reported_at_once_and_its_checks_are_rationed():
    reported, checked = parade({}, {})
    assert [len(heads) for heads in reported] == list(range(1, 31)) and checked == [0, 1, 2, 3]


@pytest.mark.parametrize(("quick", "fps"), [(None, 5), ({}, 0.1)])
def test_without_a_quick_net_or_in_a_time_lapse_every_head_is_checked_first(quick, fps):
    reported, checked = parade({9: -4}, quick, fps=fps)
    assert set(checked) == set(range(30)) and not any(9 in heads for heads in reported)


def test_a_device_that_falls_behind_gets_no_more_checks_for_that():
    assert len(parade({}, {}, frames=12, fps=0.6)[1]) <= 3 + 12 / 0.6 / 3


def test_a_dog_in_a_flock_is_not_reported_and_ends_the_rationing():
    reported, checked = parade({9: -4}, {9: -20})
    assert not any(9 in heads for heads in reported) and len(reported[-1]) == 29
    assert checked[checked.index(9) :][:4] == [9, 10, 11, 12]


def test_a_sheep_that_the_quick_net_doubts_waits_two_seconds():
    reported, _ = parade({}, {9: -20})
    assert [9 in heads for heads in reported].index(True) in (19, 20)


def test_a_dog_that_the_quick_net_lets_by_is_dropped_at_its_check():
    reported, _ = parade({3: -4}, {})
    assert 3 in reported[3] and 3 not in reported[-1]
