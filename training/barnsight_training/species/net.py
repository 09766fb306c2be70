"""The species nets: small decoders on frozen features of a head's crop."""

from typing import Any, ClassVar

import timm
import torch
from torch import Tensor, nn

from barnsight.bundle.manifest import DINOV2
from barnsight.bundle.nets import QUICK_SPECIES_NET, SPECIES_NET, SPECIES_PIXELS
from barnsight_training.nets.architectures import bgr_normalisation
from barnsight_training.nets.dinov2 import FEATURE_WIDTH, PATCH_PIXELS, load_dinov2

_PATCHES = SPECIES_PIXELS // PATCH_PIXELS
_HIDDEN_WIDTH, _QUICK_PIXELS = 128, 160


class SpeciesFeatures(nn.Module):
    """Turns uint8 BGR crops into features.

    Its weights are rounded to the 8 bits that a bundle stores, so training sees what devices will.
    """

    BACKBONE: ClassVar[str]
    WIDTH: ClassVar[int]
    mean: Tensor
    gain: Tensor

    def __init__(self, backbone: Any, rounded: type[nn.Linear | nn.Conv2d]) -> None:
        super().__init__()
        self.backbone, self.rounded = backbone.eval(), list[str]()
        for name, layer in self.named_modules():
            if isinstance(layer, rounded) and getattr(layer, "groups", 1) == 1:
                rows = layer.weight.flatten(1)
                step = rows.abs().amax(dim=1, keepdim=True) / 127
                layer.weight.data = ((rows / step).round() * step).view_as(layer.weight)
                self.rounded.append(f"{name}.weight")
        mean, gain = bgr_normalisation()
        self.register_buffer("mean", mean)
        self.register_buffer("gain", gain)

    def normalised(self, images: Tensor) -> Tensor:
        return (images.float().permute(0, 3, 1, 2) - self.mean) * self.gain


class DinoFeatures(SpeciesFeatures):
    """DINOv2's class token, and the mean of the patches on the head."""

    BACKBONE, WIDTH = DINOV2, 2 * FEATURE_WIDTH

    def __init__(self) -> None:
        super().__init__(load_dinov2(SPECIES_PIXELS), nn.Linear)

    def forward(self, images: Tensor) -> Tensor:
        tokens = self.backbone.forward_features(self.normalised(images))
        patches = tokens[:, 1:].unflatten(1, (_PATCHES, _PATCHES))
        return torch.cat([tokens[:, 0], patches[:, 2:-2, 2:-2].mean(dim=(1, 2))], dim=1)


class QuickFeatures(SpeciesFeatures):
    """The mean of the last features of a MobileNet that knows ImageNet's animals."""

    BACKBONE, WIDTH = "mobilenetv3_large_100.ra_in1k", 960

    def __init__(self) -> None:
        super().__init__(timm.create_model(self.BACKBONE, pretrained=True), nn.Conv2d)

    def forward(self, images: Tensor) -> Tensor:
        rgb = self.normalised(images)[:, [2, 1, 0]]
        enlarged = nn.functional.interpolate(rgb, _QUICK_PIXELS, mode="bilinear")
        return self.backbone.forward_features(enlarged).mean(dim=(2, 3))


FEATURES: dict[str, type[DinoFeatures | QuickFeatures]] = {
    SPECIES_NET: DinoFeatures, QUICK_SPECIES_NET: QuickFeatures,
}  # fmt: skip


def new_decoder(width: int) -> nn.Sequential:
    """Return an untrained decoder, from that many features to the log odds of a sheep's head."""
    return nn.Sequential(
        nn.BatchNorm1d(width),
        nn.Dropout(0.3),
        nn.Linear(width, _HIDDEN_WIDTH),
        nn.ReLU(),
        nn.Dropout(0.3),
        nn.Linear(_HIDDEN_WIDTH, 1),
        nn.Flatten(0),
    )
