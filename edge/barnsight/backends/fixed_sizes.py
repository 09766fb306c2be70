"""Pads a net's inputs to a few fixed sizes, since each size costs TensorRT a context of its own."""

from collections.abc import Mapping

import numpy as np

from barnsight.arrays import Array
from barnsight.bundle.nets import MAX_BATCH, MAX_INPUT_PIXELS, OUTSIDE_GREY, Net

BATCHES = (2, 4, 8, 12, MAX_BATCH)
DETECTOR_SIZES = (
    (128, 128), (192, 320), (448, 448), (448, 768), (672, 1152), (960, 1280),
    (MAX_INPUT_PIXELS, MAX_INPUT_PIXELS),
)  # fmt: skip
"""Heights and widths: of small regions and levels, and of whole frames at 720p, 1080p and above."""


def with_fixed_sizes(nets: Mapping[str, Net]) -> dict[str, Net]:
    """Return the nets, with the two padded whose inputs vary."""

    def pose(crops: Array) -> dict[str, Array]:
        count = next(count for count in BATCHES if count >= len(crops))
        outputs = nets["pose"](_padded(crops, (count, *crops.shape[1:])))
        return {name: values[: len(crops)] for name, values in outputs.items()}

    def detector(images: Array) -> dict[str, Array]:
        _, height, width, _ = images.shape
        size = next(size for size in DETECTOR_SIZES if size[0] >= height and size[1] >= width)
        outputs = nets["detector"](_padded(images, (1, *size, 3)))
        cell = size[0] // outputs["heat"].shape[1]
        return {name: x[..., : height // cell, : width // cell] for name, x in outputs.items()}

    return {**nets, "pose": pose, "detector": detector}


def _padded(images: Array, shape: tuple[int, ...]) -> Array:
    if images.shape == shape:
        return images
    padded = np.full(shape, OUTSIDE_GREY, np.uint8)
    padded[tuple(map(slice, images.shape))] = images
    return padded
