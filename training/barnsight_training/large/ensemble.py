"""Averages a large net and a small one, whose errors in placing points partly cancel."""

import torch
from torch import Tensor, nn

from barnsight_training.nets.architectures import AnyNet, DetectorNet, PoseNet

_MIN_WEIGHT = 0.01


class Ensemble(nn.Module):
    """Two nets for one task, with the inputs and outputs of one."""

    OUTPUTS: tuple[str, ...]

    def __init__(self, large: AnyNet, small: AnyNet) -> None:
        super().__init__()
        self.large, self.small = large, small


class DetectorEnsemble(Ensemble):
    """Gives the mean heat. A cell's box leans to the net that sees a head there."""

    OUTPUTS = DetectorNet.OUTPUTS

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        (heat, boxes), (small_heat, small_boxes) = self.large(images), self.small(images)
        boxes = _blend(boxes, small_boxes, heat[:, None], small_heat[:, None])
        return (heat + small_heat) / 2, boxes


class PoseEnsemble(Ensemble):
    """Gives the mean of each output, for scores in log odds. A point leans to the surer net."""

    OUTPUTS = PoseNet.OUTPUTS
    large: PoseNet
    small: PoseNet

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        large, small = self.large.logits(images), self.small.logits(images)
        scores = torch.sigmoid((large.scores + small.scores) / 2)
        sure, small_sure = large.confidences.sigmoid(), small.confidences.sigmoid()
        return (
            _blend(large.points, small.points, sure[..., None], small_sure[..., None]),
            (sure + small_sure) / 2,
            (large.angles + small.angles) / 2,
            scores[:, 1],
            scores[:, 0],
        )


def _blend(one: Tensor, other: Tensor, weight: Tensor, other_weight: Tensor) -> Tensor:
    """Return the weighted mean, which is the plain one where both weights are near zero."""
    share = (other_weight + _MIN_WEIGHT) / (weight + other_weight + 2 * _MIN_WEIGHT)
    return one + share * (other - one)


ENSEMBLES: dict[str, type[Ensemble]] = {"detector": DetectorEnsemble, "pose": PoseEnsemble}
