"""The nets on any CPU, through ONNX Runtime."""

import os

import onnxruntime

from barnsight.backends.backend import INPUT, Backend
from barnsight.bundle import NET_NAMES, Bundle, Precision, damaged
from barnsight.vision.arrays import Array


class OnnxNet:
    def __init__(self, model: bytes) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        # Half the cores are left for decoding, and nets this small gain nothing past four.
        options.intra_op_num_threads = min(4, max(1, (os.cpu_count() or 1) // 2))
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # Its fallback would only try the CPU again, and print about that among our results.
        self._session = onnxruntime.InferenceSession(
            model, options, ["CPUExecutionProvider"], enable_fallback=False
        )
        self._outputs = [output.name for output in self._session.get_outputs()]

    def __call__(self, images: Array) -> dict[str, Array]:
        return dict(zip(self._outputs, self._session.run(None, {INPUT: images}), strict=True))


def open_cpu(bundle: Bundle, precision: Precision = "fp32") -> Backend:
    models = {name: bundle.onnx(name, precision) for name in NET_NAMES}
    try:
        nets = {name: OnnxNet(model) for name, model in models.items()}
        backend = Backend("cpu", precision, f"ONNX Runtime {onnxruntime.__version__}", nets)
        fault = backend.disagreement(bundle)
    except Exception as error:  # ONNX Runtime's errors have no common base
        fault = f"its nets do not run ({(str(error) or type(error).__name__).splitlines()[0]})"
    if fault:
        raise damaged(bundle.folder, fault)
    return backend
