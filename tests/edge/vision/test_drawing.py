from dataclasses import replace

import numpy as np
import pytest

from barnsight import Ear
from barnsight.vision.captions import Captions
from barnsight.vision.drawing import draw_heads, draw_marks
from tests.support.faces import head_at, head_with

WHITE, CYAN, CAPTION = (255, 255, 255), (255, 255, 0), (30, 30, 30)
SQUARE = np.array([[0, 0], [50, 0], [50, 50], [0, 50]], float)


def test_captions_in_a_crowd_cover_no_face_and_not_each_other():
    corners = [(x, y) for x in (0, 60, 120, 180) for y in (0, 60, 120)]
    canvas = np.zeros((260, 330, 3), np.uint8)
    captions = Captions(canvas, [SQUARE + corner for corner in corners])
    for corner in corners:
        before = (canvas == CAPTION).all(axis=2)
        assert captions.write("#1", np.add(corner, (25, 0)), 300, 0.4, WHITE)
        # A leading line may cross a caption, but no more than that.
        assert (canvas[before] != CAPTION).any(axis=1).sum() < 150
    assert not any((canvas[y : y + 50, x : x + 50] == CAPTION).all(2).any() for x, y in corners)


@pytest.mark.parametrize("anchor", [(25, 25), (-500, -500), (500, 500)])
def test_a_caption_without_room_is_left_out(anchor):
    canvas = np.zeros((50, 50, 3), np.uint8)
    assert not Captions(canvas, [SQUARE]).write("#1", np.array(anchor), 60, 0.4, WHITE)
    assert not canvas.any()


def test_only_a_measured_ear_gets_a_line_and_a_caption(analyzer, two_sheep):
    face = min(analyzer.analyze(two_sheep), key=lambda face: face.box[0])
    face = replace(face, ears={"left": Ear(12, None), "right": Ear(None, None, "unsure")})
    drawn = draw_heads(np.zeros_like(two_sheep), [head_with(face)])
    for side, measured in (("left", True), ("right", False)):
        ends = [face.landmarks[f"{side}_ear_{part}"][:2] for part in ("base", "tip")]
        x, y = np.rint(np.mean(ends, axis=0)).astype(int)
        assert (drawn[y - 2 : y + 3, x - 2 : x + 3] == CYAN).all(axis=2).any() == measured
    other = replace(face, ears=face.ears | {"left": Ear(-40, None)})
    assert (draw_heads(np.zeros_like(two_sheep), [head_with(other)]) != drawn).any()


@pytest.mark.parametrize("track", [None, 7])
def test_a_head_without_a_face_is_an_empty_yellow_box_with_its_track(track):
    black = np.zeros((200, 200, 3), np.uint8)
    drawn = draw_heads(black, [head_at(track, 100, 100, 80, faceless=True)])
    blue, green, red = drawn[100, 60]
    assert blue == 0 and min(green, red) > 150 and not drawn[80:137, 64:137].any()
    assert (drawn == CAPTION).all(axis=2).any() == bool(track) and not black.any()
    assert draw_marks(black, [head_at(track, 200, 200, 160)], scale=0.5)[100, 60].min() > 150
