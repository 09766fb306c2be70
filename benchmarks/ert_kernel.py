"""Our ERT kernel beside dlib's, on one core, running one model that dlib trains here.

python -m benchmarks.ert_kernel PHOTO_OF_ONE_SHEEP
"""

import math
import sys
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import dlib
import numpy as np

from barnsight.cameras.photos import read_photo
from barnsight.vision.arrays import Array
from barnsight.vision.ert import Cascade
from benchmarks.scenes import FACE_BOX, swaying_close_up
from benchmarks.timing import cpu_seconds, report

POINTS, STAGES, TREES, DEPTH, PIXELS = 25, 10, 500, 4, 400
FACE = dlib.rectangle(*FACE_BOX)
FRAMES, ROUNDS = 250, 5


def dlib_ert(greys: list[Array], shapes: Array) -> Any:
    """Of the size that Hewitt and Mahmoud use."""
    options = dlib.shape_predictor_training_options()
    options.cascade_depth, options.num_trees_per_cascade_level = STAGES, TREES
    options.tree_depth, options.feature_pool_size = DEPTH, PIXELS
    options.oversampling_amount, options.num_test_splits, options.nu = 2, 5, 0.02
    parts = ([dlib.point(*point) for point in shape] for shape in shapes.astype(int).tolist())
    labels = [[dlib.full_object_detection(FACE, points)] for points in parts]
    return dlib.train_shape_predictor(greys, labels, options)


def _integers(content: bytes) -> Iterator[int]:
    """Each is a byte of sign and length, and then that many bytes."""
    at = 0
    while at < len(content):
        end = at + 1 + (content[at] & 0x0F)
        yield (-1 if content[at] & 0x80 else 1) * int.from_bytes(content[at + 1 : end], "little")
        at = end


def as_cascade(predictor: Any) -> tuple[Cascade, Array]:
    """The same trees for our kernel, and the shape in `FACE` that dlib starts from."""
    with tempfile.NamedTemporaryFile() as file:
        predictor.save(file.name)
        numbers = _integers(Path(file.name).read_bytes())

    def floats(count: int, skip: int = 0) -> list[float]:
        list(islice(numbers, skip))  # the sizes and versions, which are known here
        return [math.ldexp(next(numbers), next(numbers)) for _ in range(count)]

    inner, nodes, leaves = 2**DEPTH - 1, [], []
    start = np.reshape(floats(2 * POINTS, skip=3), (POINTS, 2))
    next(numbers)
    for tree in range(STAGES * TREES):
        floats(0, skip=1 + (tree % TREES == 0))
        nodes += [(next(numbers), next(numbers), *floats(1)) for _ in range(inner)]
        leaves += [floats(2 * POINTS, skip=2 + (leaf == 0)) for leaf in range(inner + 1)]
    next(numbers)
    anchors = [list(islice(numbers, PIXELS + 1))[1:] for _ in range(STAGES)]
    next(numbers)
    offsets = [floats(2 * PIXELS, skip=1) for _ in range(STAGES)]

    splits, moves = np.reshape(nodes, (STAGES, TREES, inner, 3)), np.reshape(leaves, (STAGES, -1))
    steps = np.abs(moves).max(axis=1) / np.iinfo(np.int8).max
    cascade = Cascade(
        mean_shape=(start - start.mean(axis=0)).astype(np.float32),
        normalise=np.array(False),
        anchors=np.array(anchors, np.uint16)[..., None],
        weights=np.ones((STAGES, PIXELS, 1), np.float32),
        offsets=np.array(offsets, np.float32).reshape(STAGES, PIXELS, 2),
        splits=splits[..., :2].astype(np.uint16),
        thresholds=splits[..., 2].astype(np.float32),
        moved=np.tile(np.arange(POINTS, dtype=np.uint16), STAGES),
        moved_ends=np.arange(1, STAGES + 1, dtype=np.int32) * POINTS,
        leaves=np.rint(moves / steps[:, None]).astype(np.int8).ravel(),
        leaf_steps=steps.astype(np.float32),
    )
    return cascade, start * np.subtract(FACE_BOX[2:], FACE_BOX[:2]) + FACE_BOX[:2]


def main(photo: Path) -> None:
    frames, shapes = swaying_close_up(read_photo(photo), FRAMES)
    greys = [cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY) for frame in frames]
    theirs = dlib_ert(greys, shapes)
    ours, start = as_cascade(theirs)
    wanted = np.array([[(p.x, p.y) for p in theirs(grey, FACE).parts()] for grey in greys])
    apart = np.linalg.norm([ours.refine(grey, start) for grey in greys] - wanted, axis=-1).mean()
    moved = np.linalg.norm(wanted - start, axis=-1).mean()
    print(f"The trees move a point by {moved:.1f} px; the kernels differ by {apart:.2f} px.")
    kernels = (lambda grey: theirs(grey, FACE), lambda grey: ours.refine(grey, start))
    rounds = [[cpu_seconds(kernel, greys * 8) for kernel in kernels] for _ in range(ROUNDS)]
    report(f"dlib (AVX: {dlib.USE_AVX_INSTRUCTIONS}) against ours", rounds)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
