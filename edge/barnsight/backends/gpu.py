"""The nets on an NVIDIA GPU, through TensorRT."""

import logging
import math
from pathlib import Path
from types import ModuleType

import numpy as np

from barnsight.backends.backend import INPUT, Backend, BackendError
from barnsight.backends.cuda import Gpu
from barnsight.backends.engines import PROFILES, cached_engine, logger_of
from barnsight.bundle import NET_NAMES, Bundle, Precision
from barnsight.vision.arrays import Array

log = logging.getLogger(__name__)

_OLDEST_TENSORRT = (10, 3)


class EngineNet:
    """Runs one engine, in buffers that are allocated once for its largest input."""

    def __init__(self, trt: ModuleType, gpu: Gpu, plan: bytes, largest: tuple[int, ...]) -> None:
        self._gpu = gpu
        self._runtime = trt.Runtime(logger_of(trt))
        self._engine = engine = self._runtime.deserialize_cuda_engine(plan)
        self._context = None if engine is None else engine.create_execution_context()
        if self._context is None or not self._context.set_input_shape(INPUT, largest):
            raise BackendError("TensorRT could not load an engine, for the reason that it logged")
        names = [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
        self._outputs = [name for name in names if name != INPUT]
        self._buffers = {}
        for name in names:
            count = math.prod(self._context.get_tensor_shape(name))
            self._buffers[name] = gpu.allocate(count, np.uint8 if name == INPUT else np.float32)
            self._context.set_tensor_address(name, int(self._buffers[name].device))

    def __call__(self, images: Array) -> dict[str, Array]:
        gpu, context = self._gpu, self._context
        assert context is not None
        with gpu.current():
            if not context.set_input_shape(INPUT, images.shape):
                raise BackendError(f"The TensorRT engine takes no input of shape {images.shape}.")
            gpu.upload(self._buffers[INPUT], images)
            if not context.execute_async_v3(gpu.stream_handle):
                raise BackendError("TensorRT could not run an engine. Check the GPU's driver.")
            outputs = {}
            for name in self._outputs:
                shape = tuple(context.get_tensor_shape(name))
                outputs[name] = gpu.download(self._buffers[name], math.prod(shape)).reshape(shape)
            gpu.wait()
            return {name: values.copy() for name, values in outputs.items()}


def open_tensorrt(bundle: Bundle, engine_folder: Path) -> Backend:
    """FP16 engines if they pass the bundle's self-check, or else FP32 ones."""
    # CUDA comes first: TensorRT crashes the process where there is no driver.
    gpu = Gpu()
    trt = _import_tensorrt()
    if all("fp16" in net.files for net in bundle.manifest.nets.values()):
        try:
            return _checked(trt, gpu, bundle, "fp16", engine_folder)
        except BackendError as error:
            log.warning("Trying FP32, since FP16 does not work here: %s.", error)
    return _checked(trt, gpu, bundle, "fp32", engine_folder)


def _import_tensorrt() -> ModuleType:
    try:
        import tensorrt
    except (ImportError, OSError) as error:
        raise BackendError(f"TensorRT cannot be loaded ({error})") from None
    if tuple(map(int, tensorrt.__version__.split(".")[:2])) < _OLDEST_TENSORRT:
        raise BackendError(f"TensorRT {tensorrt.__version__} is older than 10.3")
    return tensorrt


def _checked(
    trt: ModuleType, gpu: Gpu, bundle: Bundle, precision: Precision, folder: Path
) -> Backend:
    nets = {}
    with gpu.current():
        for name in NET_NAMES:
            try:
                plan = cached_engine(trt, gpu.name, name, bundle.onnx(name, precision), folder)
                nets[name] = EngineNet(trt, gpu, plan, PROFILES[name].most)
            except (RuntimeError, TypeError) as error:
                # A failed TensorRT constructor surfaces as a TypeError.
                raise BackendError(f"TensorRT failed ({error})") from None
    backend = Backend("tensorrt", precision, f"TensorRT {trt.__version__} on {gpu.name}", nets)
    if fault := backend.disagreement(bundle):
        raise BackendError(f"its engines fail the self-check: {fault}")
    return backend
