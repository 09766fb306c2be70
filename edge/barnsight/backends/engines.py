"""Builds TensorRT engines and caches them. One path serves TensorRT 10.3 to 11."""

import hashlib
import logging
import os
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from barnsight.backends.backend import INPUT, BackendError
from barnsight.bundle import checksum
from barnsight.vision.detector import INPUT_MULTIPLE, MAX_INPUT_PIXELS
from barnsight.vision.pose import CROP_PIXELS, MAX_BATCH

log = logging.getLogger(__name__)

_WORKSPACE_BYTES = 2**30
_DIGEST_BYTES = 32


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


@cache
def logger_of(trt: ModuleType) -> Any:
    """TensorRT keeps the first logger that it is given, which must outlive all its objects."""
    return trt.Logger(trt.Logger.ERROR)


def build_engine(trt: ModuleType, model: bytes, profile: Profile) -> bytes:
    """The engine takes its precision from the graph: TensorRT 11 has no flags for it."""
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
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise BackendError("TensorRT could not build an engine, for the reason that it logged")
    return bytes(plan)


def cached_engine(trt: ModuleType, gpu_name: str, net: str, model: bytes, folder: Path) -> bytes:
    """An engine fits one graph, GPU and TensorRT version, so a change of any builds a new one."""
    key = repr((checksum(model), PROFILES[net], gpu_name, trt.__version__))
    path = folder / f"{net}-{checksum(key.encode())[:16]}.engine"
    try:
        stored = path.read_bytes()
    except OSError:
        stored = b""
    plan = stored[_DIGEST_BYTES:]
    # TensorRT may crash on a damaged engine, as a power cut can leave one.
    if hashlib.sha256(plan).digest() == stored[:_DIGEST_BYTES]:
        return plan
    log.info("Building the %s engine for %s. This can take minutes, once.", net, gpu_name)
    plan = build_engine(trt, model, PROFILES[net])
    try:
        folder.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}.partial")
        partial.write_bytes(hashlib.sha256(plan).digest() + plan)
        partial.replace(path)
    except OSError as error:
        log.warning("Cannot keep the engine in %s: %s. Check state_dir.", folder, error.strerror)
    return plan
