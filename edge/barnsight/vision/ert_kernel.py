"""The compiled inner loops of ERT. They trust every index: `Cascade` checks them first."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numba import njit

from barnsight.vision.arrays import Array, Points

CONTRAST_FLOOR = 4.0
"""Grey levels. Keeps a flat patch's noise from being stretched into a pattern."""

LANES = 32
"""Leaves are added in whole vectors and the surplus ignored, so their table needs this padding."""


def compiled(function: Callable[..., Any]) -> Any:
    try:
        return njit(cache=True, nogil=True)(function)
    except RuntimeError:  # no folder is writable, so it is compiled at every start
        return njit(nogil=True)(function)


@compiled
def similarity(mean_shape: Points, shape: Points) -> tuple[float, float]:
    """(a, b) of the turn and scaling [[a, -b], [b, a]] from the centred mean shape to `shape`."""
    a = b = norm = 0.0
    for i in range(len(shape)):
        x, y = mean_shape[i, 0], mean_shape[i, 1]
        a += x * shape[i, 0] + y * shape[i, 1]
        b += x * shape[i, 1] - y * shape[i, 0]
        norm += x * x + y * y
    return a / norm, b / norm


@compiled
def sample_pixels(
    grey: Array, shape: Points, a: float, b: float,
    anchors: Array, weights: Array, offsets: Array, normalise: bool, values: Array,
) -> None:  # fmt: skip
    """Fill `values`. A pixel lies at a weighted sum of points plus a turned offset."""
    height, width = grey.shape
    total = squares = 0.0
    for i in range(len(values)):
        x = a * offsets[i, 0] - b * offsets[i, 1] + 0.5
        y = b * offsets[i, 0] + a * offsets[i, 1] + 0.5
        for k in range(anchors.shape[1]):
            x += weights[i, k] * shape[anchors[i, k], 0]
            y += weights[i, k] * shape[anchors[i, k], 1]
        # NaN fails these comparisons too, so nothing is ever read outside the image.
        value = float(grey[int(y), int(x)]) if 0 <= x < width and 0 <= y < height else 0.0
        values[i] = value
        total += value
        squares += value * value
    if normalise:
        variance = squares / len(values) - (total / len(values)) ** 2
        values *= np.float32(1 / (np.sqrt(max(variance, 0.0)) + CONTRAST_FLOOR))


@compiled
def find_leaves(values: Array, splits: Array, thresholds: Array, nodes: Array) -> None:
    """Fill `nodes` with the leaf that each tree reaches.

    All trees descend one level at a time, so that their memory reads overlap.
    """
    inner = splits.shape[1]
    nodes[:] = 0
    first = 0
    while first < inner:
        for tree in range(len(nodes)):
            node = nodes[tree]
            difference = values[splits[tree, node, 0]] - values[splits[tree, node, 1]]
            nodes[tree] = 2 * node + 2 - (difference > thresholds[tree, node])
        first = 2 * first + 1
    nodes -= np.uint32(inner)


@compiled
def add_leaves(table: Array, nodes: Array, leaves_a_tree: int, width: int) -> Array:
    """The sum of each tree's leaf. Four rows at a time keep several cache misses in flight."""
    lanes = np.uint64(-(-width // LANES) * LANES)
    sums = np.zeros(lanes, np.int32)
    rows = ((np.arange(len(nodes)) * leaves_a_tree + nodes) * width).astype(np.uint64)
    fours = len(rows) - len(rows) % 4
    # Unsigned indices spare Numba its check for negative ones, and the loops vectorise.
    for tree in range(0, fours, 4):
        a, b, c, d = rows[tree], rows[tree + 1], rows[tree + 2], rows[tree + 3]
        for i in range(lanes):
            sums[i] += np.int16(table[a + i] + table[b + i] + table[c + i] + table[d + i])
    for row in rows[fours:]:
        for i in range(lanes):
            sums[i] += table[row + i]
    return sums


@compiled
def run_cascade(
    grey: Array, shape: Points, mean_shape: Points, normalise: bool,
    anchors: Array, weights: Array, offsets: Array, splits: Array, thresholds: Array,
    moved: Array, moved_ends: Array, leaves: Array, leaf_steps: Array,
) -> None:  # fmt: skip
    """Move `shape` in place through each forest in turn."""
    forests, trees, inner = thresholds.shape
    values = np.empty(anchors.shape[1], np.float32)
    nodes = np.empty(trees, np.uint32)
    start = 0
    for forest in range(forests):
        a, b = similarity(mean_shape, shape)
        sample_pixels(
            grey, shape, a, b, anchors[forest], weights[forest], offsets[forest], normalise, values
        )
        find_leaves(values, splits[forest], thresholds[forest], nodes)
        points = moved[start : moved_ends[forest]]
        sums = add_leaves(
            leaves[start * 2 * trees * (inner + 1) :], nodes, inner + 1, 2 * len(points)
        )
        for i, point in enumerate(points):
            x, y = sums[2 * i] * leaf_steps[forest], sums[2 * i + 1] * leaf_steps[forest]
            shape[point, 0] += a * x - b * y
            shape[point, 1] += b * x + a * y
        start += len(points)


def forget_cache() -> None:
    """Empty Numba's cache if that can be done, and go on without it."""
    for kernel in (similarity, sample_pixels, find_leaves, add_leaves, run_cascade):
        with suppress(OSError):
            kernel._cache.flush()
        kernel._cache.disable()
