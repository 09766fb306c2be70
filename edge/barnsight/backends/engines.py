"""Builds TensorRT engines. One path serves TensorRT 10.3 to 11."""

from functools import cache
from types import ModuleType
from typing import Any, NamedTuple

from barnsight.backends.backend import INPUT, BackendError
from barnsight.bundle import nets
from barnsight.bundle.bundle import Bundle

_WORKSPACE_BYTES = 2**30


class Profile(NamedTuple):
    """An engine's min, opt and max input shapes. Renaming one renames its cached file."""

    least: tuple[int, ...]
    usual: tuple[int, ...]
    most: tuple[int, ...]


PROFILES = {
    "detector": Profile(
        (1, nets.INPUT_MULTIPLE, nets.INPUT_MULTIPLE, 3),
        (1, 672, 1152, 3),  # a 1080p frame
        (1, nets.MAX_INPUT_PIXELS, nets.MAX_INPUT_PIXELS, 3),
    ),
    "pose": Profile(*((n, nets.CROP_PIXELS, nets.CROP_PIXELS, 3) for n in (1, 8, nets.MAX_BATCH))),
    "species": Profile(*[(1, nets.SPECIES_PIXELS, nets.SPECIES_PIXELS, 3)] * 3),
}


class Graph(NamedTuple):
    """All that one engine is built from."""

    net: str
    model: bytes
    profile: Profile


def graphs_of(bundle: Bundle, precision: nets.Precision) -> list[Graph]:
    """Return the bundle's nets at that precision, each with the input shapes to build it for."""
    profiles, manifest = dict(PROFILES), bundle.manifest
    if manifest.paper:
        pixels = manifest.paper.conventions.angle_pixels
        profiles[nets.ANGLE_NET] = Profile(*[(1, pixels, pixels, 3)] * 3)
    return [Graph(net, bundle.onnx(net, precision), profiles[net]) for net in manifest.net_names]


@cache
def logger_of(trt: ModuleType) -> Any:
    """Return the one logger. TensorRT keeps the first it gets, which must outlive its objects."""
    return trt.Logger(trt.Logger.ERROR)


def build_engine(
    trt: ModuleType, model: bytes, profile: Profile, timings: bytes = b""
) -> tuple[bytes, bytes]:
    """Build an engine. Return it, and the kernel timings that make the next build quicker.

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
