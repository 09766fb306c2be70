"""Quantises the detector in the form that ONNX Runtime computes fastest, with its own quantiser.

That is unsigned activations, which TensorRT does not take, and weights of 7 bits, whose sums
cannot overflow on a CPU without VNNI. The pose net's hard-swish makes it slower in this form.
"""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import onnx
from onnxruntime import quantization

from barnsight.arrays import Array
from barnsight.backends.backend import INPUT

# These convolutions cause most of the drift, and are no slower in floats.
_FIRST_IN_FLOATS, _LAST_IN_FLOATS = 3, 4
_OPERATORS = ["Conv", "Relu", "Add", "Resize"]


class Batches(quantization.CalibrationDataReader):
    """Hands a net's inputs to the quantiser."""

    def __init__(self, batches: Sequence[Array]) -> None:
        self._batches = iter(batches)

    def get_next(self) -> dict[str, Array] | None:
        return next(({INPUT: batch} for batch in self._batches), None)


def quantised_for_cpu(model: bytes, samples: Sequence[Array]) -> bytes:
    """Return the FP32 graph in INT8, with the ranges that it has on the samples."""
    with tempfile.TemporaryDirectory() as scratch:
        folded, quantised = Path(scratch, "folded.onnx"), Path(scratch, "quantised.onnx")
        folded.write_bytes(model)
        quantization.quant_pre_process(folded, folded, skip_symbolic_shape=True)
        names = [node.name for node in onnx.load(folded).graph.node if node.op_type == "Conv"]
        quantization.quantize_static(
            folded, quantised, Batches(samples), quantization.QuantFormat.QOperator, _OPERATORS,
            per_channel=True, reduce_range=True, activation_type=quantization.QuantType.QUInt8,
            nodes_to_exclude=names[:_FIRST_IN_FLOATS] + names[-_LAST_IN_FLOATS:],
        )  # fmt: skip
        return quantised.read_bytes()
