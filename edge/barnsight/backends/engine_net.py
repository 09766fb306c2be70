"""Runs one TensorRT engine, with a context and a CUDA graph for each shape of input."""

import math
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from barnsight.arrays import Array
from barnsight.backends.backend import INPUT, BackendError
from barnsight.backends.cuda import Gpu
from barnsight.backends.engines import logger_of

_NOT_LOADED = "TensorRT could not load an engine, for the reason that it logged"


class _Launcher(NamedTuple):
    """Runs the engine on one shape of input."""

    context: Any
    """Held so that it outlives the CUDA graph that was captured from it."""
    launch: Callable[[], None]
    output_shapes: dict[str, tuple[int, ...]]


class EngineNet:
    """Any thread may call it. Calls take turns, so all contexts share one set of buffers."""

    def __init__(self, trt: ModuleType, gpu: Gpu, plan: bytes, largest: tuple[int, ...]) -> None:
        self._trt, self._gpu = trt, gpu
        self._runtime = trt.Runtime(logger_of(trt))
        self._engine = engine = self._runtime.deserialize_cuda_engine(plan)
        if engine is None:
            raise BackendError(_NOT_LOADED)
        self._scratch = gpu.allocate_scratch(engine.device_memory_size_v2)
        context = self._new_context(largest)
        self._buffers = {
            name: gpu.allocate(
                math.prod(context.get_tensor_shape(name)), np.uint8 if name == INPUT else np.float32
            )
            for name in map(engine.get_tensor_name, range(engine.num_io_tensors))
        }
        self._launchers: dict[tuple[int, ...], _Launcher] = {}

    def __call__(self, images: Array) -> dict[str, Array]:
        with self._gpu.current():
            if images.shape not in self._launchers:
                self._launchers[images.shape] = self._new_launcher(images)
            return self._run(self._launchers[images.shape], images)

    def _run(self, launcher: _Launcher, images: Array) -> dict[str, Array]:
        self._gpu.upload(self._buffers[INPUT], images)
        launcher.launch()
        outputs = {
            name: self._gpu.download(self._buffers[name], math.prod(shape)).reshape(shape)
            for name, shape in launcher.output_shapes.items()
        }
        self._gpu.wait()
        return {name: values.copy() for name, values in outputs.items()}

    def _new_context(self, shape: tuple[int, ...]) -> Any:
        strategy = self._trt.ExecutionContextAllocationStrategy.USER_MANAGED
        if (context := self._engine.create_execution_context(strategy)) is None:
            raise BackendError(_NOT_LOADED)
        if not context.set_input_shape(INPUT, shape):
            raise BackendError(f"The TensorRT engine takes no input of shape {shape}.")
        context.set_device_memory(int(self._scratch), self._engine.device_memory_size_v2)
        return context

    def _new_launcher(self, images: Array) -> _Launcher:
        """Return a launcher that replays a CUDA graph, if that gives what the engine does."""
        context = self._new_context(images.shape)
        for name, buffer in self._buffers.items():
            context.set_tensor_address(name, int(buffer.device))
        shapes = {n: tuple(context.get_tensor_shape(n)) for n in self._buffers if n != INPUT}
        direct = _Launcher(context, partial(self._execute, context), shapes)
        wanted = self._run(direct, images)  # a context's first run cannot be captured
        if not (replay := self._gpu.captured(direct.launch)):
            return direct
        for name, values in wanted.items():
            self._gpu.upload(self._buffers[name], np.full_like(values, np.nan))
        found = self._run(graph := direct._replace(launch=replay), images)
        return graph if all(np.allclose(found[name], wanted[name]) for name in wanted) else direct

    def _execute(self, context: Any) -> None:
        if not context.execute_async_v3(self._gpu.stream_handle):
            raise BackendError("TensorRT could not run an engine. Check the GPU's driver.")
