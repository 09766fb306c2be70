"""Turns a trained net into ONNX graphs that both back ends load."""

import copy
import logging
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from onnxscript import optimizer

from barnsight.backends.backend import INPUT
from barnsight.bundle.nets import CROP_PIXELS, INPUT_MULTIPLE, Precision
from barnsight_export.weights import stored_as_half
from barnsight_training.large.ensemble import Ensemble
from barnsight_training.nets.architectures import AnyNet, DetectorNet

_OPSET = 18  # TensorRT 10.3 reads it


def to_onnx(net: AnyNet | Ensemble, precision: Precision) -> bytes:
    """Export a net. In FP16 only the trunk is halved, as the soft-argmax needs the precision."""
    net = copy.deepcopy(net).eval()
    if precision == "fp16":
        for part in net.modules():
            if isinstance(part, AnyNet):
                part.trunk.half()
    if net.OUTPUTS == DetectorNet.OUTPUTS:
        # The large detector must see several windows each way, or their number is fixed at one.
        example = torch.zeros(1, 192, 352, 3, dtype=torch.uint8)
        rows, columns = (torch.export.Dim(name, min=1) for name in ("rows", "columns"))
        free = {1: INPUT_MULTIPLE * rows, 2: INPUT_MULTIPLE * columns}
    else:
        example = torch.zeros(2, CROP_PIXELS, CROP_PIXELS, 3, dtype=torch.uint8)
        free = {0: torch.export.Dim("batch")}
    graph = export_graph(net, example, free, net.OUTPUTS)
    return (
        stored_as_half(graph, set(dict(net.named_parameters()))) if precision == "fp32" else graph
    )


def export_graph(
    net: torch.nn.Module, example: torch.Tensor, free: Any, outputs: Sequence[str]
) -> bytes:
    """Export a net to ONNX. `free` names the input's dimensions that may vary."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        # The full optimiser would fold the batch norms away, and fine-tuning needs them.
        program = torch.onnx.export(
            net, (example,), input_names=[INPUT], output_names=outputs, dynamic_shapes=[free],
            opset_version=_OPSET, optimize=False, verbose=False,
        )  # fmt: skip
    assert program is not None
    graph = program.model.graph
    weights = {name for name in net.state_dict() if name in graph.initializers}

    def should_fold(node: Any) -> bool | None:
        return False if any(value and value.name in weights for value in node.inputs) else None

    optimizer.inline(program.model)
    optimizer.fold_constants(program.model, onnx_shape_inference=True, should_fold=should_fold)
    optimizer.remove_unused_nodes(program.model)
    # The exporter notes source paths and stack traces, which are nobody else's business.
    parts: list[Any] = [graph, *graph, *graph.inputs, *graph.initializers.values()]
    for part in parts + [output for node in graph for output in node.outputs]:
        part.metadata_props.clear()
    return program.model_proto.SerializeToString()
