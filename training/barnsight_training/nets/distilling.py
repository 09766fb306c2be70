"""Teaches a pruned net the features of the whole net that it was cut from."""

from collections.abc import Callable

import torch
from torch import Tensor

from barnsight_training.nets.architectures import AnyNet

Loss = Callable[..., Tensor]
"""Takes a net, a batch of images and their labels."""

_FEATURE_WEIGHT = 10.0


def with_teacher(loss: Loss, teacher: AnyNet) -> Loss:
    """Return the loss, plus the share of the teacher's features that the net's own miss."""

    def taught(net: AnyNet, images: Tensor, *labels: Tensor) -> Tensor:
        with torch.no_grad():
            wanted = teacher.trunk(images)
        found: list[Tensor] = []
        with net.trunk.register_forward_hook(lambda _, __, features: found.extend(features)):
            on_labels = loss(net, images, *labels)
        misses = [(a - b).square().mean() / b.var() for a, b in zip(found, wanted, strict=True)]
        return on_labels + _FEATURE_WEIGHT * torch.stack(misses).sum()

    return taught
