"""Chooses as many layers for TensorRT's INT8 as can be without drift."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial

import numpy as np

from barnsight.arrays import Array
from barnsight.backends.backend import TOLERANCES
from barnsight.backends.cpu import OnnxNet
from barnsight.bundle.bundle import Bundle
from barnsight.bundle.nets import Net, Precision
from barnsight.system.progress import counted
from barnsight.vision.pipeline import Pipeline
from barnsight_calibration.drift import Drift, Reference, passes_self_check
from barnsight_calibration.quantising import Quantiser

log = logging.getLogger(__name__)

_MIN_INT8_SHARE = 0.1
# If the frames kept aside show more drift than the others did, fewer of the layers are tried.
_FALLBACK_SHARES = (1, 2 / 3, 1 / 3)
_PROBE_PIXELS = 400_000


def quantised_for_gpu(
    bundle: Bundle, pipeline: Pipeline, samples: dict[str, list[Array]], choosing: Reference,
    checking: Reference,
) -> tuple[dict[str, bytes], dict[str, float]]:  # fmt: skip
    """Return the nets in INT8 and the figures of their drift, or neither if that is too much."""
    start: Precision = "fp16" if "fp16" in bundle.manifest.precisions else "fp32"
    # The pose net goes first: it does most of the work in a busy pen.
    quantisers = {n: Quantiser(bundle.onnx(n, start), samples[n]) for n in ("pose", "detector")}
    layers, chosen = {}, pipeline

    def drift_with(name: str, net: Net) -> Drift | None:
        if not passes_self_check(bundle, name, net, for_gpu=True):
            return None
        return choosing.drift(chosen.with_nets({name: net}))

    for name, quantiser in quantisers.items():
        layers[name] = _most_that_pass(name, quantiser, samples[name], partial(drift_with, name))
        chosen = chosen.with_nets({name: OnnxNet(quantiser.model(layers[name]))})

    for kept_share in _FALLBACK_SHARES:
        kept = {name: ranked[: round(kept_share * len(ranked))] for name, ranked in layers.items()}
        models = {name: quantiser.model(kept[name]) for name, quantiser in quantisers.items()}
        shares = {f"{name}_share": q.share(kept[name]) for name, q in quantisers.items()}
        drift = checking.drift(pipeline.with_nets({name: OnnxNet(m) for name, m in models.items()}))
        log.info(
            "With %.0f%% of the pose net's multiplications and %.0f%% of the detector's in INT8, "
            "%s, among %d kept aside.", *(100 * s for s in shares.values()), drift, checking.faces,
        )  # fmt: skip
        if drift.acceptable and max(shares.values()) >= _MIN_INT8_SHARE:
            return models, asdict(drift) | shares | {"faces": checking.faces}
    return {}, {}


def _most_that_pass(
    name: str, quantiser: Quantiser, samples: list[Array], drift_with: Callable[[Net], Drift | None]
) -> list[str]:
    """Return as many of the least sensitive layers as pass, by binary search."""
    ranked = _least_sensitive_first(name, quantiser, samples)
    passing, failing = 0, len(ranked) + 1
    while failing - passing > 1:
        count = (passing + failing) // 2
        drift = drift_with(OnnxNet(quantiser.model(ranked[:count])))
        outcome = drift or "fails the self-check"
        log.info("%s net, %d of %d layers: %s.", name, count, len(ranked), outcome)
        passing, failing = (count, failing) if drift and drift.acceptable else (passing, count)
    return ranked[:passing]


def _least_sensitive_first(name: str, quantiser: Quantiser, samples: list[Array]) -> list[str]:
    """Rank the layers by the error that each causes, for each multiplication made cheaper."""
    pixels = np.cumsum([sample[..., 0].size for sample in samples])
    probes = samples[: 1 + np.searchsorted(pixels, _PROBE_PIXELS)]

    def outputs(layers: list[str]) -> Iterator[Array]:
        for found in map(OnnxNet(quantiser.model(layers)), probes):
            yield from (values / TOLERANCES[output] for output, values in found.items())

    wanted, costs = list(outputs([])), {}
    for layer in counted(list(quantiser.layers), f"Trying the {name} net's layers"):
        pairs = zip(outputs([layer]), wanted, strict=True)
        error = np.nan_to_num(sum(np.square(a - b).mean() for a, b in pairs), nan=np.inf)
        costs[layer] = error / quantiser.layers[layer]
    return sorted(costs, key=costs.__getitem__)
