"""`edge-train teach`, with scripted nets for a teacher."""

from tests.support.training import write_coco  # isort: skip

import json

import cv2
import numpy as np
import pytest

import barnsight
from barnsight.bundle.landmarks import CORE, LANDMARKS
from barnsight_training import cli
from barnsight_training.labels.coco import read_faces
from barnsight_training.labels.template import HEAD
from tests.support.painted import scene, with_scripted_nets

SURE, DOUBTFUL, AWAY = (60, 1, 1), (200, 1, 0.7), (340, 1, 0)
FOLDS = {"more/new.png": 2, "more/held-out.png": 0, "empty/statue.png": 1}


@pytest.fixture
def folder(tmp_path, analyzer, monkeypatch):
    """Beside `FOLDS`, a photo with a face, and one with three boxed heads."""
    teacher = with_scripted_nets(analyzer, min_head_score=0.5, min_face_score=0.5)
    monkeypatch.setattr(barnsight, "Analyzer", lambda _: teacher, raising=False)
    monkeypatch.setattr("barnsight_training.labels.files.check_places", lambda *_: None)
    for name in (*FOLDS, "face.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        cv2.imwrite(str(tmp_path / name), scene(SURE, DOUBTFUL, AWAY))
    cv2.imwrite(str(tmp_path / "boxed.png"), scene(SURE, DOUBTFUL, (340, 1, 1)))
    shape = (60, 100) + 70 * HEAD[:CORE, :2]
    write_coco(tmp_path / "faces.json", LANDMARKS[:CORE], {"face.png": ({"fold": 1}, [shape])})
    boxes = {20: "unclear_head", 160: "unclear_head", 300: "head_without_face"}
    coco = {
        "images": [{"id": 0, "file_name": "boxed.png", "fold": 3}],
        "categories": [{"id": name, "name": name} for name in set(boxes.values())],
        "annotations": [
            {"image_id": 0, "category_id": name, "bbox": [x, 60, 80, 80]}
            for x, name in boxes.items()
        ],
    }
    (tmp_path / "heads.json").write_text(json.dumps(coco))
    rows = "".join(f"{name},{fold}\n" for name, fold in FOLDS.items())
    (tmp_path / "folds.csv").write_text(f"photo,fold\n{rows}")
    (tmp_path / "recipe.yaml").write_text(
        "{labels: [faces.json, heads.json], sheepless: [empty], unlabelled: [more], "
        "folds: folds.csv}"
    )
    return tmp_path


def test_it_labels_what_nobody_has_and_gives_points_only_where_it_is_sure(folder, capsys):
    cli.teach(folder / "recipe.yaml", folder / "teacher", out := folder / "new/taught.json")
    assert "has 4 heads" in capsys.readouterr().out and "Model-labelled" in out.read_text()
    boxed, new = read_faces(out, folder, {}, by_model=True)
    assert [(p.path.name, p.fold) for p in (boxed, new)] == [("boxed.png", 3), ("new.png", 2)]
    for photo in (boxed, new):
        (face,) = photo.faces
        assert face.box == pytest.approx([20, 60, 100, 140], abs=2) and face.labelled.all()
        assert not photo.complete
    lefts = np.sort([head.box[0] for head in new.boxed_heads])
    assert lefts == pytest.approx([160, 300], abs=2) and not boxed.boxed_heads


def test_points_that_the_teacher_only_infers_are_no_labels(folder, monkeypatch):
    manifest = barnsight.Analyzer(folder).bundle.manifest
    monkeypatch.setattr(manifest, "inferred", LANDMARKS[CORE:])
    cli.teach(folder / "recipe.yaml", folder / "teacher", out := folder / "taught.json")
    (face,) = read_faces(out, folder, {}, by_model=True)[0].faces
    assert face.labelled[:CORE].all() and not face.labelled[CORE:].any()


def test_it_overwrites_nothing(tmp_path):
    (out := tmp_path / "taught.json").write_text("corrected")
    with pytest.raises(barnsight.BarnsightError, match="is there already"):
        cli.teach(tmp_path / "recipe.yaml", tmp_path / "teacher", out)
    assert out.read_text() == "corrected"
