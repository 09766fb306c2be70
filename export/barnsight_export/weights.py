"""Stores a graph's weights in fewer bits. Both back ends widen them once, when they load it."""

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper

_MIN_WEIGHTS = 4096


def round_to_half(net: torch.nn.Module) -> None:
    """Round the weights that `stored_as_half` will store, so that it changes no result."""
    for weights in net.parameters():
        if weights.numel() >= _MIN_WEIGHTS:
            weights.data = weights.data.half().float()


def stored_as_half(graph: bytes, names: set[str]) -> bytes:
    """Return the graph with its large weights of those names in float16."""
    model = onnx.load_from_string(graph)
    for name, values, wide in _take_over(model, names):
        _store(model, name, values.astype(np.float16))
        model.graph.node.insert(0, helper.make_node("Cast", [name], [wide], to=TensorProto.FLOAT))
    return model.SerializeToString()


def stored_as_int8(graph: bytes, names: set[str]) -> bytes:
    """Return the graph with its large weights of those names in int8, and a step for each row."""
    model = onnx.load_from_string(graph)
    for name, values, wide in _take_over(model, names):
        rows = values.reshape(len(values), -1)
        step = np.abs(rows).max(axis=1) / 127
        _store(model, name, np.rint(rows / step[:, None]).astype(np.int8).reshape(values.shape))
        _store(model, f"{name}.step", step)
        _store(model, f"{name}.zero", np.zeros(len(step), np.int8))
        # TensorRT takes int8 weights only into this node, and into no plain cast.
        inputs = [name, f"{name}.step", f"{name}.zero"]
        model.graph.node.insert(0, helper.make_node("DequantizeLinear", inputs, [wide], axis=0))
    return model.SerializeToString()


def _take_over(model: onnx.ModelProto, names: set[str]) -> list[tuple[str, np.ndarray, str]]:
    """Remove the weights. Return each one's name, its values, and the name that nodes now read."""
    taken = [
        w for w in model.graph.initializer if w.name in names and np.prod(w.dims) >= _MIN_WEIGHTS
    ]
    wide = {weights.name: f"{weights.name}.wide" for weights in taken}
    for node in model.graph.node:
        node.input[:] = [wide.get(name, name) for name in node.input]
    for weights in taken:
        model.graph.initializer.remove(weights)
    del model.graph.value_info[:]  # it states their old type
    return [(w.name, numpy_helper.to_array(w), wide[w.name]) for w in taken]


def _store(model: onnx.ModelProto, name: str, values: np.ndarray) -> None:
    model.graph.initializer.append(numpy_helper.from_array(values, name))
