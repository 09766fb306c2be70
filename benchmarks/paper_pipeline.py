"""CPU time of `barnsight analyze` and of its ERT kernel, beside Hewitt and Mahmoud's pipeline.

python benchmarks/paper_pipeline.py PHOTO_OF_ONE_SHEEP

The paper's stages have their published sizes but no useful weights, which costs the same. Its
ResNet-50 runs on ONNX Runtime, like our nets.
"""

import io
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import Any

import cv2
import dlib
import numpy as np
import timm
import torch

from barnsight import Analyzer
from barnsight.backends.backend import INPUT
from barnsight.backends.cpu import OnnxNet
from barnsight.cameras.clip_writer import ClipWriter
from barnsight.cameras.photos import read_photo
from barnsight.cameras.video import read_video
from barnsight.vision.arrays import Array, Image
from barnsight.vision.ert import Cascade

WIDTH, HEIGHT, FACE_PIXELS, FPS = 704, 400, 160, 25
FRAMES, WARM_UP_FRAMES, REPEATS = 250, 10, 3
POINTS, STAGES, TREES, DEPTH, PIXELS = 25, 10, 500, 4, 400
FACE = dlib.rectangle(272, 120, 432, 280)

rng = np.random.default_rng(0)


def swaying(photo: Image) -> list[Image]:
    x, y, width, height = Analyzer(backend="cpu").analyze(photo)[0].box
    middle, frames = (x + width / 2, y + height / 2), []
    for sway in np.sin(np.arange(FRAMES + WARM_UP_FRAMES) / 12):
        matrix = cv2.getRotationMatrix2D(middle, 8 * sway, FACE_PIXELS / max(width, height))
        matrix[:, 2] += np.subtract((WIDTH / 2 + 40 * sway, HEIGHT / 2), middle)
        frames.append(
            cv2.warpAffine(photo, matrix, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REPLICATE)
        )
    return frames


def write_clip(path: Path, frames: list[Image]) -> Path:
    with closing(ClipWriter(path)) as writer:
        for index, frame in enumerate(frames):
            writer.write(frame, index / FPS, 1 / FPS)
    return path


def dlib_ert(greys: list[Array]) -> Any:
    options = dlib.shape_predictor_training_options()
    options.cascade_depth, options.num_trees_per_cascade_level = STAGES, TREES
    options.tree_depth, options.feature_pool_size = DEPTH, PIXELS
    options.oversampling_amount, options.num_test_splits, options.nu = 1, 5, 0.01
    shapes = rng.integers((272, 120), (432, 280), (len(greys), POINTS, 2)).tolist()
    labels = [[dlib.full_object_detection(FACE, [dlib.point(*p) for p in s])] for s in shapes]
    return dlib.train_shape_predictor(greys, labels, options)


def our_ert() -> Cascade:
    """Whole-shape trees of dlib's size, with splits that no branch predictor can learn."""
    inner = 2**DEPTH - 1
    return Cascade(
        mean_shape=rng.uniform(-0.5, 0.5, (POINTS, 2)).astype(np.float32),
        normalise=np.array(False),
        anchors=rng.integers(POINTS, size=(STAGES, PIXELS, 1), dtype=np.uint16),
        weights=np.ones((STAGES, PIXELS, 1), np.float32),
        offsets=rng.normal(0, 0.1, (STAGES, PIXELS, 2)).astype(np.float32),
        splits=rng.integers(PIXELS, size=(STAGES, TREES, inner, 2), dtype=np.uint16),
        thresholds=rng.uniform(-32, 32, (STAGES, TREES, inner)).astype(np.float32),
        moved=np.tile(np.arange(POINTS, dtype=np.uint16), STAGES),
        moved_ends=np.arange(1, STAGES + 1, dtype=np.int32) * POINTS,
        leaves=rng.integers(-127, 127, STAGES * TREES * (inner + 1) * POINTS * 2, dtype=np.int8),
        leaf_steps=np.full(STAGES, 1e-5, np.float32),
    )


def paper_pipeline(first_grey: Array, ert: Any) -> Callable[[Image], None]:
    options = dlib.simple_object_detector_training_options()
    options.epsilon = 0.1
    hog = dlib.train_simple_object_detector([first_grey], [[FACE]], options)
    resnet, graph = timm.create_model("resnet50", num_classes=3 * 66).eval(), io.BytesIO()
    example = (torch.zeros(1, 3, 224, 224),)
    torch.onnx.export(resnet, example, graph, input_names=[INPUT], dynamo=False)  # type: ignore[arg-type]
    hopenet = OnnxNet(graph.getvalue())

    def analyse(image: Image) -> None:
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        hog(grey)
        crop = image[FACE.top() : FACE.bottom(), FACE.left() : FACE.right()]
        hopenet(cv2.dnn.blobFromImage(crop, 1 / 255, (224, 224)))
        ert(grey, FACE)

    return analyse


def cpu_seconds(work: Callable[[Any], object], items: Any) -> float:
    began = time.process_time()
    for item in items:
        work(item)
    return time.process_time() - began


def analyze_seconds(clip: Path) -> float:
    """The whole command's CPU time."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "barnsight", "analyze", "--backend", "cpu", str(clip)]
    lines = subprocess.check_output(command, stderr=subprocess.DEVNULL).splitlines()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if not all(len(json.loads(line)["faces"]) == 1 for line in lines):
        sys.exit("Not every frame had exactly one face. Use a clear photo of one sheep.")
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def report(what: str, theirs: list[float], ours: list[float]) -> None:
    ratios = ", ".join(f"{a / b:.1f}" for a, b in zip(theirs, ours, strict=True))
    print(
        f"{what}: {1e3 * median(theirs):.3f} ms against {1e3 * median(ours):.3f}; ratios {ratios}"
    )


def main(photo: Path, scratch: Path) -> None:
    cv2.setNumThreads(1)
    frames = swaying(read_photo(photo))
    greys = [cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY) for frame in frames]
    short = write_clip(scratch / "short.mp4", frames[:WARM_UP_FRAMES])
    clip = write_clip(scratch / "clip.mp4", frames)
    ert, cascade = dlib_ert(greys), our_ert()
    paper = paper_pipeline(greys[0], ert)
    start = cascade.mean_shape * FACE_PIXELS + (WIDTH / 2, HEIGHT / 2)
    cascade.refine(greys[0], start)
    analyze_seconds(short)

    rows = []
    for _ in range(REPEATS):
        start_up = analyze_seconds(short)
        rows.append((
            cpu_seconds(paper, (frame.image() for frame in read_video(clip))) / len(frames),
            (analyze_seconds(clip) - start_up) / FRAMES,
            cpu_seconds(lambda grey: ert(grey, FACE), greys * 4) / (4 * len(greys)),
            cpu_seconds(lambda grey: cascade.refine(grey, start), greys * 4) / (4 * len(greys)),
        ))  # fmt: skip
    columns = [list(column) for column in zip(*rows, strict=True)]
    report("A frame, with decoding and without start-up", *columns[:2])
    report("The ERT kernel", *columns[2:])
    print(f"Our start-up: {start_up:.1f} s. dlib has AVX: {dlib.USE_AVX_INSTRUCTIONS}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
