"""Makes a trained MobileNet faster, by pruning the channels inside its inverted residual blocks.

The blocks' inputs and outputs keep their widths, so the pruned net can learn the whole net's
features, and a bundle needs to say nothing more than its weights' shapes.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from timm.models._efficientnet_blocks import InvertedResidual
from torch import Tensor, nn

# CPUs compute this many channels at a time.
_CHANNEL_MULTIPLE = 8
_RIDGE = 1e-4


def load_weights(net: nn.Module, weights: Mapping[str, Tensor]) -> None:
    """Load weights into a whole net, which becomes as narrow as the one that they are from."""
    for name, block in _prunable_blocks(net):
        if (kernels := weights.get(f"{name}.conv_dw.weight")) is not None:
            _keep_channels(block, torch.arange(block.conv_dw.groups)[: len(kernels)])
    net.load_state_dict(weights)


def _prunable_blocks(net: nn.Module) -> Iterator[tuple[str, Any]]:
    return ((name, m) for name, m in net.named_modules() if isinstance(m, InvertedResidual))


def _readers(block: Any) -> list[Any]:
    """Return the convolutions that mix a block's inner channels."""
    return [block.conv_pwl, *([block.se.conv_reduce] if hasattr(block.se, "conv_reduce") else [])]


def _keep_channels(block: Any, kept: Tensor) -> None:
    """Remove all of a block's inner channels but those with these indices."""
    excite = [block.se.conv_expand] if hasattr(block.se, "conv_expand") else []
    for layer in (block.conv_pw, block.bn1, block.conv_dw, block.bn2, *excite):
        for tensor in layer.state_dict(keep_vars=True).values():
            if tensor.dim():
                tensor.data = tensor.data[kept]
    for layer in _readers(block):
        layer.weight.data = layer.weight.data[:, kept]
    block.conv_dw.groups = len(kept)


@torch.no_grad()
def prune(net: nn.Module, share: float, batches: Sequence[Tensor]) -> None:
    """Keep that share of each block's inner channels, chosen and refitted on batches of images."""
    for _, block in _prunable_blocks(net.eval()):
        readers = _readers(block)
        moments = _input_moments(net, readers, batches)
        gains = block.bn3.weight / (block.bn3.running_var + block.bn3.eps).sqrt()
        weights = block.conv_pwl.weight.flatten(1) * gains[:, None]
        count = _CHANNEL_MULTIPLE * max(1, round(share * weights.shape[1] / _CHANNEL_MULTIPLE))
        kept = _most_telling(moments[0][1], weights.double(), count)
        for layer, (mean, covariance) in zip(readers, moments, strict=True):
            shift = _refit(layer, mean, covariance, kept)
            if layer is block.conv_pwl:
                block.bn3.running_mean -= shift
            else:
                layer.bias += shift
        _keep_channels(block, kept)


def _input_moments(
    net: nn.Module, layers: list[nn.Module], batches: Sequence[Tensor]
) -> list[tuple[Tensor, Tensor]]:
    """Return the mean and the covariance of each layer's input channels."""
    seen: dict[nn.Module, list[Tensor]] = {layer: [] for layer in layers}

    def note(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        seen[layer].append(inputs[0].transpose(0, 1).flatten(1))

    hooks = [layer.register_forward_pre_hook(note) for layer in layers]
    for batch in batches:
        net(batch)
    for hook in hooks:
        hook.remove()
    samples = (torch.cat(parts, dim=1) for parts in seen.values())
    return [(each.mean(dim=1).double(), each.cov().double()) for each in samples]


def _most_telling(covariance: Tensor, weights: Tensor, count: int) -> Tensor:
    """Return channels, each of which explains most of the output that those before it leave."""
    floor, kept = _RIDGE * covariance.diag().mean(), list[int]()
    covariance, with_output = covariance.clone(), weights @ covariance
    for _ in range(count):
        explained = with_output.square().sum(dim=0) / (covariance.diag() + floor)
        explained[kept] = -1
        kept.append(best := int(explained.argmax()))
        slopes = covariance[best] / (covariance[best, best] + floor)
        with_output -= with_output[:, best].outer(slopes)
        covariance -= covariance[:, best].outer(slopes)
    return torch.tensor(sorted(kept))


def _refit(layer: Any, mean: Tensor, covariance: Tensor, kept: Tensor) -> Tensor:
    """Fit a 1x1 convolution's kept inputs to its whole output. Return the bias that it lacks."""
    weights, among_kept = layer.weight.flatten(1).double(), covariance[kept][:, kept]
    ridge = _RIDGE * among_kept.diag().mean() * torch.eye(len(kept))
    fitted = torch.linalg.solve(among_kept + ridge, covariance[kept] @ weights.T).T
    layer.weight[:, kept] = fitted.float()[..., None, None]
    return (weights @ mean - fitted @ mean[kept]).float()
