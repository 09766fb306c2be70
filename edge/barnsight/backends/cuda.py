"""Makes every call into CUDA. pycuda is imported only when a GPU is opened."""

import ctypes
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from barnsight.arrays import Array
from barnsight.backends.backend import BackendError

_DRIVER_LIBRARY = "libcuda.so.1"
_CAPTURE_THIS_THREAD = 1


class PycudaMissing(BackendError):
    """This environment was installed for the CPU alone."""


class DriverNotReady(BackendError):
    """NVIDIA's driver does not answer, as happens early in a boot."""


@dataclass(frozen=True)
class Buffer:
    """A flat array in pinned host memory, and its twin on the GPU."""

    host: Array
    device: Any


class Gpu:
    """The first GPU and one stream on it. All else must be called within `current()`."""

    def __init__(self) -> None:
        try:
            import pycuda.driver as driver
        except ModuleNotFoundError as error:
            raise PycudaMissing(f"{error.name} is not installed") from None
        except ImportError as error:  # it links to the driver's library
            raise DriverNotReady(f"pycuda cannot be loaded ({error})") from None
        try:
            driver.init()
            device = driver.Device(0)
            self.name = "{} sm{}{}".format(device.name(), *device.compute_capability())
            attributes = driver.device_attribute
            self.multiprocessors = device.get_attribute(attributes.MULTIPROCESSOR_COUNT)
            self._context = device.retain_primary_context()
        except driver.Error as error:
            raise DriverNotReady(f"CUDA finds no usable GPU ({error})") from None
        self._driver, self._lock = driver, threading.RLock()
        with self.current():
            self._stream = driver.Stream()
            # A stream's own wait spins, on a core that the other workers need.
            self._done = driver.Event(driver.event_flags.BLOCKING_SYNC)
        self.stream_handle = int(self._stream.handle)

    @contextmanager
    def current(self) -> Iterator[None]:
        """Give this thread the GPU: a context belongs to the thread that pushed it."""
        with self._lock:
            self._context.push()
            try:
                yield
            except self._driver.Error as error:
                raise BackendError(f"CUDA failed ({error})") from None
            finally:
                self._context.pop()

    def allocate(self, count: int, dtype: type) -> Buffer:
        host = self._driver.pagelocked_empty(count, dtype)
        return Buffer(host, self._driver.mem_alloc(host.nbytes))

    def allocate_scratch(self, size: int) -> Any:
        return self._driver.mem_alloc(max(size, 1))

    def upload(self, buffer: Buffer, values: Array) -> None:
        staged = buffer.host[: values.size]
        staged[:] = values.ravel()
        self._driver.memcpy_htod_async(buffer.device, staged, self._stream)

    def download(self, buffer: Buffer, count: int) -> Array:
        """Start a copy from the GPU. Return a view that holds the values once `wait` returns."""
        staged = buffer.host[:count]
        self._driver.memcpy_dtoh_async(staged, buffer.device, self._stream)
        return staged

    def wait(self) -> None:
        self._done.record(self._stream)
        self._done.synchronize()

    def captured(self, enqueue: Callable[[], None]) -> Callable[[], None] | None:
        """Return a function that replays the work as one CUDA graph, or None if CUDA refuses.

        pycuda has no graphs, so these calls go straight to the driver. Each returns 0 or an error.
        """
        try:
            cuda = driver_library()
        except OSError:
            return None
        stream = ctypes.c_void_p(self.stream_handle)
        graph, executable = ctypes.c_void_p(), ctypes.c_void_p()
        if cuda.cuStreamBeginCapture_v2(stream, _CAPTURE_THIS_THREAD):
            return None
        with suppress(BackendError):  # which leaves the capture invalid
            enqueue()
        if cuda.cuStreamEndCapture(stream, ctypes.pointer(graph)):
            return None
        failed = cuda.cuGraphInstantiateWithFlags(
            ctypes.pointer(executable), graph, ctypes.c_ulonglong(0)
        )
        cuda.cuGraphDestroy(graph)

        def replay() -> None:
            if error := cuda.cuGraphLaunch(executable, stream):
                raise BackendError(f"CUDA could not launch a graph (error {error})")

        return None if failed else replay


def driver_library() -> Any:
    return ctypes.CDLL(_DRIVER_LIBRARY)
