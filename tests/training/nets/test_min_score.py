from tests.support.training import RECIPE  # isort: skip

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from barnsight.settings.yaml_file import read_yaml
from barnsight_training.labels.labelled import Photo
from barnsight_training.nets.min_score import min_score
from barnsight_training.recipe import Recipe


@pytest.mark.parametrize(
    ("false_scores", "least"), [([0.9, 0.6], 0.5), ([0.99, 0.9, 0.8, 0.715, 0.6], 0.72)]
)
def test_it_lets_through_one_false_head_in_a_hundred_views(false_scores, least):
    waiting = list(false_scores)

    def heads(_):
        return [SimpleNamespace(score=waiting.pop())] if waiting else []

    pipeline = SimpleNamespace(heads=heads, min_head_score=0.5)
    photo = Photo(Path("wall"), 1)
    photo.image = np.zeros((9, 9, 3), np.uint8)
    assert min_score(np.random.default_rng(0), pipeline, [photo] * 50) == least


def test_the_photos_that_set_it_are_neither_trained_nor_tested_on(data):
    recipe = read_yaml(RECIPE, Recipe).model_copy(update={"score_fold": 1})
    photos = recipe.training_photos(recipe.photos(data))
    assert {photo.fold for photo in photos if photo.sheepless} == {2, 3, 4}
    with pytest.raises(ValueError, match="Choose another fold"):
        Recipe(labels=["a"], score_fold=0)
