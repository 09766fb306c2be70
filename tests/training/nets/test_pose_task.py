"""What the pose net is taught of faces, of other heads and of other things."""

import tests.support.training  # noqa: F401  # isort: skip

from pathlib import Path

import numpy as np
import pytest
import torch

from barnsight.bundle.landmarks import CORE, LANDMARKS
from barnsight.bundle.nets import CROP_PIXELS
from barnsight.vision.nets.pose import CROP_FACE_PIXELS
from barnsight_training.augment.sampling import Sampler
from barnsight_training.labels.labelled import BoxedHead, LabelledFace, Photo
from barnsight_training.labels.template import HEAD
from barnsight_training.nets.architectures import small_net
from barnsight_training.nets.pose_task import _proposed_box, pose_batch, pose_loss
from barnsight_training.recipe import PoseRecipe

BOX = np.array([250.0, 50, 330, 130])


def sampler_with(*boxed_heads):
    face = LabelledFace.from_points(100 + 90 * HEAD[:, :2], 2 * (np.arange(25) < CORE))
    unclear = [head.box for head in boxed_heads]
    photo = Photo(Path("pen"), 1, [face], unclear, boxed_heads=list(boxed_heads), complete=True)
    photo.image = np.random.default_rng(0).integers(256, size=(400, 400, 3), dtype="u1")
    return Sampler([photo])


@pytest.fixture(scope="module")
def net():
    return small_net("pose", PoseRecipe().backbone)


def test_a_batch_has_faces_then_boxed_heads_then_other_things():
    sampler = sampler_with(BoxedHead(BOX, faceless=True))
    crops, points, *_, boxes, scores = pose_batch(np.random.default_rng(0), sampler, 12)
    assert (len(crops), len(points)) == (12, 7)
    assert scores.tolist() == [[1, 1]] * 7 + [[1, 0]] * 2 + [[0, 0]] * 3
    assert boxes.isfinite().all(dim=1).tolist() == [False] * 7 + [True] * 2 + [False] * 3
    corners, ends = boxes[7:9, :2].numpy(), boxes[7:9, 2:].numpy()
    assert (corners + ends) / 2 == pytest.approx(CROP_PIXELS / 2, abs=25)
    assert ends - corners == pytest.approx(CROP_FACE_PIXELS, rel=0.35)


def test_some_crops_are_centred_on_a_face_without_its_ears():
    sampler, rng = sampler_with(), np.random.default_rng(0)
    _, face = sampler.faces[0]
    ear_base = face.points[LANDMARKS.index("left_ear_base")]
    boxes = np.array([_proposed_box(rng, face) for _ in range(200)])
    assert 0.05 < np.mean(boxes[:, 2] == ear_base[0]) < 0.25


def test_the_template_pulls_only_on_points_that_have_no_labels_anywhere():
    sampler = sampler_with()
    sampler.labelled[CORE] = True
    weights = pose_batch(np.random.default_rng(0), sampler, 4)[2]
    assert not weights[:, CORE].any() and weights[:, CORE + 1 :].all()
    assert weights[:, :CORE].min() > weights[:, CORE:].max()


@pytest.mark.parametrize(
    ("heads", "face_pull"),
    [([BoxedHead(BOX, True)], 1), ([BoxedHead(BOX, False)], 0), ([], 0)],
    ids=["faceless", "unclear", "none boxed"],
)
def test_the_smallest_batch_teaches_what_is_known_of_a_boxed_head(
    net, monkeypatch, heads, face_pull
):
    crops, *labels = pose_batch(np.random.default_rng(0), sampler_with(*heads), 4)
    with torch.no_grad():
        raw = net.logits(crops)
    scores, points = raw.scores.requires_grad_(), raw.points.requires_grad_()
    monkeypatch.setattr(net, "logits", lambda _: raw)
    loss = pose_loss(net, crops, *labels)
    loss.backward()
    assert loss.isfinite() and points.grad.isfinite().all()
    assert scores.grad.sign().tolist() == [[-1, -1], [-1, -1], [-1, face_pull], [1, 1]]
    assert points.grad[2, :CORE].any() and not points.grad[2, CORE:].any()
    assert not points.grad[3].any()


def test_a_relu_backbone_has_nothing_that_quantises_badly(net):
    def unplain(net):
        return {type(part).__name__ for part in net.modules()} & {"Hardswish", "SqueezeExcite"}

    assert len(unplain(net)) == 2
    assert not unplain(small_net("pose", f"{PoseRecipe().backbone}+relu"))
