"""Doing less work must lose no face. Each test plays a scripted scene."""

import itertools
from collections import Counter
from copy import copy
from dataclasses import replace

import cv2
import numpy as np
import pytest

from barnsight.cameras.video import read_video
from barnsight.commands.demo import CLIP
from barnsight.vision.tracking.near_misses import with_lower_odds
from tests.support.faces import left_to_right, points

FPS = 5


@pytest.fixture
def counting(analyzer):
    """An analyzer whose `calls` counts net runs, and whose `pixels` those that they were given."""
    counting = copy(analyzer)
    counting.calls, counting.pixels = Counter(), Counter()

    def counted(name):
        def run(images):
            counting.calls[name] += 1
            counting.pixels[name] += images.size // 3
            return getattr(analyzer.pipeline, name)(images)

        return run

    nets = {name: counted(name) for name in ("detector", "pose")}
    counting.pipeline = replace(analyzer.pipeline, **nets)
    return counting


@pytest.fixture(scope="module")
def straw():
    blots = np.random.default_rng(0).normal(120, 60, (60, 106, 1)) * (0.7, 0.9, 1)
    return np.clip(cv2.resize(blots, (1280, 720), interpolation=cv2.INTER_CUBIC), 0, 255).astype(
        "u1"
    )


@pytest.fixture
def with_sheep(two_sheep):
    def with_sheep(scene, left, top, edge):
        """The face is about half of `edge`."""
        scene = scene.copy()
        face = cv2.resize(two_sheep[30:370, 20:360], (edge, edge), interpolation=cv2.INTER_AREA)
        scene[top : top + edge, left : left + edge] = face
        return scene

    return with_sheep


def noisy(image, index, levels=4):
    cv2.setRNGSeed(index + 1)
    return cv2.add(image, cv2.randn(np.empty(image.shape, "i2"), (0,) * 3, (levels,) * 3), dtype=0)


def shaken(image, index):
    matrix = cv2.getRotationMatrix2D((640, 360), 3 * np.sin(index / 2), 1.15)
    matrix[:, 2] += 15 * np.cos(index / 2)
    return cv2.warpAffine(image, matrix, image.shape[1::-1])


SCENES = {
    "still": lambda image, _: image,
    "noisy": noisy,
    "shaking": shaken,
    "dim": lambda image, index: noisy(image // 4, index, 2),
}


@pytest.mark.parametrize("scene", SCENES)
@pytest.mark.parametrize(("edge", "company"), [(120, False), (120, True), (440, False)])
def test_a_new_face_is_reported_within_a_second(analyzer, straw, with_sheep, scene, edge, company):
    before = with_sheep(straw, 900, 300, 220) if company else straw
    after, follow = with_sheep(before, 300, 150, edge), analyzer.follower()
    # Well after the start, and at each phase of the searches.
    for arrival in (60, 76, 92):
        counts = [
            len(follow(SCENES[scene](after if index >= arrival else before, index), index / FPS))
            for index in range(0 if arrival == 60 else arrival - 12, arrival + 4)
        ]
        assert (counts[-5], counts[-1]) == (company, company + 1)


def test_a_large_face_that_is_slowly_uncovered_is_found(analyzer, straw, with_sheep):
    sheep, follow = with_sheep(straw, 300, 40, 640), analyzer.follower()
    for index in range(44):
        uncovered = 300 + min(16 * index, 640)
        faces = follow(np.hstack([sheep[:, :uncovered], straw[:, uncovered:]]), index / FPS)
    assert len(faces) == 1


def test_a_face_that_fades_in_too_slowly_to_notice_is_found(analyzer, straw, with_sheep):
    sheep, follow = with_sheep(straw, 300, 150, 200), analyzer.follower()
    for index in range(101):
        faces = follow(cv2.addWeighted(sheep, index / 100, straw, 1 - index / 100, 0), index / 2)
    assert len(faces) == 1


def test_a_motionless_sheep_is_never_lost_and_does_not_shimmer(analyzer, two_sheep):
    follow = analyzer.follower()
    frames = [follow(noisy(two_sheep, index, 5), index / 2) for index in range(260)]
    assert {tuple(sorted(face.track for face in faces)) for faces in frames} == {
        tuple(sorted(face.track for face in frames[0]))
    }
    faces = [left_to_right(faces)[0] for faces in frames]
    shapes = np.array([points(face) for face in faces])
    assert np.linalg.norm(shapes - shapes.mean(axis=0), axis=-1).mean() < 0.003 * faces[0].box[3]


@pytest.mark.parametrize("hidden_frames", [1, 2, 10])
def test_a_covered_face_goes_at_once_and_comes_back(analyzer, straw, with_sheep, hidden_frames):
    sheep, follow = with_sheep(straw, 300, 150, 240), analyzer.follower()
    frames = [sheep] * 11 + [straw] * hidden_frames + [sheep] * 15
    counts = [len(follow(frame, index / 25)) for index, frame in enumerate(frames)]
    assert counts[: 11 + hidden_frames] == [1] * 11 + [0] * hidden_frames and counts[-1] == 1


def test_a_motionless_face_whose_score_dips_for_a_moment_comes_back(analyzer, two_sheep):
    def dipping(crops):
        found = analyzer.pipeline.pose(crops)
        dip = with_lower_odds(analyzer.pipeline.min_head_score, 6) if 1 <= seconds < 2 else 1
        return found | {"head": dip * found.get("head", found["score"])}

    unsteady, counts = copy(analyzer), []
    unsteady.pipeline = replace(analyzer.pipeline, pose=dipping)
    follow = unsteady.follower()
    for seconds in np.arange(20) / FPS:
        counts.append(len(follow(two_sheep, seconds)))
    assert 0 in counts and counts[-1] == 2


@pytest.mark.parametrize("blur", [3, 4, 6])
def test_a_face_that_comes_into_focus_is_reported_within_a_second(
    analyzer, straw, with_sheep, blur
):
    sharp, follow = with_sheep(np.full_like(straw, 110), 300, 150, 100), analyzer.follower()
    frames = [cv2.GaussianBlur(sharp, (0, 0), blur)] * 10 + [sharp] * 4
    counts = [len(follow(frame, index / FPS)) for index, frame in enumerate(frames)]
    assert counts[-1] == 1


def test_an_ear_that_flicks_on_a_still_head_is_followed_at_once(analyzer, two_sheep):
    follow = analyzer.follower(smoothing=False)
    tip = left_to_right(follow(two_sheep, 0))[0].landmarks["right_ear_tip"]
    columns, rows = np.meshgrid(*(np.arange(n, dtype="f4") for n in two_sheep.shape[1::-1]))
    lift = 9 * np.exp(-((columns - tip.x) ** 2 + (rows - tip.y) ** 2) / 35**2)
    flicked = cv2.remap(two_sheep, columns, rows + lift.astype("f4"), cv2.INTER_LINEAR)
    assert tip.y - left_to_right(follow(flicked, 0.04))[0].landmarks["right_ear_tip"].y > 5


def test_following_gives_the_points_and_pose_of_a_full_analysis(analyzer):
    follow, errors, turns = analyzer.follower(smoothing=False), [], []
    for frame in itertools.islice(read_video(CLIP), 40):
        both = (follow(frame.image(), frame.seconds), analyzer.analyze(frame.image()))
        for a, b in zip(*map(left_to_right, both), strict=True):
            errors.append(np.linalg.norm(points(a) - points(b), axis=1).mean() / b.box[2])
            turns.append(np.abs(np.subtract(a.pose, b.pose)).max())
    assert np.mean(errors) < 0.006 and np.mean(turns) < 1.5


@pytest.mark.parametrize("scene", ["still", "noisy"])
def test_an_empty_still_scene_is_searched_once(counting, straw, scene):
    follow = counting.follower()
    follow(SCENES[scene](straw, 0), 0)
    at_first = counting.calls.copy()
    assert not any(follow(SCENES[scene](straw, index), index / FPS) for index in range(1, 75))
    assert counting.calls == at_first


def test_a_small_change_is_searched_only_where_it_is(counting, straw):
    follow = counting.follower()
    follow(straw, 0)
    whole = counting.pixels["detector"]
    follow(cv2.putText(straw.copy(), "06:12", (20, 40), 0, 1, (255,) * 3, 3), 1)
    assert 0 < counting.pixels["detector"] - whole < whole / 4


@pytest.mark.parametrize("shape", [(1, 1), (2, 9), (3, 5000), (5000, 3), (33, 65)])
def test_frames_of_any_shape_and_a_clock_that_starts_again_are_taken(analyzer, two_sheep, shape):
    follow, rng = analyzer.follower(), np.random.default_rng(0)
    for seconds in range(100, 104):
        assert follow(rng.integers(256, size=(*shape, 3), dtype="u1"), seconds) == []
    assert follow(np.zeros_like(two_sheep), 105) == [] and len(follow(two_sheep, 0)) == 2
