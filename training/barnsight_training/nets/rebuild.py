"""Rebuilds a bundle's nets for training, so that fine-tuning needs none of the first photos."""

import onnx
import torch

from barnsight.bundle.bundle import Bundle, damaged
from barnsight_training.nets.architectures import AnyNet, small_net
from barnsight_training.nets.pruning import load_weights


def net_from_bundle(bundle: Bundle, name: str) -> AnyNet:
    """Load a bundle's net into PyTorch. Export keeps the weights' names and the batch norms."""
    net = small_net(name, bundle.manifest.nets[name].backbone)
    stored = {w.name: w for w in onnx.load_from_string(bundle.onnx(name, "fp32")).graph.initializer}
    # Before format 4 the only heads were faces.
    for part in ("weight", "bias") if "face.weight" in stored else ():
        stored.setdefault(f"head.{part}", stored[f"face.{part}"])
    # Export drops the batch norms' counters.
    weights = {k: x for k, x in net.state_dict().items() if k.endswith("num_batches_tracked")}
    for key in net.state_dict().keys() & stored:
        weights[key] = torch.from_numpy(onnx.numpy_helper.to_array(stored[key]).copy())
    try:
        load_weights(net, weights)
    except RuntimeError:
        raise damaged(bundle.folder, f"its {name} net lacks the weights of its backbone") from None
    return net.eval()
