"""Which heads the detector is taught to find."""

import tests.support.training  # noqa: F401  # isort: skip

import json

import cv2
import numpy as np
import pytest

from barnsight.vision.boxes import centre, extent
from barnsight.vision.crops import Window
from barnsight_training.labels.coco import read_faces
from barnsight_training.labels.files import merged
from barnsight_training.nets.detector_task import TILE_PIXELS, _tile

BOXES = {
    "unclear_head": [20, 20, 40, 40],
    "head_from_behind": [100, 20, 40, 40],
    "head_without_face": [110, 110, 40, 40],
    "other_species": [60, 100, 40, 40],
    "sheep_face": [10, 110, 20, 20],
}
WHOLE = Window(np.full(2, (TILE_PIXELS - 1) / 2), 1, TILE_PIXELS)


@pytest.fixture
def photo(tmp_path):
    """Labelled twice, as by two files."""
    cv2.imwrite(str(tmp_path / "pen.png"), np.zeros((TILE_PIXELS, TILE_PIXELS), np.uint8))
    coco = {
        "images": [{"id": 0, "file_name": "pen.png", "complete": True}],
        "categories": [{"id": name, "name": name} for name in BOXES],
        "annotations": [{"image_id": 0, "category_id": n, "bbox": box} for n, box in BOXES.items()],
    }
    (tmp_path / "heads.json").write_text(json.dumps(coco))
    (photo,) = merged(2 * read_faces(tmp_path / "heads.json", tmp_path, {}))
    return photo


def test_every_sheeps_head_is_a_target_once_and_another_species_is_background(photo):
    tile = _tile(photo, WHOLE)
    middles = np.array([[40, 40], [120, 40], [130, 130]])
    assert centre(np.array(tile.boxes)) == pytest.approx(middles, abs=1)
    assert tile.known[15, 10]


def test_a_box_of_no_such_category_is_neither_a_target_nor_background(photo):
    tile = _tile(photo, WHOLE)
    assert not tile.known[15, 2] and tile.known[10, 2]


def test_the_category_says_whether_a_head_is_known_to_show_no_face(photo):
    assert [head.faceless for head in photo.heads_without_points] == [False, True, True]


def test_a_rotated_heads_box_keeps_its_size(photo):
    window = Window(np.array([80.0, 40.0]), 1, TILE_PIXELS, clockwise_degrees=45)
    boxes = np.array(_tile(photo, window).boxes[:2])
    assert extent(boxes) == pytest.approx(np.full((2, 2), 40), abs=1)
