"""Runs the nets on any CPU, through ONNX Runtime, which is loaded only once a net needs it."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path
from types import ModuleType

from barnsight.arrays import Array
from barnsight.backends.backend import INPUT, Backend, BackendError, worker_count
from barnsight.bundle.bundle import Bundle
from barnsight.bundle.nets import NET_NAMES, Precision
from barnsight.errors import BarnsightError, first_line
from barnsight.system.host import cores, cpu_features, has_cores_offline, release_free_memory

# Nets this small gain nothing from more.
_MAX_THREADS = 4
_WEIGHTS_FOLDER = "session.model_external_initializers_file_folder_path"


class CpuUnusable(BarnsightError):
    """ONNX Runtime cannot be loaded here, whatever the bundle."""


@cache
def load_onnxruntime() -> ModuleType:
    """Import ONNX Runtime, or raise where the import would abort this process."""
    # On ARM with cores offline, versions up to 1.23 do. Python 3.10 has no later one.
    if has_cores_offline():
        trial = subprocess.run([sys.executable, "-c", "import onnxruntime"], capture_output=True)
        if trial.returncode < 0:
            raise CpuUnusable(
                "The cpu back end cannot run: the power mode keeps some cores offline, which "
                "crashes this ONNX Runtime. Choose a mode with all cores, such as "
                "`sudo nvpmodel -m 0` on a Jetson, or use the GPU."
            )
    import onnxruntime

    return onnxruntime


class OnnxNet:
    """Runs one ONNX graph on the CPU. It may take its weights from a file in `folder`."""

    def __init__(
        self, model: bytes, threads: int = 1, seven_bit_weights: bool = False,
        folder: Path | None = None,
    ) -> None:  # fmt: skip
        onnxruntime = load_onnxruntime()
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # It would keep a block of memory for each size of region that is searched.
        options.enable_mem_pattern = False
        if b"QuantizeLinear" not in model:  # it computes in floats: widen any int8 weights once
            options.add_session_config_entry("session.disable_quant_qdq", "1")
        if b"DynamicQuantizeMatMul" in model:  # a transformer, whose rounding to INT8 errs far more
            options.add_session_config_entry("optimization.enable_gelu_approximation", "1")
        # Without VNNI, its faster sums of 8-bit weights would overflow.
        if not (seven_bit_weights or "_vnni" in cpu_features()):
            options.add_session_config_entry("session.x64quantprecision", "1")
        if folder:
            options.add_session_config_entry(_WEIGHTS_FOLDER, os.fsencode(folder))
        # Its fallback would only try the CPU again, and print about that among our results.
        self._session = onnxruntime.InferenceSession(
            model, options, ["CPUExecutionProvider"], enable_fallback=False
        )
        self._outputs = [output.name for output in self._session.get_outputs()]

    def __call__(self, images: Array) -> dict[str, Array]:
        return dict(zip(self._outputs, self._session.run(None, {INPUT: images}), strict=True))


class Cpu:
    """Opens a bundle on the CPU. A net that two precisions share is loaded once."""

    def __init__(self, bundle: Bundle, threads: int | None = None) -> None:
        self._bundle, self.precisions = bundle, bundle.manifest.cpu_precisions
        # The small nets' calls are so short that a thread on every core only slows them.
        most = min(cores() if bundle.manifest.is_large else cores() // 2, _MAX_THREADS)
        self._threads = max(1, min(cores() // 2 if threads is None else threads, most))
        self.hardware = f"ONNX Runtime {load_onnxruntime().__version__}"
        self._loaded: dict[str, OnnxNet] = {}

    def open(self, precision: Precision) -> Backend:
        """Load the bundle's nets. Raise a BackendError if they fail its self-check."""
        files = self._bundle.manifest.cpu_files(precision)
        models = {file: self._bundle.read(file) for file in {*files.values()} - {*self._loaded}}
        seven_bit = {self._bundle.manifest.nets[name].cpu_int8 for name in NET_NAMES}
        try:
            for file, model in models.items():
                self._loaded[file] = OnnxNet(
                    model, self._threads, file in seven_bit, self._bundle.folder
                )
            nets = {name: self._loaded[file] for name, file in files.items()}
            backend = Backend("cpu", precision, self.hardware, nets, worker_count(on_gpu=False))
            fault = backend.disagreement(self._bundle)
        except Exception as error:  # ONNX Runtime's errors have no common base
            fault = f"its nets do not run ({first_line(error)})"
        if fault:
            raise BackendError(fault)
        release_free_memory()  # loading the species net leaves 200 MB behind
        return backend
