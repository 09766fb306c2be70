"""Small dlib `.dat` files, written without dlib."""

import math

import numpy as np


def number(value):
    size = max(1, (abs(value).bit_length() + 7) // 8)
    return bytes([size | 0x80 * (value < 0)]) + abs(value).to_bytes(size, "little")


def floats(values):
    parts = (math.frexp(value) for value in np.float32(values).ravel().tolist())
    return b"".join(number(int(mantissa * 2**24)) + number(power - 24) for mantissa, power in parts)


def listed(items):
    return number(len(items)) + b"".join(items)


def column(shape):
    return number(-shape.size) + number(-1) + floats(shape)


def dat(mean_shape, anchors, offsets, splits, thresholds, leaves):
    """Arrays as `Cascade` has them, but `leaves` as (forests, trees, leaves, points, 2)."""

    def tree(pairs, levels, moves):
        nodes = [number(a) + number(b) + floats(t) for (a, b), t in zip(pairs, levels, strict=True)]
        return listed(nodes) + listed(list(map(column, moves)))

    forests = zip(splits.tolist(), thresholds, leaves, strict=True)
    return b"".join([
        number(1), column(mean_shape),
        listed([listed(list(map(tree, *forest))) for forest in forests]),
        listed([listed(list(map(number, forest))) for forest in anchors[..., 0].tolist()]),
        listed([listed(list(map(floats, forest))) for forest in offsets]),
    ])  # fmt: skip


def random_arrays(rng):
    forests, trees, points, pixels = rng.integers(2, 6, 4)
    inner = 2 ** rng.integers(1, 4) - 1
    return {
        "mean_shape": rng.random((points, 2), "f4"),
        "anchors": rng.integers(points, size=(forests, pixels, 1)),
        "offsets": rng.normal(0, 0.1, (forests, pixels, 2)).astype("f4"),
        "splits": rng.integers(pixels, size=(forests, trees, inner, 2)),
        "thresholds": rng.normal(0, 30, (forests, trees, inner)).astype("f4"),
        "leaves": rng.normal(0, 0.01, (forests, trees, inner + 1, points, 2)).astype("f4"),
    }
