"""Only sheep, by the shipped bundle on photos that no stage trained on."""

from dataclasses import replace

import pytest

from barnsight.cameras.photos import read_photo


@pytest.mark.parametrize(("species", "count"), [("cow", 20), ("dog", 60), ("pig", 20)])
def test_other_animals_give_no_head_in_photos_or_in_video(analyzer, data, species, count):
    unchecked = replace(analyzer.pipeline, species=None)
    photos = map(read_photo, sorted((data / "lookalikes/test" / species).iterdir())[:count])
    alike = [photo for photo in photos if unchecked.heads(photo)]
    assert len(alike) >= 4
    assert sum(bool(analyzer.heads(photo)) for photo in alike) <= 1
    assert sum(bool(analyzer.follower().heads(photo, 0)) for photo in alike) <= 1
