"""A tiny training on the demo's composites, through the real commands."""

from tests.support.training import write_coco  # isort: skip

import json
import os
import shutil
import signal
import subprocess

import cv2
import numpy as np
import pytest
import torch

from barnsight import Analyzer, BarnsightError
from barnsight.bundle.bundle import Bundle
from barnsight.bundle.landmarks import CORE, LANDMARKS
from barnsight.bundle.manifest import FORMATS
from barnsight_export import bundling
from barnsight_training.run import Run
from testbed.commands import command, run
from testbed.servers import wait_until
from tests.support.footage import edit_manifest

RECIPE = """
labels: [faces.json]
sheepless: [empty]
folds: folds.csv
score_fold: 2
rounds: 2
detector: {pretrained: false, steps: 6, batch: 1}
pose: {pretrained: false, steps: 6, batch: 4, min_face_score: 0.6}
ert: {samples: 60, stages: 1, trees: 3, pixels: 20}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory, analyzer, two_sheep):
    folder = tmp_path_factory.mktemp("training")
    shapes = [head.points[:CORE] for head in analyzer.pipeline(two_sheep)]
    photos = {f"{fold}.png": ({"fold": fold, "complete": True}, shapes) for fold in range(2)}
    write_coco(folder / "faces.json", LANDMARKS[:CORE], photos)
    (folder / "empty").mkdir()
    for name in ("wall", "floor"):
        cv2.imwrite(str(folder / f"empty/{name}.png"), two_sheep[:60])
    (folder / "folds.csv").write_text("photo,fold\nempty/wall.png,1\nempty/floor.png,2\n")
    cv2.imwrite(str(folder / "1.png"), two_sheep)
    (folder / "0.png").write_text("Reading the held-out photo would fail the training.")
    (folder / "recipe.yaml").write_text(RECIPE)
    fitted = run("edge-train", *fit(folder, "run"))
    assert fitted.returncode == 0 and "step 6 of 6" in fitted.stderr
    return folder


def fit(folder, out):
    return "fit", folder / "recipe.yaml", "--data", folder, "-o", folder / out


def test_an_interrupted_run_resumes_to_the_very_same_models(folder):
    first = subprocess.Popen(command("edge-train", *fit(folder, "again")), start_new_session=True)
    try:
        wait_until((folder / "again/pose.pt").exists, seconds=300)
    finally:
        os.killpg(first.pid, signal.SIGKILL)
        first.wait()
    assert "unfinished" in run("edge-export", "bundle", folder / "again", "-o", folder / "b").stderr
    resumed = run("edge-train", *fit(folder, "again"))
    assert resumed.returncode == 0 and "pose: step 3 of 6" not in resumed.stderr

    unbroken, again = Run.open(folder / "run"), Run.open(folder / "again")
    for name in ("detector", "pose"):
        torch.testing.assert_close(
            again.net(name).state_dict(), unbroken.net(name).state_dict(), rtol=0, atol=0
        )
    assert np.array_equal(again.partitions()[2].leaves, unbroken.partitions()[2].leaves)


def test_a_run_becomes_a_bundle_that_loads_and_is_measured(folder, two_sheep, tmp_path):
    bundle = tmp_path / "bundle"
    assert (
        run("edge-export", "bundle", folder / "run", "-o", bundle, "--name", "tiny").returncode == 0
    )
    model_id = Analyzer(bundle, "cpu").model_id
    assert model_id.startswith("tiny-") and Bundle.open(bundle).manifest.format == FORMATS[-1]
    manifest = Bundle.open(bundle).manifest
    assert manifest.nets["pose"].min_face_score == 0.6
    assert (manifest.inferred, manifest.model_labelled) == (LANDMARKS[CORE:], ())
    assert not any(b"site-packages" in file.read_bytes() for file in bundle.iterdir())

    data = shutil.copytree(folder, tmp_path / "data", ignore=shutil.ignore_patterns("run", "again"))
    cv2.imwrite(str(data / "0.png"), two_sheep)
    evaluate = ("edge-train", "evaluate", data / "recipe.yaml", "--data", data, "--model", bundle)
    assert "trained on fold 1" in run(*evaluate, "--fold", 1).stderr
    Bundle.open(bundle).manifest.with_accuracy({"int8_drift": {"shift": 0.25}}).write(bundle)
    assert run(*evaluate, "--record").returncode == 0
    described = run("edge-export", "inspect", bundle).stdout
    assert "faces=2" in described and "8 forests of 3 trees, depth 4" in described
    assert "shift=0.25" in described and model_id in described


def test_recording_keeps_what_was_not_measured_and_never_spoils_the_bundle(bundle_copy):
    edit_manifest(bundle_copy, format=1)
    before = Bundle.open(bundle_copy).manifest
    measured = {"people": {"mne": 0.5, "correlation": np.nan}, "people.pose": {}}
    before.with_accuracy(measured).write(bundle_copy)
    assert Bundle.open(bundle_copy).manifest.accuracy == before.accuracy | {"people": {"mne": 0.5}}
    assert before.format == 1 and Bundle.open(bundle_copy).manifest.id == before.id


def test_an_export_that_disagrees_writes_nothing(folder, analyzer, tmp_path, monkeypatch):
    def other_weights(net, precision):
        return analyzer.bundle.onnx("pose" if "points" in net.OUTPUTS else "detector", precision)

    monkeypatch.setattr(bundling, "to_onnx", other_weights)
    with pytest.raises(BarnsightError, match="disagree with the trained ones"):
        bundling.write_bundle(Run.open(folder / "run"), tmp_path / "bundle", "tiny")
    assert not list(tmp_path.iterdir())


def test_a_folder_of_other_files_is_not_written_into(folder):
    with pytest.raises(BarnsightError, match="holds other files"):
        bundling.write_bundle(Run.open(folder / "run"), folder / "empty", "tiny")


def test_a_finished_run_is_not_called_done_after_a_point_is_corrected(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy", ignore=shutil.ignore_patterns("again"))
    recipe = (copy / "run/recipe.json").read_text()
    (copy / "run/recipe.json").write_text(recipe.replace(str(folder), str(copy)))
    coco = json.loads((copy / "faces.json").read_text())
    coco["annotations"][-1]["keypoints"][3 * LANDMARKS.index("left_eye")] += 0.3
    (copy / "faces.json").write_text(json.dumps(coco))
    result = run("edge-train", *fit(copy, "run"))
    assert result.returncode == 2 and "other labels" in result.stderr and not result.stdout


def test_a_wrong_backbone_is_one_sentence(folder):
    (folder / "wrong.yaml").write_text(RECIPE.replace("{pretrained", "{backbone: baa, pretrained"))
    result = run("edge-train", "fit", folder / "wrong.yaml", "--data", folder, "-o", folder / "w")
    assert result.returncode == 2 and "backbone baa" in result.stderr
