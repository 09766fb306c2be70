"""Runs the pose net on crops: angles, coarse points, and whether it is a head or a face."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import cv2
import numpy as np

from barnsight.arrays import Box, Image
from barnsight.bundle.landmarks import MIRROR_ORDER
from barnsight.bundle.nets import CROP_PIXELS, MAX_BATCH, Net
from barnsight.vision.angles import Pose
from barnsight.vision.crops import Window
from barnsight.vision.detection import Detection
from barnsight.vision.picture import Pixels

CROP_FACE_PIXELS = 88


def predict(net: Net, image: Pixels, boxes: Iterable[Box]) -> list[Detection]:
    """Return one head for each box."""
    windows = [_window(box) for box in boxes]
    return list(_run(net, windows, [window.cut(image) for window in windows]))


def predict_with_flip(net: Net, image: Pixels, boxes: Iterable[Box]) -> list[Detection]:
    """Like `predict`, but average each crop with its mirror image, whose errors partly cancel."""
    windows = [_window(box) for box in boxes]
    crops = [window.cut(image) for window in windows]
    mirrored = [replace(window, mirrored=True) for window in windows]
    heads = list(_run(net, windows + mirrored, crops + [cv2.flip(crop, 1) for crop in crops]))
    return [
        Detection(
            score=(a.score + b.score) / 2,
            pose=Pose(*(sum(pair) / 2 for pair in zip(a.pose, b.pose, strict=True))),
            points=(a.points + b.points) / 2,
            confidences=(a.confidences + b.confidences) / 2,
            face_score=(a.face_score + b.face_score) / 2,
        )
        for a, b in zip(heads[: len(windows)], heads[len(windows) :], strict=True)
    ]


def _window(box: Box) -> Window:
    return Window.on_face(box, CROP_FACE_PIXELS, CROP_PIXELS)


def _run(net: Net, windows: list[Window], crops: list[Image]) -> Iterator[Detection]:
    """Run the net in batches, and map each result back through the window of its crop."""
    for start in range(0, len(crops), MAX_BATCH):
        outputs = net(np.stack(crops[start : start + MAX_BATCH]))
        head_scores = outputs.get("head", outputs["score"])  # nets before format 4 know only faces
        for index, window in enumerate(windows[start : start + MAX_BATCH]):
            pose = Pose(*outputs["angles"][index].tolist())
            order = MIRROR_ORDER if window.mirrored else slice(None)
            yield Detection(
                score=float(head_scores[index]),
                pose=pose.mirrored() if window.mirrored else pose,
                points=window.to_image(outputs["points"][index])[order],
                confidences=outputs["confidences"][index][order],
                face_score=float(outputs["score"][index]),
            )
