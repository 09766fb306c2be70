import tests.support.training  # noqa: F401  # isort: skip

import pytest

from barnsight.backends.cpu import OnnxNet
from barnsight.bundle.bundle import Bundle
from barnsight.settings.yaml_file import read_yaml
from barnsight_training.nets.architectures import as_device_net
from barnsight_training.nets.rebuild import net_from_bundle
from barnsight_training.recipe import Recipe
from tests.support.footage import make_older


@pytest.mark.parametrize("format", [1, 3])
def test_fine_tuning_an_older_bundle_starts_with_every_head_a_face(bundle_copy, tmp_path, format):
    bundle = Bundle.open(make_older(bundle_copy, format))
    (tmp_path / "recipe.yaml").write_text("{labels: [faces.json], start_from: bundle}")
    recipe, stored = read_yaml(tmp_path / "recipe.yaml", Recipe).pose, bundle.manifest.nets["pose"]
    assert (recipe.backbone, recipe.min_score) == (stored.backbone, stored.min_score)
    assert not recipe.pretrained

    crops = bundle.arrays(bundle.manifest.self_check)["pose.images"][:1].copy()
    crops[:, 48:] = 0  # so that the scores are not all but 1
    wanted = OnnxNet(bundle.onnx("pose", "fp32"))(crops)
    found = as_device_net(net_from_bundle(bundle, "pose"))(crops)
    assert "head" not in wanted and found.pop("head") == found["score"]
    for name, values in found.items():
        assert values == pytest.approx(wanted[name], abs=0.01)
