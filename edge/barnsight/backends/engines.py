"""Builds TensorRT engines and caches them. One path serves TensorRT 10.3 to 11."""

import hashlib
import logging
import os
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from barnsight.backends.backend import INPUT, BackendError
from barnsight.bundle import ANGLE_NET, Manifest, checksum
from barnsight.files import replacing
from barnsight.vision.batching import MAX_BATCH
from barnsight.vision.detector import INPUT_MULTIPLE, MAX_INPUT_PIXELS
from barnsight.vision.pose import CROP_PIXELS

log = logging.getLogger(__name__)

_WORKSPACE_BYTES = 2**30
_DIGEST_BYTES = 32
_MOST_FILES = 16


class Profile(NamedTuple):
    least: tuple[int, ...]
    usual: tuple[int, ...]
    most: tuple[int, ...]


PROFILES = {
    "detector": Profile(
        (1, INPUT_MULTIPLE, INPUT_MULTIPLE, 3),
        (1, 672, 1152, 3),  # a 1080p frame
        (1, MAX_INPUT_PIXELS, MAX_INPUT_PIXELS, 3),
    ),
    "pose": Profile(*((batch, CROP_PIXELS, CROP_PIXELS, 3) for batch in (1, 4, MAX_BATCH))),
}


def profile_of(net: str, manifest: Manifest) -> Profile:
    if net == ANGLE_NET and manifest.paper:
        pixels = manifest.paper.conventions.angle_pixels
        return Profile(*[(1, pixels, pixels, 3)] * 3)
    return PROFILES[net]


@cache
def logger_of(trt: ModuleType) -> Any:
    """TensorRT keeps the first logger that it is given, which must outlive all its objects."""
    return trt.Logger(trt.Logger.ERROR)


def build_engine(
    trt: ModuleType, model: bytes, profile: Profile, timings: bytes = b""
) -> tuple[bytes, bytes]:
    """The engine, and the kernel timings with which the next build is quicker.

    It takes its precision from the graph: TensorRT 11 has no flags for that.
    """
    builder = trt.Builder(logger_of(trt))
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger_of(trt))
    if not parser.parse(model):
        raise BackendError(f"TensorRT cannot parse a net ({parser.get_error(0)})")
    config = builder.create_builder_config()
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, _WORKSPACE_BYTES)
    shapes = builder.create_optimization_profile()
    shapes.set_shape(INPUT, *profile)
    config.add_optimization_profile(shapes)
    timing_cache = config.create_timing_cache(timings)
    if timing_cache is None or not config.set_timing_cache(timing_cache, False):
        timing_cache = config.create_timing_cache(b"")  # they were taken under another CUDA
        config.set_timing_cache(timing_cache, False)
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise BackendError("TensorRT could not build an engine, for the reason that it logged")
    return bytes(plan), bytes(timing_cache.serialize())


class EngineCache:
    """An engine fits one graph, GPU and TensorRT version, so a change of any builds a new one."""

    def __init__(self, trt: ModuleType, gpu_name: str, folder: Path) -> None:
        self._trt, self._gpu_name, self._folder = trt, gpu_name, folder
        self._platform = checksum(f"{gpu_name} {trt.__version__}".encode())[:8]

    def stored(self, net: str, model: bytes, profile: Profile) -> bytes:
        """Empty if there is none."""
        return _read(self._path(net, model, profile))

    def build(self, net: str, model: bytes, profile: Profile) -> bytes:
        log.info("Building the %s engine for %s. This can take minutes, once.", net, self._gpu_name)
        timings_path = self._folder / f"{self._platform}.timings"
        plan, timings = build_engine(self._trt, model, profile, _read(timings_path))
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._clear_stale()
            _write(self._path(net, model, profile), plan)
            _write(timings_path, timings)
        except OSError as error:
            log.warning(
                "Cannot keep the engine in %s: %s. Check state_dir.", self._folder, error.strerror
            )
        return plan

    def _path(self, net: str, model: bytes, profile: Profile) -> Path:
        graph = checksum(model + repr(profile).encode())[:16]
        return self._folder / f"{self._platform}-{net}-{graph}.engine"

    def _clear_stale(self) -> None:
        ours = (
            p for p in self._folder.iterdir() if p.suffix in (".engine", ".timings", ".partial")
        )
        for age, path in enumerate(sorted(ours, key=os.path.getmtime, reverse=True)):
            if age >= _MOST_FILES or not path.name.startswith(self._platform):
                path.unlink(missing_ok=True)


def _read(path: Path) -> bytes:
    """Empty if it is absent or damaged: TensorRT may crash on what a power cut leaves."""
    try:
        stored = path.read_bytes()
    except OSError:
        return b""
    digest, content = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
    return content if hashlib.sha256(content).digest() == digest else b""


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(hashlib.sha256(content).digest() + content)
