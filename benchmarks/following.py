"""Measures what following costs in accuracy, against running everything on every frame.

python -m benchmarks.following DATA
"""

import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from barnsight import Analyzer, Face
from barnsight.arrays import Image
from barnsight.cameras.video import read_video
from barnsight.system.progress import counted
from barnsight.vision.boxes import apart_from
from barnsight.vision.detection import Detection, boxes_of
from barnsight_training.augment.transforms import noisy
from barnsight_training.evaluation.scoring import match
from barnsight_training.labels.labelled import LabelledFace, Photo
from benchmarks.pen import LABELS, labels_by_frame
from benchmarks.scenes import sway
from benchmarks.video import held_out_photos

Clip = Iterable[tuple[Image, float, list[LabelledFace]]]
SIZE, FPS, SECONDS = (400, 320), 15, 2


def as_head(face: Face) -> Detection:
    points = np.array([landmark[:2] for landmark in face.landmarks.values()])
    return Detection(face.score, face.pose, points, np.ones(len(points)))


def compare(name: str, analyzer: Analyzer, clips: list[Clip], steps: dict[str, int]) -> None:
    """Print how following differs from full passes. `steps` gives each rate's frame stride."""
    counts = {rate: np.zeros(3) for rate in steps}
    errors: dict[str, list[tuple[float, float]]] = {rate: [] for rate in steps}
    for clip in counted(clips, name):
        followers = {rate: analyzer.follower() for rate in steps}
        for index, (image, seconds, labels) in enumerate(clip):
            fresh = analyzer.pipeline(image)
            for rate in (rate for rate, step in steps.items() if index % step == 0):
                followed = list(map(as_head, followers[rate](image, seconds)))
                same = float(np.sum(~apart_from(boxes_of(fresh), boxes_of(followed))))
                counts[rate] += (len(fresh), len(followed), same)
                pairs = zip(match(labels, fresh), match(labels, followed), strict=True)
                errors[rate] += [(a.error, b.error) for a, b in pairs if a.head and b.head]
    for rate, (fresh_count, followed_count, same) in counts.items():
        fresh_error, followed_error = np.mean(errors[rate], axis=0)
        print(
            f"{name}, {rate}: {followed_count:.0f} faces against {fresh_count:.0f} "
            f"({followed_count / fresh_count - 1:+.1%}), {same / fresh_count:.1%} of those among "
            f"them; MNE {followed_error:.4f} against {fresh_error:.4f} on {len(errors[rate])}"
        )


def pen(data: Path) -> Clip:
    labels = labels_by_frame(LABELS, data)
    for index, frame in enumerate(read_video(data / "pen.mp4")):
        if index >= 4:  # so that every sixth frame takes in the labelled ones
            yield frame.image(), frame.seconds, labels[index].faces if index in labels else []


def swaying(photo: Photo, face: LabelledFace) -> Clip:
    rng, middle = np.random.default_rng(0), np.divide(SIZE, 2)
    source = cv2.GaussianBlur(photo.image, (0, 0), 0.3 * face.size / 130)
    for index in range(FPS * SECONDS):
        matrix = sway(face.box, middle, 130, index / 7)
        points = face.points @ matrix[:, :2].T + matrix[:, 2]
        moved = replace(face, points=points, size=face.size * float(np.hypot(*matrix[0, :2])))
        yield noisy(rng, cv2.warpAffine(source, matrix, SIZE), 3), index / FPS, [moved]


def main(data: Path) -> None:
    cv2.setNumThreads(1)
    analyzer = Analyzer(backend="cpu")
    photos = held_out_photos(data)
    clips: list[Clip] = [
        swaying(p, face.sized_by_box()) for p in photos for face in p.faces if not face.by_model
    ]
    compare("Swaying photos", analyzer, clips, {"15 fps": 1, "5 fps": 3})
    compare("The pen", analyzer, [pen(data)], {"30 fps": 1, "5 fps": 6})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
