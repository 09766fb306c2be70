"""The large bundle, built by its command from the committed decoders and the hub's backbone."""

import tests.support.training  # noqa: F401  # isort: skip

import cv2
import numpy as np
import pytest

from barnsight import Analyzer, BarnsightError
from barnsight.backends.engines import PROFILES, build_engine
from barnsight.bundle.bundle import MODEL_CARD, Bundle
from barnsight.settings.yaml_file import read_yaml
from barnsight.vision.boxes import iou
from barnsight.vision.nets.detector import propose
from barnsight_export import cli
from barnsight_training.large import nets
from barnsight_training.recipe import Recipe
from testbed.commands import json_lines, run


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large") / "bundle"
    result = run("edge-export", "bundle", "large", "-o", folder)
    assert result.returncode == 0, result.stderr
    return Bundle.open(folder)


@pytest.fixture(scope="module")
def pipeline(large):
    return Analyzer(large.folder, "cpu").pipeline


def test_it_has_the_shipped_partitions_and_a_card_of_its_own(large, analyzer):
    manifest, shipped = large.manifest, analyzer.bundle.manifest
    assert manifest.id.startswith("sheep-large-") and manifest.held_out_folds == (0,)
    assert manifest.is_large and not shipped.is_large
    assert manifest.checksums["ert-0.npz"] == shipped.checksums["ert-0.npz"]
    assert manifest.checksums["species-fp32.onnx"] == shipped.checksums["species-fp32.onnx"]
    assert manifest.nets["species"].min_score > shipped.nets["species"].min_score
    assert "DINOv2" in (large.folder / MODEL_CARD).read_text()


def test_the_model_option_selects_it(large, two_sheep, tmp_path):
    cv2.imwrite(str(tmp_path / "ewes.png"), two_sheep)
    (line,) = json_lines(
        run("barnsight", "analyze", tmp_path / "ewes.png", "--model", large.folder)
    )
    assert line["model"] == large.manifest.id and len(line["faces"]) == 2


def test_it_measures_the_faces_as_the_shipped_bundle_does(pipeline, analyzer, two_sheep):
    found, wanted = (
        sorted(each(two_sheep), key=lambda head: head.box[0])
        for each in (pipeline, analyzer.pipeline)
    )
    assert len(found) == len(wanted) == 2
    for head, other in zip(found, wanted, strict=True):
        size = np.ptp(other.points, axis=0).max()
        assert np.linalg.norm(head.points - other.points, axis=1).mean() < 0.03 * size
        assert head.pose == pytest.approx(other.pose, abs=8)


def test_it_finds_a_head_where_four_windows_meet(pipeline, analyzer, two_sheep):
    head = analyzer.pipeline(two_sheep)[0]
    scale = 80 / np.ptp(head.points, axis=0).max()
    corner = nets.WINDOW_PIXELS["detector"] / 0.6
    shift = corner - scale * (head.box[:2] + head.box[2:]) / 2
    matrix = np.column_stack([scale * np.eye(2), shift])
    frame = cv2.warpAffine(two_sheep, matrix, (500, 400), borderMode=cv2.BORDER_REPLICATE)
    boxes, _ = propose(pipeline.detector, frame, pipeline.min_proposal_score)
    assert iou(scale * head.box + np.tile(shift, 2), boxes).max() > 0.5


@pytest.mark.parametrize("shape", [(1, 1), (40, 600)])
def test_a_blank_image_of_any_shape_has_no_face(pipeline, shape):
    assert pipeline(np.full((*shape, 3), 90, np.uint8)) == []


@pytest.mark.filterwarnings("ignore:Use :DeprecationWarning")
@pytest.mark.parametrize("precision", ["fp16", "fp32"])
@pytest.mark.parametrize("net", ["detector", "pose"])
def test_real_engines_build_from_its_nets(large, net, precision):
    rtx = pytest.importorskip("tensorrt_rtx", reason="needs the tensorrt-test extra")
    model = large.onnx(net, precision)
    assert len(build_engine(rtx, model, PROFILES[net])[0]) > len(model) / 4


def test_it_is_no_start_for_fine_tuning(large, tmp_path):
    (tmp_path / "recipe.yaml").write_text(f"labels: [faces.json]\nstart_from: {large.folder}")
    with pytest.raises(BarnsightError, match="starts from a large bundle"):
        read_yaml(tmp_path / "recipe.yaml", Recipe)


def test_without_the_hub_nothing_is_written(tmp_path, monkeypatch):
    def unreachable(*_, **__):
        raise OSError("no route")

    monkeypatch.setattr("timm.create_model", unreachable)
    with pytest.raises(BarnsightError, match=r"Cannot fetch the backbone .*\(no route\)"):
        cli.bundle("large", tmp_path / "bundle")
    assert not list(tmp_path.iterdir())
