"""A flock in which every head changes from each frame to the next."""

from collections import Counter
from copy import copy
from itertools import count

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from barnsight.vision.angles import Pose
from barnsight.vision.boxes import NO_BOXES, iou
from barnsight.vision.detection import Detection
from barnsight.vision.nets.detector import propose
from barnsight.vision.picture import PlainPicture
from barnsight.vision.tracking.known_head import are_as_expected
from barnsight.vision.tracking.motion import CoarseFlow
from barnsight.vision.tracking.search_scheduler import SearchScheduler
from tests.support.faces import points

FPS, EDGE, COLUMNS, ROWS = 5, 200, 3, 2
FACES = COLUMNS * ROWS


def flock(two_sheep, index, absent=0):
    """The faces stretch, which no rigid movement explains, and the camera pans."""
    top = 30 + 25 * (index % 2)
    face = cv2.resize(
        two_sheep[top : 400 - top, 20:360], (EDGE, EDGE), interpolation=cv2.INTER_AREA
    )
    image = np.tile(face, (ROWS, COLUMNS, 1))
    image[:EDGE, : absent * EDGE] = 110
    pan = round(40 + 40 * np.sin(index / 2))
    return np.pad(image, [(0, 0), (pan, 80 - pan), (0, 0)], constant_values=110)


def by_place(faces):
    return sorted(faces, key=lambda face: (face.landmarks["nose"].y // EDGE, face.box[0]))


@pytest.mark.parametrize("fps", [FPS, 0.6])
def test_each_face_costs_one_pass_and_keeps_its_track_and_its_points(analyzer, two_sheep, fps):
    inputs, counting = Counter(), copy(analyzer)

    def counted(name, net):
        return lambda images: inputs.update({name: len(images)}) or net(images)

    nets = {name: counted(name, net) for name, net in analyzer.backend.nets.items()}
    counting.pipeline = analyzer.pipeline.with_nets(nets)
    follow = counting.follower(smoothing=False)
    tracks = [face.track for face in by_place(follow(flock(two_sheep, 0), 0))]
    inputs.clear()
    for index in range(1, 13):
        faces = by_place(follow(image := flock(two_sheep, index), index / fps))
        assert [face.track for face in faces] == tracks and len(faces) == FACES
    assert 12 * FACES <= inputs["pose"] <= 1.2 * 12 * FACES and inputs["species"] <= 1 + 4 / fps
    for face, alone in zip(faces, by_place(analyzer.analyze(image)), strict=True):
        assert np.linalg.norm(points(face) - points(alone), axis=1).mean() < 0.02 * alone.box[2]


@pytest.mark.parametrize("arrival", [5, 6, 7])
def test_a_newcomer_is_reported_within_a_second_and_goes_at_once(analyzer, two_sheep, arrival):
    follow = analyzer.follower()
    counts = [
        len(follow(flock(two_sheep, index, not arrival <= index < arrival + 5), index / FPS))
        for index in range(arrival + 6)
    ]
    assert [counts[arrival + later] for later in (-1, 4, 5)] == [FACES - 1, FACES, FACES - 1]


def test_small_heads_keep_their_tracks_when_the_camera_moves_by_more_than_their_size(
    analyzer, two_sheep
):
    blots = np.random.default_rng(0).integers(60, 180, (12, 36, 3), "u1")
    barn = cv2.resize(blots, (1440, 480), interpolation=cv2.INTER_CUBIC)
    face = cv2.resize(two_sheep[70:330, 60:320], (64, 64), interpolation=cv2.INTER_AREA)
    for top, left in [(60, 500), (200, 560), (200, 640), (340, 760)]:
        barn[top : top + 64, left : left + 64] = face
    follow = analyzer.follower()
    frames = [
        {head.track for head in follow.heads(barn[:, left : left + 848], index / FPS)}
        for index, left in enumerate([100, 160, 220, 160, 220, 280])
    ]
    assert len(frames[0]) == 4 and frames == [frames[0]] * 6


def test_a_busy_flock_is_searched_more_often_at_a_higher_frame_rate():
    def searches(fps):
        scheduler = SearchScheduler((64, 64))
        pictures = (PlainPicture(np.full((64, 64, 3), 50 * (n % 5), "u1")) for n in count())
        return sum(
            scheduler.next_search(next(pictures), index / fps, NO_BOXES, busy=True) is not None
            for index in range(12 * fps)
        )

    assert [searches(fps) for fps in (1, 5, 10, 30)] == [12, 15, 30, 33]


def test_a_sparing_search_still_finds_large_faces(analyzer, two_sheep):
    pipeline, scene = analyzer.pipeline, np.full((1080, 1920, 3), 110, "u1")
    for edge in (250, 400, 1000):
        scene[:edge, :edge] = cv2.resize(two_sheep[30:370, 20:360], (edge, edge))
        (face,) = pipeline(scene)
        boxes, _ = propose(pipeline.detector, scene, pipeline.min_proposal_score, sparing=True)
        assert iou(boxes[0], face.box) > 0.5


@pytest.mark.parametrize(
    ("shift", "neighbour", "is_same"), [(30, 200, True), (80, 300, False), (30, 60, False)]
)
def test_a_head_is_the_same_if_it_is_in_its_own_place_alone(shift, neighbour, is_same):
    box = np.array([0.0, 0, 100, 100])
    found, other = (box + np.array([by, 0, by, 0]) for by in (shift, neighbour))
    assert are_as_expected(found[None], np.array([box, other])) == [is_same]


@given(st.integers(-50, 50), st.integers(-50, 50))
def test_coarse_flow_follows_a_pan(two_sheep, right, down):
    grey, flow = np.tile(two_sheep[..., 1], (2, 1)), CoarseFlow()
    head = Detection(1, Pose(0, 0, 0), np.linspace([150, 170], [440, 460], 25), np.ones(25))
    flow.advance(grey)
    flow.advance(np.roll(grey, (down, right), axis=(0, 1)))
    ((moved, _),) = flow.moved([head])
    assert moved.points[0] - head.points[0] == pytest.approx([right, down], abs=3)
