import tests.support.training  # noqa: F401  # isort: skip

import pytest

from barnsight.vision.head import faces_of
from barnsight_training.labels.labelled import faces_in
from benchmarks.sliding_ears import EDGES, chosen, ear_changes, moves, watch
from benchmarks.video import held_out_photos


@pytest.fixture(scope="module")
def faces(data):
    """Every fourth of the benchmark's faces."""
    return chosen(faces_in(held_out_photos(data)))[::4]


@pytest.mark.parametrize("follow", [False, True])
@pytest.mark.parametrize("edge", EDGES)
def test_a_still_ear_that_slides_out_of_the_frame_stays_still(analyzer, faces, edge, follow):
    clips = [watch(analyzer, photo.image, face.box, edge, follow) for photo, face in faces]
    moved = [degrees for frames in clips for degrees in moves(frames)]
    assert len(moved) >= 8 and max(moved) <= 10
    seen = [face for frames in clips for heads in frames for face in faces_of(heads)]
    assert "frame_edge" in {ear.reason for face in seen for ear in face.ears.values()}
    if follow:
        assert sum(map(ear_changes, clips)) == 0
