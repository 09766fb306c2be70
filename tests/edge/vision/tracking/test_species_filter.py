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
    calls = 0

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

    def __init__(self, margins):
        self.margins, self.asked = margins, []

    def margin(self, _, box):
        self.asked.append(column := int(box[0] // 100))
        return self.margins.get(column, 4)


def parade(margins=(), score=1.0, stay=999, frames=30, fps=5):
    """Head number n comes in frame n. Return each frame's heads, and the checks."""
    check, reported = ByColumn(dict(margins)), []
    species = SpeciesFilter(check, itertools.count(1))
    for index in range(frames):
        present = range(index + 1)[-stay:]
        heads = [(n, replace(HEAD, score=score, points=HEAD.points + 100 * n)) for n in present]
        sheep = species.update(picture(0), heads, index / fps)
        reported.append({int(head.box[0] // 100) for _, head in sheep})
    return reported, check.asked


def test_a_flocks_clear_faces_are_reported_at_once_and_checked_once():
    reported, checked = parade()
    assert [len(heads) for heads in reported] == list(range(1, 31)) and checked == list(range(30))


@pytest.mark.parametrize("fps", [0.1, 1, 5, 30])
@pytest.mark.parametrize("score", [0.85, 1])
def test_a_dog_in_a_flock_is_never_reported(score, fps):
    reported, _ = parade({9: -4}, score, frames=45, fps=fps)
    assert not any(9 in heads for heads in reported) and {8, 10} < reported[-1]


def test_in_a_rush_a_doubtful_head_waits_half_a_second():
    reported, _ = parade(score=0.85)
    assert [[n in heads for heads in reported].index(True) for n in (2, 9)] == [2, 12]


def test_doubtful_heads_that_flicker_cost_few_checks():
    assert len(parade(score=0.85, stay=2)[1]) <= 12


def test_in_a_time_lapse_no_head_waits():
    assert parade(score=0.85, stay=1, fps=0.1)[0] == [{n} for n in range(30)]


def test_a_rush_that_never_ends_only_puts_off_a_second_check():
    _, checked = parade(frames=130)
    assert checked[:100].count(5) == 1 and checked.count(5) == 2
