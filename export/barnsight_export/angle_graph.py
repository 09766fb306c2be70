"""Wraps an angles-only net, so that it takes the device's crops and gives Barnsight's angles."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, compose, helper, numpy_helper

from barnsight.backends.backend import INPUT
from barnsight.bundle import MAX_FILE_BYTES
from barnsight.errors import BarnsightError, SettingsError
from barnsight.vision.angles import Pose
from barnsight.vision.arrays import Array
from barnsight_export.graphs import hopenet_to_onnx
from barnsight_export.import_recipe import AngleNet
from barnsight_training import hopenet

_FITTING = "It must take one float image, and give three angles or Hopenet's three sets of bins."


def angle_graph(net: AngleNet) -> tuple[bytes, int]:
    """The ONNX model, and the width of its input in pixels."""
    model = compose.add_prefix(_load(net.file), "net/")
    graph, weights = model.graph, {weight.name for weight in model.graph.initializer}
    inputs = [entry for entry in graph.input if entry.name not in weights]
    dims = [d.dim_value for entry in inputs for d in entry.type.tensor_type.shape.dim]
    if len(inputs) != 1 or len(dims) != 4:
        raise SettingsError(f"{net.file} has other inputs than expected. {_FITTING}")
    channels_last = dims[3] == 3
    pixels = (dims[2] if dims[2] > 0 else net.pixels) or hopenet.PIXELS
    shape = (1, pixels, pixels, 3) if channels_last else (1, 3, pixels, pixels)
    sizes = _output_sizes(model, inputs[0].name, shape, net.file)
    nodes: list[onnx.NodeProto] = []

    def node(operator: str, *given: str | Array, output: str = "", **attributes: Any) -> str:
        name, names = f"wrap/{len(nodes)}", []
        for index, value in enumerate(given):
            names.append(value if isinstance(value, str) else f"{name}/{index}")
            if not isinstance(value, str):
                typed = value if value.dtype == np.int64 else value.astype(np.float32)
                graph.initializer.append(numpy_helper.from_array(typed, names[-1]))
        nodes.append(helper.make_node(operator, names, [output or name], name, **attributes))
        return output or name

    # TensorRT needs the cast before anything else.
    image = node("Cast", INPUT, to=TensorProto.FLOAT)
    if net.colours == "rgb":
        image = node("Gather", image, np.array([2, 1, 0]), axis=3)
    image = node("Sub", image, 255 * np.array(net.mean, float))
    image = node("Div", image, 255 * np.array(net.deviation, float))
    node(
        "Transpose", image, output=inputs[0].name, perm=range(4) if channels_last else (0, 3, 1, 2)
    )
    nodes += graph.node
    rows = [node("Reshape", output.name, np.array([1, -1])) for output in graph.output]
    angles = node("Concat", *rows, axis=1)
    if sum(sizes) > 3:
        shares = node("Softmax", node("Reshape", angles, np.array([3, -1])), axis=1)
        degrees = node("MatMul", shares, hopenet.BIN_DEGREES[:, None])
        angles = node("Reshape", degrees, np.array([1, 3]))
    angles = node("MatMul", angles, _to_ours(net))
    node("Add", angles, np.array(net.offsets, float), output="angles")

    wrapped = helper.make_graph(
        nodes, "angles",
        [helper.make_tensor_value_info(INPUT, TensorProto.UINT8, (1, pixels, pixels, 3))],
        [helper.make_tensor_value_info("angles", TensorProto.FLOAT, (1, 3))],
        graph.initializer, sparse_initializer=graph.sparse_initializer,
    )  # fmt: skip
    for part in wrapped.node:  # exporters note source paths there
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    return helper.make_model(
        wrapped, opset_imports=model.opset_import, functions=model.functions,
        ir_version=max(4, model.ir_version),  # from 4 on, weights need not be inputs
    ).SerializeToString(), pixels  # fmt: skip


def _to_ours(net: AngleNet) -> Array:
    """The matrix from the net's outputs to yaw, pitch and roll in degrees."""
    matrix = np.zeros((3, 3))
    for row, name in zip(matrix, net.angles, strict=True):
        row[Pose._fields.index(name.removeprefix("-"))] = -1 if name.startswith("-") else 1
    return np.degrees(matrix) if net.unit == "radians" else matrix


def _load(file: Path) -> onnx.ModelProto:
    if not file.is_file():
        raise BarnsightError(f"The pose net {file} is missing. Check the path.")
    if file.stat().st_size > MAX_FILE_BYTES:
        raise BarnsightError(f"{file} is over {MAX_FILE_BYTES >> 20} MB. Save the weights alone.")
    if file.suffix.lower() != ".onnx":
        return onnx.load_from_string(hopenet_to_onnx(hopenet.Hopenet.load(file)))
    try:
        model = onnx.load(file, "protobuf")
        onnx.checker.check_model(model)
    except Exception as error:  # those of protobuf and onnx have no common base
        raise BarnsightError(
            f"{file} is no whole ONNX model ({_first_line(error)}). Export or copy it again."
        ) from None
    return model


def _output_sizes(
    model: onnx.ModelProto, name: str, shape: tuple[int, ...], file: Path
) -> list[int]:
    try:
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), providers=["CPUExecutionProvider"]
        )
        outputs = session.run(None, {name: np.zeros(shape, np.float32)})
    except Exception as error:  # ONNX Runtime's errors have no common base
        raise SettingsError(f"{file} does not run ({_first_line(error)}). {_FITTING}") from None
    sizes, bins = [np.size(output) for output in outputs], len(hopenet.BIN_DEGREES)
    floats = all(np.asarray(output).dtype == np.float32 for output in outputs)
    if not floats or sizes not in ([3], [1] * 3, [3 * bins], [bins] * 3):
        raise SettingsError(f"{file} gives outputs of {sizes} values. {_FITTING}")
    return sizes


def _first_line(error: Exception) -> str:
    return (str(error) or type(error).__name__).splitlines()[0]
