"""The nets on an NVIDIA GPU, through TensorRT."""

import math
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import ModuleType

import numpy as np

from barnsight.backends.backend import INPUT, Backend, BackendError
from barnsight.backends.cuda import Gpu
from barnsight.backends.engines import EngineCache, logger_of, profile_of
from barnsight.bundle import Bundle, Precision
from barnsight.vision.arrays import Array

_OLDEST_TENSORRT = (10, 3)
_FRAMES_AT_ONCE = 8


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


class TensorRt:
    def __init__(self, engine_folder: Path) -> None:
        # CUDA comes first: TensorRT crashes the process where there is no driver.
        self._gpu = Gpu()
        self._trt = _import_tensorrt()
        self._cache = EngineCache(self._trt, self._gpu.name, engine_folder)

    def open(self, bundle: Bundle, precision: Precision) -> Backend:
        """Engines that have passed the bundle's self-check."""
        try:
            with self._gpu.current():
                nets = {
                    name: self._net(bundle, name, precision) for name in bundle.manifest.net_names
                }
        except (RuntimeError, TypeError) as error:
            # A failed TensorRT constructor surfaces as a TypeError.
            raise BackendError(f"TensorRT failed ({error})") from None
        hardware = f"TensorRT {self._trt.__version__} on {self._gpu.name}"
        backend = Backend("tensorrt", precision, hardware, nets, frames_at_once=_FRAMES_AT_ONCE)
        if fault := backend.disagreement(bundle):
            raise BackendError(f"its engines fail the self-check: {fault}")
        return backend

    def _net(self, bundle: Bundle, name: str, precision: Precision) -> EngineNet:
        model, profile = bundle.onnx(name, precision), profile_of(name, bundle.manifest)
        load = partial(EngineNet, self._trt, self._gpu, largest=profile.most)
        if plan := self._cache.stored(name, model, profile):
            with suppress(BackendError):  # a new driver or CUDA can make it stale too
                return load(plan)
        return load(self._cache.build(name, model, profile))


def _import_tensorrt() -> ModuleType:
    try:
        import tensorrt
    except (ImportError, OSError) as error:
        raise BackendError(f"TensorRT cannot be loaded ({error})") from None
    if tuple(map(int, tensorrt.__version__.split(".")[:2])) < _OLDEST_TENSORRT:
        raise BackendError(f"TensorRT {tensorrt.__version__} is older than 10.3")
    return tensorrt
