"""Finds hard negatives: the wool, legs, cattle and people that the nets take for heads."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from barnsight.bundle.nets import Net
from barnsight.system.files import replacing
from barnsight.vision.nets.detector import propose
from barnsight.vision.nets.pose import predict
from barnsight_training.augment.sampling import HardNegative
from barnsight_training.labels.labelled import Photo

_MIN_SCORE = 0.07
_MAX_PER_PHOTO = 10


def mine(detector: Net, pose: Net, photos: Iterable[tuple[int, Photo]]) -> list[HardNegative]:
    """Return the wrong proposals in numbered photos, weighted by both nets' scores."""
    negatives = []
    for number, photo in photos:
        proposals = zip(*propose(detector, photo.image, _MIN_SCORE), strict=True)
        wrong = [found for found in proposals if photo.is_background(found[0])][:_MAX_PER_PHOTO]
        heads = predict(pose, photo.image, [box for box, _ in wrong])
        for (box, score), head in zip(wrong, heads, strict=True):
            # A rough box that the pose net pulls onto a real head is no mistake.
            if head.score < 0.5 or photo.is_background(head.box):
                weight = float(score) + head.score
                negatives.append(HardNegative(number, tuple(box.tolist()), weight))
    return negatives


def save_negatives(negatives: list[HardNegative], path: Path) -> None:
    with replacing(path) as file:
        file.write(json.dumps([asdict(negative) for negative in negatives]).encode())


def load_negatives(path: Path) -> list[HardNegative]:
    return [HardNegative(**entry) for entry in json.loads(path.read_bytes())]
