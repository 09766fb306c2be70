import cv2
import numpy as np
import pytest

from barnsight.bundle.landmarks import CORE, MIRROR_ORDER
from tests.support.faces import left_to_right, points


def test_names_and_signs_are_the_contracts(analyzer, two_sheep):
    frontal, turned = left_to_right(analyzer.analyze(two_sheep))
    at = frontal.landmarks
    assert at["right_ear_tip"].x < at["right_eye"].x < at["nose"].x < at["left_eye"].x
    assert at["crown"].y < at["right_eye"].y < at["nose"].y < at["mouth"].y
    assert abs(frontal.pose.yaw) < 5 and -35 < turned.pose.yaw < -12
    core = points(frontal)[:CORE]
    assert frontal.box == pytest.approx((*core.min(axis=0), *np.ptp(core, axis=0)))
    assert frontal.track is None and at["nose"].confidence > 0.5
    unlabelled = tuple(name for name in at if at[name].confidence is None)
    assert unlabelled == analyzer.bundle.manifest.inferred


def test_a_mirror_negates_yaw_and_swaps_names(analyzer, two_sheep):
    face = left_to_right(analyzer.analyze(two_sheep))[1]
    twin = left_to_right(analyzer.analyze(two_sheep[:, ::-1]))[0]
    assert twin.pose == pytest.approx(face.pose.mirrored(), abs=2)
    back = points(twin)[MIRROR_ORDER] * [-1, 1] + [two_sheep.shape[1] - 1, 0]
    assert np.abs(back - points(face)).mean() < 1.5


def test_turning_a_frontal_face_clockwise_adds_roll(analyzer, two_sheep):
    turn = cv2.getRotationMatrix2D((190, 200), -20, 1)
    before, after = (
        left_to_right(analyzer.analyze(image))[0].pose.roll
        for image in (two_sheep, cv2.warpAffine(two_sheep, turn, (400, 400)))
    )
    assert after - before == pytest.approx(20, abs=3)


@pytest.mark.parametrize("face_pixels", [48, 100, 400, 1000])
def test_faces_of_any_size_are_placed_in_full_frame_pixels(analyzer, two_sheep, face_pixels):
    face = left_to_right(analyzer.analyze(two_sheep))[0]
    scale = face_pixels / np.mean(face.box[2:])
    shift = (960, 540) - scale * (np.array(face.box[:2]) + np.array(face.box[2:]) / 2)
    source = cv2.GaussianBlur(two_sheep[:, :360], (0, 0), 0.3 / scale)
    frame = cv2.warpAffine(source, np.column_stack([np.eye(2) * scale, shift]), (1920, 1080))
    (found,) = analyzer.analyze(frame)
    errors = np.linalg.norm(points(found) - (points(face) * scale + shift), axis=1)
    assert errors[:CORE].mean() < 0.025 * face_pixels


def test_a_covered_point_loses_confidence(analyzer, two_sheep):
    tip = left_to_right(analyzer.analyze(two_sheep))[0].landmarks["right_ear_tip"]
    covered = cv2.circle(two_sheep.copy(), (int(tip.x), int(tip.y)), 35, (90, 110, 120), -1)
    hidden = left_to_right(analyzer.analyze(covered))[0].landmarks["right_ear_tip"]
    assert hidden.confidence < 0.5 < tip.confidence


def test_a_grey_image_is_enough(analyzer, two_sheep):
    assert len(analyzer.analyze(cv2.cvtColor(two_sheep, cv2.COLOR_BGR2GRAY))) == 2


@pytest.mark.parametrize("shape", [(1, 1), (3, 5000), (5000, 3), (33, 65), (720, 1280)])
def test_noise_of_any_shape_holds_no_head(analyzer, shape):
    assert (
        analyzer.heads(np.random.default_rng(0).integers(256, size=(*shape, 3), dtype="u1")) == []
    )


@pytest.mark.parametrize("image", [None, "a.jpg", np.zeros((9, 9, 3)), np.zeros((0, 9, 3), "u1")])
def test_what_is_no_image_is_refused(analyzer, image):
    with pytest.raises((TypeError, ValueError), match="Expected"):
        analyzer.analyze(image)
