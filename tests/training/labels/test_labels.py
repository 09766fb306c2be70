from tests.support.training import write_coco  # isort: skip

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from barnsight import BarnsightError, Pose
from barnsight.bundle.landmarks import CORE, LANDMARKS, MIRROR_ORDER
from barnsight.vision.crops import Window
from barnsight_training.labels.coco import add_further_points, read_faces
from barnsight_training.labels.labelled import (
    LabelledFace,
    Photo,
    labelled_by_people,
    learnt_from_labels,
)
from barnsight_training.labels.template import HEAD, RIGID

poses = st.builds(Pose, st.floats(-95, 95), st.floats(-45, 30), st.floats(-40, 40))
CORE_FLAGS = np.where(np.arange(25) < CORE, 2, 0)


def seen(pose):
    turned = HEAD @ pose.matrix().T
    return 300 + 1000 * turned[:, :2] / (5 + turned[:, 2:])


def grown(points):
    return LabelledFace.from_points(points * (CORE_FLAGS > 0)[:, None], CORE_FLAGS)


@given(poses)
def test_eight_points_give_the_pose_and_the_other_points(pose):
    face = grown(seen(pose))
    assert face.pose == pytest.approx(pose, abs=1.5)
    assert face.points[RIGID] == pytest.approx(seen(pose)[RIGID], abs=1.5)


@given(poses, st.booleans(), st.floats(-30, 30))
def test_a_window_changes_the_pose_as_it_changes_the_points(pose, mirrored, degrees):
    window = Window(np.array([280, 310]), 0.5, 128, mirrored, degrees)
    points = window.from_image(seen(pose))[MIRROR_ORDER if mirrored else slice(None)]
    assert grown(points).pose.matrix() == pytest.approx(
        window.pose_from_image(pose).matrix(), abs=0.03
    )


def test_an_ear_takes_its_edges_along_and_leaves_the_cheeks():
    points = seen(Pose(0, 0, 0))
    level = grown(points)
    points[0] = points[1] + np.array([0, 70])
    lop = grown(points)
    top, bottom = LANDMARKS.index("right_ear_top"), LANDMARKS.index("right_ear_bottom")
    assert lop.points[RIGID] == pytest.approx(level.points[RIGID]) and lop.pose == level.pose
    assert (
        level.points[top, 1] < level.points[bottom, 1]
        and lop.points[top, 0] < lop.points[bottom, 0]
    )


def test_with_25_labels_one_stray_point_does_not_turn_the_pose():
    points = seen(Pose(30, -10, 5))
    points[LANDMARKS.index("left_jaw")] += 150
    assert LabelledFace.from_points(points, np.full(25, 2)).pose == pytest.approx(
        (30, -10, 5), abs=2
    )


def test_points_are_matched_by_name_in_any_order(tmp_path):
    points, order = seen(Pose(20, 0, 0)), [7, 0, 5, 2, 1, 6, 3, 4]
    names = [LANDMARKS[index] for index in order]
    file = write_coco(tmp_path / "a.json", names, {"a.jpg": ({"fold": 3}, [points[order]])})
    file.write_text(file.read_text(), "utf-8-sig")
    (photo,) = read_faces(file, tmp_path, {})
    assert photo.fold == 3 and photo.faces[0].points[:CORE] == pytest.approx(points[:CORE])


def test_other_names_are_refused_with_the_names(tmp_path):
    names = [*LANDMARKS[:7], "lips"]
    file = write_coco(tmp_path / "a.json", names, {"a.jpg": ({}, [seen(Pose(0, 0, 0))[:CORE]])})
    with pytest.raises(BarnsightError, match=r"\['lips'\] are unknown.* nose, mouth"):
        read_faces(file, tmp_path, {})


@pytest.mark.parametrize("text", ["", "[]", '{"images": []}', '{"images": [3]}'])
def test_a_file_that_is_not_coco_is_named(tmp_path, text):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(BarnsightError, match=r"a\.json is no usable COCO keypoints file"):
        read_faces(tmp_path / "a.json", tmp_path, {})


def test_only_a_complete_photo_has_background_away_from_its_faces(tmp_path):
    face, wool, blur = (
        grown(seen(Pose(0, 0, 0))),
        np.array([0, 0, 50, 50]),
        np.array([60, 0, 99, 40]),
    )
    complete = Photo(tmp_path, 1, [face], [blur], complete=True)
    assert complete.is_background(wool)
    assert not complete.is_background(face.box) and not complete.is_background(blur)
    assert not Photo(tmp_path, 1, [face]).is_background(wool)


def label_crown(folder, nose_shift):
    """Return a photo with two faces, to which a second file adds a crown near the second's nose."""
    shapes = [seen(Pose(0, 0, 0))[:CORE] + np.array([x, 0]) for x in (0, 500)]
    file = write_coco(folder / "faces.json", LANDMARKS[:CORE], {"ewes.png": ({}, shapes)})
    photos = read_faces(file, folder, {})
    write_coco(folder / "more.json", ["crown"], {"ewes.png": ({}, [[(801, 42)]])})
    coco = json.loads((folder / "more.json").read_text())
    coco["annotations"][0]["face"] = (shapes[1][LANDMARKS.index("nose")] + nose_shift).tolist()
    (folder / "more.json").write_text(json.dumps(coco))
    before = list(photos[0].faces)
    add_further_points(photos, folder / "more.json", folder)
    return before, photos[0].faces


def test_further_points_join_the_face_with_that_nose_and_leave_its_pose(tmp_path):
    before, (other, face) = label_crown(tmp_path, nose_shift=2)
    crown = LANDMARKS.index("crown")
    assert face.points[crown].tolist() == [801, 42] and face.visible[crown]
    assert face.labelled.sum() == CORE + 1 and other is before[0]
    assert face.pose == before[1].pose
    assert np.array_equal(face.points[:CORE], before[1].points[:CORE])


def test_further_points_of_no_labelled_face_are_refused(tmp_path):
    with pytest.raises(BarnsightError, match="belongs to no labelled face"):
        label_crown(tmp_path, nose_shift=200)


def test_points_that_a_model_added_to_peoples_faces_are_not_peoples(tmp_path):
    def by_people(*faces):
        return np.flatnonzero(labelled_by_people([(None, face) for face in faces])).tolist()

    whole = LabelledFace.from_points(seen(Pose(0, 0, 0)), np.full(25, 2))
    _, (_, crowned) = label_crown(tmp_path, nose_shift=0)
    assert by_people(replace(whole, by_model=True)) == []
    assert by_people(crowned, replace(whole, by_model=True)) == list(range(CORE))
    assert by_people(crowned, whole) == list(range(25))


@pytest.mark.parametrize(
    ("whole", "others", "learnt"), [(2, 2, CORE), (3, 2, 25), (200, 900, CORE), (201, 900, 25)]
)
def test_a_point_is_learnt_from_most_faces_or_from_enough(whole, others, learnt):
    points = seen(Pose(0, 0, 0))
    faces = [LabelledFace.from_points(points, np.full(25, 2))] * whole + [grown(points)] * others
    assert learnt_from_labels([(None, face) for face in faces]).sum() == learnt
