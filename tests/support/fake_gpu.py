"""Stands in for the GPU alone.

Parsing and building are TensorRT-RTX's own. Running is ONNX Runtime's, reached through raw
addresses and a lazy stream as on a GPU, so a wrong buffer or a missing wait gives wrong numbers.
"""

import ctypes
import math
import threading
from types import ModuleType, SimpleNamespace

import numpy as np

from barnsight.backends.cpu import OnnxNet

# A real build takes a second, so the tests share one for each graph.
_PLANS = {}


class FakeGpu:
    def __init__(self, real_trt, open_net=OnnxNet):
        self.open_net, self.multiprocessors, self.refuses = open_net, 8, lambda model: False
        self.name, self.spoil, self.builds = "Fake GPU", lambda model, values: values, 0
        self.sources, self.queue, self.sizes = {}, [], {}
        self.timings_given, self.context_shapes, self.library = [], [], DriverLibrary(self)
        self._threads = threading.local()
        self.tensorrt = self._tensorrt(real_trt)
        self.pycuda = ModuleType("pycuda")
        self.pycuda.driver = self._driver()

    @property
    def modules(self):
        return {
            "tensorrt": self.tensorrt,
            "pycuda": self.pycuda,
            "pycuda.driver": self.pycuda.driver,
        }

    @property
    def depth(self):
        return getattr(self._threads, "depth", 0)

    def in_context(self):
        assert self.depth, "CUDA was called from a thread without the context"

    def memory(self, address, dtype, count):
        size = count * np.dtype(dtype).itemsize
        assert size <= self.sizes[int(address)], "past the end of a device buffer"
        return np.frombuffer((ctypes.c_char * size).from_address(int(address)), dtype)

    def _driver(gpu):
        class Allocation:
            def __init__(self, size):
                gpu.in_context()
                self._bytes = np.full(size, 255, np.uint8)
                gpu.sizes[int(self)] = size

            def __int__(self):
                return self._bytes.ctypes.data

        class Stream:
            handle = 7

        class Event:
            def __init__(self, flags):
                gpu.in_context()

            def record(self, stream):
                self._awaited = len(gpu.queue)

            def synchronize(self):
                gpu.in_context()
                for _ in range(self._awaited):
                    gpu.queue.pop(0)()

        def memcpy_htod_async(dest, src, stream=None):
            gpu.in_context()
            gpu.queue.append(lambda: np.copyto(gpu.memory(dest, src.dtype, src.size), src))

        def memcpy_dtoh_async(dest, src, stream=None):
            gpu.in_context()
            gpu.queue.append(lambda: np.copyto(dest, gpu.memory(src, dest.dtype, dest.size)))

        context = SimpleNamespace(
            push=lambda: setattr(gpu._threads, "depth", gpu.depth + 1),
            pop=lambda: setattr(gpu._threads, "depth", gpu.depth - 1),
        )
        device = SimpleNamespace(
            name=lambda: gpu.name,
            compute_capability=lambda: (8, 7),
            get_attribute=lambda attribute: getattr(gpu, attribute),
            retain_primary_context=lambda: context,
        )
        return SimpleNamespace(
            Error=type("Error", (Exception,), {}),
            init=lambda flags=0: None,
            Device=lambda number: device,
            device_attribute=SimpleNamespace(MULTIPROCESSOR_COUNT="multiprocessors"),
            Stream=Stream,
            Event=Event,
            event_flags=SimpleNamespace(BLOCKING_SYNC=1),
            mem_alloc=Allocation,
            pagelocked_empty=lambda shape, dtype: np.zeros(shape, dtype),
            memcpy_htod_async=memcpy_htod_async,
            memcpy_dtoh_async=memcpy_dtoh_async,
        )

    def _tensorrt(gpu, real):
        building = SimpleNamespace()

        class OnnxParser(real.OnnxParser):
            def parse(self, model):
                building.model = model
                return super().parse(model)

        class Config:
            def __init__(self, real):
                self.real = real

            def __getattr__(self, name):
                return getattr(self.real, name)

            def create_timing_cache(self, serialized_timing_cache):
                gpu.timings_given.append(serialized_timing_cache)
                return self.real.create_timing_cache(b"")  # reading one takes a GPU

        class Builder(real.Builder):
            def create_optimization_profile(self):
                building.profile = super().create_optimization_profile()
                return building.profile

            def create_builder_config(self):
                return Config(super().create_builder_config())

            def build_serialized_network(self, network, config):
                gpu.builds += 1
                if gpu.refuses(building.model):
                    return None
                if building.model not in _PLANS:
                    plan = super().build_serialized_network(network, config.real)
                    _PLANS[building.model] = bytes(plan)
                plan = _PLANS[building.model]
                tensors = [
                    network.get_input(0),
                    *map(network.get_output, range(network.num_outputs)),
                ]
                types = {tensor.name: real.nptype(tensor.dtype) for tensor in tensors}
                least, _, most = map(tuple, building.profile.get_shape(tensors[0].name))
                gpu.sources[plan] = (building.model, types, least, most)
                return plan

        module = ModuleType("tensorrt")
        vars(module).update(vars(real), OnnxParser=OnnxParser, Builder=Builder)
        # TensorRT-RTX counts its versions from 1.
        module.__version__, module.Runtime = "10.3.0", lambda logger: Runtime(gpu)
        return module


class DriverLibrary:
    """CUDA's graphs: work that is enqueued during a capture does not run until it is launched."""

    def __init__(self, gpu):
        self._gpu, self.graphs, self.launches = gpu, [None], 0

    def cuStreamBeginCapture_v2(self, stream, mode):
        assert not self._gpu.queue

    def cuStreamEndCapture(self, stream, graph):
        graph.contents.value = len(self.graphs)
        self.graphs.append(self._gpu.queue)
        self._gpu.queue = []

    def cuGraphInstantiateWithFlags(self, executable, graph, flags):
        executable.contents.value = graph.value

    def cuGraphDestroy(self, graph):
        pass

    def cuGraphLaunch(self, executable, stream):
        self._gpu.in_context()
        self._gpu.queue += self.graphs[executable.value]
        self.launches += 1


class Runtime:
    def __init__(self, gpu):
        gpu.in_context()
        self._gpu = gpu

    def deserialize_cuda_engine(self, serialized_engine):
        source = self._gpu.sources.get(bytes(serialized_engine))
        return source and ICudaEngine(self._gpu, source)


class ICudaEngine:
    def __init__(self, gpu, source):
        self._gpu, self._source, self._net = gpu, source, gpu.open_net(source[0])

    @property
    def num_io_tensors(self):
        return len(self._source[1])

    def get_tensor_name(self, index):
        return list(self._source[1])[index]

    @property
    def device_memory_size_v2(self):
        return 256

    def create_execution_context(self, strategy=None):
        return IExecutionContext(self._gpu, self._net, *self._source)


class IExecutionContext:
    def __init__(self, gpu, net, model, types, least, most):
        self._gpu, self._model, self._types, self._range = gpu, model, types, (least, most)
        self._net, self._shapes, self._addresses = net, {}, {}

    def set_input_shape(self, name, shape):
        if not all(low <= n <= high for n, low, high in zip(shape, *self._range, strict=True)):
            return False
        self._gpu.context_shapes.append(shape)
        outputs = self._net(np.zeros(shape, self._types[name]))
        self._shapes = {name: shape} | {key: values.shape for key, values in outputs.items()}
        return True

    def get_tensor_shape(self, name):
        return self._shapes[name]

    def set_device_memory(self, memory, size):
        self._scratch = self._gpu.memory(memory, np.uint8, size)

    def set_tensor_address(self, name, memory):
        self._addresses[name] = memory
        return True

    def execute_async_v3(self, stream_handle):
        self._gpu.in_context()
        assert self._scratch.size and stream_handle == self._gpu.pycuda.driver.Stream.handle
        images, *outputs = (
            self._gpu.memory(self._addresses[name], self._types[name], math.prod(shape)).reshape(
                shape
            )
            for name, shape in self._shapes.items()
        )

        def compute():
            for output, values in zip(outputs, self._net(images).values(), strict=True):
                output[:] = self._gpu.spoil(self._model, values)

        self._gpu.queue.append(compute)
        return True
