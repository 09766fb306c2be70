"""Gradient boosting of regression trees that split on the difference of two pixels."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.random import Generator

from barnsight.vision.arrays import Array

_CANDIDATES = 40
_LEAF_PRIOR_SAMPLES = 8.0


class Trees(NamedTuple):
    splits: Array  # (trees, inner nodes, 2)
    thresholds: Array  # (trees, inner nodes)
    leaves: Array  # (trees, leaves, outputs)


def boost(
    rng: Generator, values: Array, targets: Array, pair_shares: Array,
    *, trees: int, depth: int, shrinkage: float, judged: int,
) -> Trees:  # fmt: skip
    """Fit `targets` (samples, outputs) from pixel `values` (samples, pixels).

    Pairs are tried in proportion to `pair_shares` (pixels, pixels). Splits are judged on the first
    `judged` outputs alone, and the others ride along.
    """
    pixels = values.shape[1]
    shape = (trees, 2**depth - 1, _CANDIDATES)
    drawn = rng.choice(pixels**2, shape, p=pair_shares.ravel() / pair_shares.sum())
    pairs = np.stack(np.divmod(drawn, pixels), axis=-1).astype(np.uint16)
    by_pixel, residuals = np.ascontiguousarray(values.T), targets.astype(np.float32)
    draws = rng.random(shape)
    grown = [
        _grow(by_pixel, residuals, pairs[t], draws[t], judged, shrinkage) for t in range(trees)
    ]
    return Trees(*map(np.stack, zip(*grown, strict=True)))


@njit(cache=True, nogil=True)
def _grow(
    values: Array, residuals: Array, pairs: Array, draws: Array, judged: int, shrinkage: float
) -> tuple[Array, Array, Array]:
    """Grow one tree, and take what it explains out of `residuals`."""
    inner = len(pairs)
    splits, thresholds = np.zeros((inner, 2), np.uint16), np.zeros(inner, np.float32)
    members = [np.arange(len(residuals)).astype(np.uint32)]
    for node in range(inner):
        here = members[node]
        if len(here):
            wanted = np.ascontiguousarray(residuals[here, :judged].T)
            best, thresholds[node] = _best_split(values, here, wanted, pairs[node], draws[node])
            splits[node] = pairs[node, best]
        left = values[splits[node, 0]][here] - values[splits[node, 1]][here] > thresholds[node]
        members.append(here[left])
        members.append(here[~left])
    leaves = np.zeros((inner + 1, residuals.shape[1]), np.float32)
    for leaf in range(inner + 1):
        here = members[inner + leaf]
        leaves[leaf] = residuals[here].sum(axis=0) * shrinkage / (len(here) + _LEAF_PRIOR_SAMPLES)
        residuals[here] -= leaves[leaf]
    return splits, thresholds, leaves


@njit(cache=True, nogil=True, fastmath=True)
def _best_split(
    values: Array, members: Array, wanted: Array, pairs: Array, draws: Array
) -> tuple[int, float]:
    """The candidate that removes the most squared error, and its threshold."""
    count, totals = len(members), wanted.sum(axis=1)
    left = np.empty(count, np.float32)
    best, best_threshold, best_gain = 0, np.float32(0), -1.0
    for candidate in range(len(pairs)):
        first, second = values[pairs[candidate, 0]], values[pairs[candidate, 1]]
        # One member's own difference is a threshold that is sure to be in range.
        chosen = members[int(draws[candidate] * count)]
        threshold = first[chosen] - second[chosen]
        for i in range(count):
            left[i] = first[members[i]] - second[members[i]] > threshold
        on_left, gain = left.sum(), 0.0
        for output in range(len(wanted)):
            total = np.float32(0)
            for i in range(count):
                total += left[i] * wanted[output, i]
            gain += total**2 / (on_left + _LEAF_PRIOR_SAMPLES)
            gain += (totals[output] - total) ** 2 / (count - on_left + _LEAF_PRIOR_SAMPLES)
        if gain > best_gain:
            best, best_threshold, best_gain = candidate, threshold, gain
    return best, float(best_threshold)
