"""A tiny training of the large bundle's decoders, on the real backbone."""

from tests.support.training import RECIPE, write_coco  # isort: skip

import json
import shutil

import cv2
import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from barnsight import BarnsightError
from barnsight.bundle.landmarks import CORE, LANDMARKS
from barnsight_export import cli as export_cli
from barnsight_export.large import bundling
from barnsight_training import cli
from barnsight_training.large.decoders import DECODERS, Decoders
from barnsight_training.large.features import FeatureCache, _rolled
from barnsight_training.large.fit import LargeRun
from barnsight_training.large.nets import Backbone
from barnsight_training.large.recipe import LargeRecipe
from barnsight_training.nets import trainer

TINY = """
preset: large
labels: [faces.json]
sheepless: [empty]
cache: {detector_batches: 2, pose_batches: 2}
detector: {steps: 4, batch: 1, min_score: 0.2}
pose: {steps: 4, batch: 4, min_face_score: 0.6}
"""


def fit(folder, out):
    cli.fit(folder / "recipe.yaml", folder / out)
    return LargeRun.open(folder / out)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, analyzer, two_sheep):
    folder = tmp_path_factory.mktemp("large")
    shapes = [head.points[:CORE] for head in analyzer.pipeline(two_sheep)]
    photos = {f"{fold}.png": ({"fold": fold, "complete": True}, shapes) for fold in range(2)}
    write_coco(folder / "faces.json", LANDMARKS[:CORE], photos)
    (folder / "empty").mkdir()
    cv2.imwrite(str(folder / "empty/wall.png"), two_sheep[:60])
    cv2.imwrite(str(folder / "1.png"), two_sheep)
    (folder / "0.png").write_text("Reading the held-out photo would fail the training.")
    (folder / "recipe.yaml").write_text(TINY)
    fit(folder, "run")
    return folder


def test_an_interrupted_run_resumes_to_the_very_same_decoders(folder, monkeypatch):
    again = shutil.copytree(folder / "run", folder / "again")
    for file in (DECODERS, "detector.pt", "pose.pt", "pose-features-1.pt"):
        (again / file).unlink()
    batch_of = FeatureCache.batch_of

    def interrupted(cache, step):
        if step == 3:
            raise KeyboardInterrupt
        return batch_of(cache, step)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(trainer, "_CHECKPOINT_STEPS", 2)
        patch.setattr(FeatureCache, "batch_of", interrupted)
        fit(folder, "again")
    assert (again / "detector.pt").exists()
    with pytest.raises(BarnsightError, match="unfinished"):
        LargeRun.open(again).decoders()

    resumed, unbroken = fit(folder, "again").decoders(), LargeRun.open(folder / "run").decoders()
    for name in ("detector", "pose"):
        torch.testing.assert_close(
            resumed.nets[name].state_dict(), unbroken.nets[name].state_dict(), rtol=0, atol=0
        )


def test_export_takes_a_runs_own_decoders(folder, tmp_path, monkeypatch, analyzer):
    written = []
    monkeypatch.setattr(bundling, "_write", lambda *given: written.append(given) or analyzer.bundle)
    result = CliRunner().invoke(export_cli.app, ["bundle", f"{folder}/run", "-o", str(tmp_path)])
    assert result.exit_code == 0, result.output
    ((decoders, _, name),) = written
    assert (name, decoders.min_scores["detector"]) == ("sheep-large", 0.2)
    assert decoders.held_out_folds == (0,) and decoders.labelled.sum() == CORE
    assert decoders.min_scores["face"] == 0.6 and decoders.by_people.sum() == CORE
    assert "faces.json" in (tmp_path / "MODEL_CARD.md").read_text()


def test_cached_features_are_not_used_with_other_labels(folder):
    coco = json.loads(original := (folder / "faces.json").read_text())
    coco["annotations"][-1]["keypoints"][0] += 0.3
    (folder / "faces.json").write_text(json.dumps(coco))
    try:
        with pytest.raises(BarnsightError, match="other labels"):
            fit(folder, "run")
    finally:
        (folder / "faces.json").write_text(original)


def test_an_epoch_shows_every_example_once_with_its_own_labels(tmp_path):
    for number in range(5):
        numbers = 10 * number + torch.arange(4.0)
        torch.save([numbers.view(4, 1, 1, 1), numbers[:3]], tmp_path / f"pose-features-{number}.pt")
    recipe = LargeRecipe(labels=["faces.json"], cache={"pose_batches": 5})
    batches = [FeatureCache(recipe, "pose", tmp_path, "cpu").batch_of(step) for step in range(10)]
    assert all(torch.equal(features.flatten()[:3], labels) for features, labels in batches)
    first, second = torch.stack([features.flatten() for features, _ in batches]).view(2, -1)
    assert len(first.unique()) == len(second.unique()) == 20 and not torch.equal(first, second)


def test_a_shifted_mosaic_keeps_its_labels_in_place():
    cells = torch.rand(3, 40, 40, 1)
    mosaics = cells.repeat_interleave(8, 1).repeat_interleave(8, 2)
    moved_mosaics, moved_cells = _rolled(np.random.default_rng(0), mosaics, cells)
    assert torch.equal(moved_mosaics[:, ::8, ::8], moved_cells)
    assert not torch.equal(moved_cells, cells)


def test_each_windows_features_land_where_the_window_lies(two_sheep):
    backbone, image = Backbone(160), torch.tensor(two_sheep[None, :192, :352])
    whole, alone = backbone(image), backbone(image[:, :160, 160:320])
    assert whole.shape[2:] == (28, 42)
    torch.testing.assert_close(whole[:, :, :14, 14:28], alone, rtol=0, atol=0.01)


@pytest.mark.parametrize("kept_share", [0, 0.5])
def test_damaged_decoders_are_one_sentence(folder, tmp_path, kept_share):
    content = (folder / "run" / DECODERS).read_bytes()
    (tmp_path / DECODERS).write_bytes(content[: int(kept_share * len(content))])
    with pytest.raises(BarnsightError, match="holds no decoders"):
        Decoders.load(tmp_path / DECODERS)


@pytest.mark.parametrize(
    ("lines", "fault"),
    [
        ("preset: large\nrounds: 2", "sets rounds, which `preset: large` has no use for"),
        ("preset: large\nhopenet: {epochs: 1}", "hopenet is not a setting"),
        ("preset: large\npose: {backbone: resnet18}", "pose.backbone should be"),
        ("preset: large\npose: {pretrained: false}", "never trains its backbone"),
        ("cache: {pose_batches: 1}", "sets cache, which needs `preset: large`"),
        ("preset: huge", "preset should be 'barnsight', 'large' or 'paper'"),
    ],
)
def test_keys_must_fit_the_preset(tmp_path, lines, fault):
    (tmp_path / "recipe.yaml").write_text(f"labels: [faces.json]\n{lines}")
    with pytest.raises(BarnsightError, match=fault):
        cli._read_recipe(tmp_path / "recipe.yaml")


def test_the_committed_decoders_are_those_of_the_committed_recipe():
    recipe = cli._read_recipe(RECIPE.with_name("large.yaml"))
    decoders = Decoders.load(bundling._TRAINED / DECODERS)
    min_scores = {name: recipe.net(name).min_score for name in decoders.nets}
    assert decoders.min_scores == min_scores | {"face": recipe.pose.min_face_score}
    assert decoders.held_out_folds == recipe.held_out_folds == (0,)
    assert all(file.exists() for file in recipe.model_labels)
