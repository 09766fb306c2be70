"""Runs the nets on an NVIDIA GPU, through TensorRT."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from types import ModuleType

from barnsight.backends.backend import Backend, BackendError, worker_count
from barnsight.backends.cuda import Gpu
from barnsight.backends.engine_cache import EngineCache
from barnsight.backends.engine_net import EngineNet
from barnsight.backends.engines import Graph, build_engine, graphs_of
from barnsight.backends.fixed_sizes import with_fixed_sizes
from barnsight.bundle.bundle import Bundle
from barnsight.bundle.nets import Precision
from barnsight.errors import first_line

log = logging.getLogger(__name__)

_MIN_TENSORRT = (10, 3)


class SelfCheckFailed(BackendError):
    """The engines run, but compute something else than the trained nets."""


class TensorRt:
    """Opens a bundle on the GPU. Builds take minutes, so their failures are remembered too."""

    def __init__(self, bundle: Bundle, engine_folder: Path) -> None:
        # CUDA comes first: TensorRT crashes the process where there is no driver.
        self._gpu = Gpu()
        self._trt = _import_tensorrt()
        self._bundle, self.precisions = bundle, bundle.manifest.precisions
        self.hardware = f"TensorRT {self._trt.__version__} on {self._gpu.name}"
        self._cache = EngineCache(engine_folder, self.hardware, self._gpu.multiprocessors)

    def open(self, precision: Precision) -> Backend:
        """Return engines that have passed the bundle's self-check."""
        if reason := self._cache.failure(self._failure_key(precision)):
            raise BackendError(f"{reason}, at an earlier try; `edge-export engine` tries again")
        try:
            return self._load_or_build(precision)
        except BackendError as error:
            if precision == "fp32" and not isinstance(error, SelfCheckFailed):
                self.forget_failures()  # if nothing builds, the GPU may just be short of memory
            else:
                self._cache.note_failure(self._failure_key(precision), str(error))
            raise

    def forget_failures(self) -> None:
        for precision in self.precisions:
            self._cache.forget_failure(self._failure_key(precision))

    def _failure_key(self, precision: Precision) -> str:
        """Name what a failure is remembered by. Another bundle or release gets a new chance."""
        return f"{self._bundle.manifest.id} {precision} {version('barnsight')}"

    def _load_or_build(self, precision: Precision) -> Backend:
        graphs = graphs_of(self._bundle, precision)
        stored = {graph: self._cache.plan(graph) for graph in graphs}
        plans = {graph: plan or self._build(graph, precision) for graph, plan in stored.items()}
        try:
            return self._load(plans, precision)
        except BackendError as error:
            if not any(stored.values()):
                raise
            log.warning("The stored %s engines are built anew: %s.", precision, error)
        # The stored timings would pick the same kernels again.
        self._cache.forget_timings()
        return self._load({graph: self._build(graph, precision) for graph in graphs}, precision)

    def _build(self, graph: Graph, precision: Precision) -> bytes:
        log.info(
            "Building the %s %s engine for %s. This can take minutes, once.",
            precision, graph.net, self._gpu.name,
        )  # fmt: skip
        with self._calling_tensorrt(), self._noting_a_crash(precision):
            earlier = self._cache.timings()
            plan, timings = build_engine(self._trt, graph.model, graph.profile, earlier)
        self._cache.store(graph, plan, timings)
        return plan

    def _load(self, plans: dict[Graph, bytes], precision: Precision) -> Backend:
        with self._calling_tensorrt():
            nets = {
                graph.net: EngineNet(self._trt, self._gpu, plan, graph.profile.most)
                for graph, plan in plans.items()
            }
        backend = Backend("tensorrt", precision, self.hardware, nets, worker_count(on_gpu=True))
        if fault := backend.disagreement(self._bundle):
            raise SelfCheckFailed(f"its engines fail the self-check: {fault}")
        return replace(backend, nets=with_fixed_sizes(nets))

    @contextmanager
    def _calling_tensorrt(self) -> Iterator[None]:
        try:
            with self._gpu.current():
                yield
        except (RuntimeError, TypeError) as error:
            # A failed TensorRT constructor surfaces as a TypeError.
            raise BackendError(f"TensorRT failed ({first_line(error)})") from None

    @contextmanager
    def _noting_a_crash(self, precision: Precision) -> Iterator[None]:
        """Keep an INT8 build that kills the process from doing so at every start."""
        if precision == "int8":
            self._cache.note_failure(self._failure_key(precision), "its build was cut short")
        try:
            yield
        finally:
            self._cache.forget_failure(self._failure_key(precision))


def _import_tensorrt() -> ModuleType:
    try:
        import tensorrt
    except (ImportError, OSError) as error:
        raise BackendError(f"TensorRT cannot be loaded ({error})") from None
    if tuple(map(int, tensorrt.__version__.split(".")[:2])) < _MIN_TENSORRT:
        raise BackendError(f"TensorRT {tensorrt.__version__} is older than 10.3")
    return tensorrt
