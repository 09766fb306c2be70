"""The same faults in every format of labels."""

from tests.support.training import RECIPE, write_coco  # isort: skip

import json
from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from barnsight import BarnsightError, Pose
from barnsight.bundle.landmarks import CORE, LANDMARKS, MIRROR_ORDER
from barnsight.settings.yaml_file import read_yaml
from barnsight_training.labels.coco import read_faces
from barnsight_training.labels.files import merged, read_labels
from barnsight_training.labels.labelled import faces_in
from barnsight_training.labels.place_checks import check_places
from barnsight_training.labels.point_checks import check_points
from barnsight_training.labels.template import HEAD, projected
from barnsight_training.recipe import Recipe

NAMES = LANDMARKS[:CORE]
WIDTH, HEIGHT = 400, 300
MIRRORED = MIRROR_ORDER[:CORE]


def flock(count=20):
    """Faces of about 130 px in the middle of the photo, labelled a little loosely."""
    rng = np.random.default_rng(0)
    poses = rng.uniform((-35, -15, -15), (35, 15, 15), (count, 3))
    shapes = np.array([projected(HEAD[:CORE], Pose(*pose)) for pose in poses])
    return (200, 150) + 180 * shapes + rng.normal(0, 1, shapes.shape)


def as_coco(folder, shapes, size=(), names=NAMES):
    fields = dict(zip(("width", "height"), size, strict=False))
    return write_coco(folder / "a.json", names, {"ewe.jpg": (fields, shapes)})


def as_xml(folder, shapes, size=(), names=range(CORE)):
    stated = "width='{}' height='{}'".format(*size) if size else ""
    boxes = "".join(
        "<box left='10' top='10' width='290' height='250'>"
        + "".join(
            f"<part name='{name}' x='{x}' y='{y}'/>"
            for name, (x, y) in zip(names, shape, strict=True)
        )
        + "</box>"
        for shape in shapes
    )
    image = f"<image file='ewe.jpg' {stated}>{boxes}</image>"
    (folder / "a.xml").write_text(f"<dataset><images>{image}</images></dataset>")
    return folder / "a.xml"


def as_pts(folder, shapes):
    for number, shape in enumerate(shapes):
        rows = "".join(f"{x + 1} {y + 1}\n" for x, y in shape)
        (folder / f"ewe_{number:02}.pts").write_text(f"n_points: {CORE}\n{{\n{rows}}}")
    return folder


def save_photo(folder, orientation=1, size=(WIDTH, HEIGHT), kind="JPEG"):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.new("RGB", size).save(folder / "ewe.jpg", kind, exif=exif)


def edit(file, change):
    coco = json.loads(file.read_text())
    change(coco)
    file.write_text(json.dumps(coco))
    return file


def faces_of(labels, order=()):
    return [face for _, face in faces_in(read_labels(labels, {}, order))]


def points_of(labels, order=()):
    return np.array([face.points[:CORE] for face in faces_of(labels, order)])


@pytest.fixture
def folder(tmp_path):
    save_photo(tmp_path)
    return tmp_path


@pytest.fixture(scope="module")
def two_shapes(analyzer, two_sheep):
    return np.array([head.points[:CORE] for head in analyzer.pipeline(two_sheep)])


@pytest.fixture(params=[as_coco, as_xml, as_pts])
def write(request):
    return request.param


@pytest.mark.parametrize(
    ("order", "cause"),
    [
        ([6, 7, 2, 3, 1, 4, 0, 5], "do not form sheep's faces"),
        (MIRRORED, "left and right are not the animal's own"),
        ([0, 1, 2, 3, 4, 5, 7, 6], "nose and mouth are swapped"),
        ([0, 2, 1, 3, 4, 5, 6, 7], "right_ear_base and right_eye are swapped"),
        ([1, 0, 2, 3, 5, 4, 6, 7], "Correct the points' names"),
        ([5, 1, 2, 3, 4, 0, 6, 7], "right_ear_tip and left_ear_tip are swapped"),
    ],
)
def test_points_in_another_order_are_refused(folder, write, order, cause):
    with pytest.raises(BarnsightError, match=cause):
        faces_of(write(folder, flock()[:, order]))


def test_one_odd_face_is_left_out_by_name_and_many_are_refused(folder, write, caplog):
    shapes = flock()
    shapes[3] = shapes[3, MIRRORED]
    (photo,) = read_labels(write(folder, shapes), {}, ())
    assert (len(photo.faces), len(photo.unclear)) == (19, 1) and "see ewe.jpg" in caplog.text
    shapes[4:8] = shapes[4:8, MIRRORED]
    with pytest.raises(BarnsightError, match="5 of 20 faces"):
        faces_of(write(folder, shapes))


def test_mirrored_profiles_show_by_the_eye_that_is_hidden(folder):
    def hide(eye):
        def change(coco):
            coco["annotations"][0]["keypoints"][3 * LANDMARKS.index(eye) + 2] = 1

        return change

    shape = (200, 150) + 180 * projected(HEAD[:CORE], Pose(88, 0, 0))
    assert len(faces_of(edit(as_coco(folder, [shape]), hide("left_eye")))) == 1
    with pytest.raises(BarnsightError, match="animal's own"):
        faces_of(edit(as_coco(folder, [shape[MIRRORED]]), hide("right_eye")))


@pytest.mark.parametrize("write", [as_coco, as_xml])
@pytest.mark.parametrize(
    "spell",
    [
        lambda name: name.replace("_", " ").title(),
        lambda name: name.title().replace("_", ""),
        lambda name: "-".join(reversed(name.upper().split("_"))),
        lambda name: name.replace("left", "L").replace("right", "R"),
    ],
)
def test_names_tell_the_order_however_they_are_spelt(folder, write, spell):
    labels = write(folder, flock(2)[:, ::-1], names=[spell(name) for name in NAMES[::-1]])
    assert points_of(labels) == pytest.approx(flock(2))


@pytest.mark.parametrize("names", [[], list("12345678")])
def test_coco_points_without_names_follow_point_order(folder, names):
    labels = as_coco(folder, flock(2)[:, ::-1], names=names)
    assert points_of(labels, NAMES[::-1]) == pytest.approx(flock(2))


@pytest.mark.parametrize("change", [lambda s: 2 * s, lambda s: s - (0, 150), lambda s: s + 900])
def test_faces_outside_the_photo_are_refused(folder, write, change):
    with pytest.raises(BarnsightError, match=r"ewe\.jpg has labels outside its 400 by 300"):
        faces_of(write(folder, change(flock(2))))


def test_an_ear_that_the_edge_cuts_off_is_no_fault(folder, write):
    (shape,) = flock(1)
    assert len(faces_of(write(folder, [shape - (shape[0, 0] + 15, 0)]))) == 1


@pytest.mark.parametrize("write", [as_coco, as_xml])
def test_a_photo_of_another_size_than_stated_is_refused(folder, write):
    for size in ((WIDTH, HEIGHT), (0, 0)):
        assert len(faces_of(write(folder, flock(1), size))) == 1
    with pytest.raises(BarnsightError, match="400 by 300 pixels, and its labels say 320 by 240"):
        faces_of(write(folder, flock(1), (320, 240)))


def test_a_missing_photo_is_named(tmp_path, write):
    with pytest.raises(BarnsightError, match=r"ewe\.jpg of .* is missing|no photo beside it"):
        faces_of(write(tmp_path, flock(1)))


@pytest.mark.parametrize("orientation", [2, 3, 6])
def test_a_photo_that_tools_turn_differently_is_named(folder, write, orientation):
    save_photo(folder, orientation)
    with pytest.raises(BarnsightError, match=r"ewe\.jpg is turned by an EXIF tag"):
        faces_of(write(folder, flock(1)))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
def test_a_stated_size_shows_that_a_turned_photo_was_labelled_upright(folder, kind):
    save_photo(folder, 6, (HEIGHT, WIDTH), kind)
    (photo,) = read_labels(as_coco(folder, flock(1), (WIDTH, HEIGHT)), {}, ())
    assert photo.image.shape[:2] == (HEIGHT, WIDTH)
    with pytest.raises(BarnsightError, match="turned by an EXIF tag"):
        faces_of(as_coco(folder, flock(1), (HEIGHT, WIDTH)))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda image: cv2.resize(image, None, fx=1.5, fy=1.5), "resized"),
        (lambda image: cv2.resize(image, None, fx=1.33, fy=1), "stretched"),
        (lambda image: cv2.resize(image, (image.shape[1],) * 2), "stretched"),
        (lambda image: np.pad(image, ((90, 90), (0, 0), (0, 0))), "padded or cropped"),
        (lambda image: np.pad(image, ((0, 0), (200, 200), (0, 0))), "padded or cropped"),
        (lambda image: image[:, ::-1], "mirrored"),
        (lambda image: image[::-1, ::-1], "turned"),
    ],
)
def test_a_photo_that_was_changed_after_labelling_shows_by_its_faces(
    folder, write, two_sheep, two_shapes, change, cause
):
    labels = write(folder, two_shapes)
    cv2.imwrite(str(folder / "ewe.jpg"), two_sheep)
    assert len(faces_of(labels)) == 2
    cv2.imwrite(str(folder / "ewe.jpg"), change(two_sheep))
    with pytest.raises(BarnsightError, match=f"were {cause} after labelling"):
        faces_of(labels)


def test_points_in_percent_are_refused(folder, write, two_sheep, two_shapes):
    cv2.imwrite(str(folder / "ewe.jpg"), two_sheep)
    with pytest.raises(BarnsightError, match=r"in percent\. Give them in pixels"):
        faces_of(write(folder, 100 * two_shapes / two_sheep.shape[1::-1]))


def test_points_measured_from_their_box_are_refused(folder, two_sheep, two_shapes):
    cv2.imwrite(str(folder / "ewe.jpg"), two_sheep)
    shape = two_shapes[1]
    box = [*shape.min(axis=0), *np.ptp(shape, axis=0)]
    labels = as_coco(folder, [shape - box[:2]])
    with pytest.raises(BarnsightError, match="measured from their box"):
        faces_of(edit(labels, lambda coco: coco["annotations"][0].update(bbox=box)))
    for write in (as_xml, as_pts):
        with pytest.raises(BarnsightError, match="its points are shifted"):
            faces_of(write(folder, [shape - box[:2]]))


def with_a_missed_face(folder, image, photos):
    """Label, in copies of the image, only a blank strip below it, where no net sees a face."""
    blank = np.pad(image, ((0, HEIGHT), (0, 0), (0, 0)))
    shape = (200, len(image) + 150) + 110 * projected(HEAD[:CORE], Pose(-60, 0, 40))
    names = [f"{number}.jpg" for number in range(photos)]
    for name in names:
        cv2.imwrite(str(folder / name), blank)
    return write_coco(folder / "a.json", NAMES, dict.fromkeys(names, ({}, [shape])))


def test_labels_that_lie_elsewhere_are_refused_once_three_photos_show_it(folder, two_sheep):
    assert len(faces_of(with_a_missed_face(folder, two_sheep, 2))) == 2
    with pytest.raises(BarnsightError, match=r"lie elsewhere.*names its own photo.*See .*0\.jpg"):
        faces_of(with_a_missed_face(folder, two_sheep, 3))


def test_missed_faces_pass_alone_in_a_crowd_or_beside_boxed_heads(folder, two_sheep):
    for image in (np.zeros_like(two_sheep), np.hstack([two_sheep] * 2)):
        assert len(faces_of(with_a_missed_face(folder, image, 3))) == 3

    def box_the_others(coco):
        box = {"category_id": 1, "bbox": [0, 0, *two_sheep.shape[1::-1]]}
        coco["annotations"] += [box | {"image_id": number} for number in range(3)]

    assert len(faces_of(edit(with_a_missed_face(folder, two_sheep, 3), box_the_others))) == 3


def test_the_public_labels_are_refused_on_each_others_photos(data):
    source = data / "sheep-faces/faces.json"
    every = read_faces(source, source.parent, {})
    photos = [photo for photo in every if photo.stated_size == (1280, 960)][::5]
    check_places(photos, source)
    with pytest.raises(BarnsightError, match="names its own photo"):
        check_places([replace(a, path=b.path) for a, b in pairwise(photos)], source)


def test_a_face_has_one_size_whatever_box_its_tool_gives_it(folder):
    (shape,) = flock(1)
    tight = [*shape.min(axis=0), *np.ptp(shape, axis=0)]
    sizes = [faces_of(write(folder, [shape]))[0].size for write in (as_coco, as_xml, as_pts)]
    for box in (tight, [0, 0, WIDTH, HEIGHT]):
        labels = edit(as_coco(folder, [shape]), lambda c, b=box: c["annotations"][0].update(bbox=b))
        sizes.append(faces_of(labels)[0].size)
    assert sizes == pytest.approx([1.09 * np.mean(tight[2:])] * 5)


def test_a_face_that_two_files_give_counts_once(folder):
    files = as_coco(folder, flock(3)), as_xml(folder, flock(3).round())
    (photo,) = merged([photo for file in files for photo in read_labels(file, {}, ())])
    assert len(photo.faces) == 3


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda coco: coco["images"].append({"id": 0}), "images have the same id"),
        (lambda coco: coco["images"][0].update(complete="false"), "neither true nor false"),
        (lambda coco: coco["annotations"][0].update(image_id=7), "unlisted image"),
        (lambda coco: coco["annotations"][0].update(bbox=[9, 9, -5, 5]), "needs a left"),
        (lambda coco: coco["annotations"][0]["keypoints"].extend([1, 1, 0.9]), "0, 1 or 2"),
        (lambda coco: coco["annotations"][0]["keypoints"].extend([1, 1, 2]), "has 9 points"),
        (lambda coco: coco["categories"][0]["keypoints"].pop(), r"lacks the points \['mouth'\]"),
    ],
)
def test_a_fault_in_a_coco_file_is_named(folder, change, cause):
    with pytest.raises(BarnsightError, match=rf"a\.json.*{cause}"):
        faces_of(edit(as_coco(folder, flock(1)), change))


def test_model_made_labels_are_checked_too(folder):
    bad = as_coco(folder, flock(1)[:, MIRRORED])
    with pytest.raises(BarnsightError, match="animal's own"):
        Recipe(labels=[as_xml(folder, flock(1))]).model_copy(update={"model_labels": [bad]}).photos(
            folder
        )


def test_the_public_labels_and_the_projects_own_pass_whole(data, caplog):
    shipped = read_yaml(RECIPE.with_name("recipe.yaml"), Recipe)
    assert len(faces_in(shipped.photos(data))) == 457 + 1044 + 338 + 537 + 169
    barn = RECIPE.parents[2] / "benchmarks/own-flock-model-labelled.json"
    check_points(read_faces(barn, data, {}), barn)
    assert "left out" not in caplog.text
