"""Measures what following costs in accuracy, against running everything on every frame.

python -m benchmarks.following DATA
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from barnsight import Analyzer, Face, Head
from barnsight.arrays import Array, Image
from barnsight.cameras.video import read_video
from barnsight.system.progress import counted
from barnsight.vision.boxes import box_from_corner
from barnsight.vision.detection import Detection
from barnsight.vision.head import faces_of
from barnsight_training.augment.transforms import noisy
from barnsight_training.evaluation.scoring import SUCCESS_ERROR, found_heads, match
from barnsight_training.labels.labelled import BoxedHead, LabelledFace, Photo
from benchmarks.pen import LABELS, MIN_FACE_PIXELS, labels_by_frame
from benchmarks.scenes import sway
from benchmarks.video import RECIPE, held_out_photos

ALL_LABELS = RECIPE.with_name("recipe.yaml")
FPS = 30
CLOSE_UP_SIZE, FLOCK_SIZE, FLOCK_HEADS = (400, 320), (848, 478), 4
# The pen's labelled frames lie a multiple of six after each of these, counted from either end.
PEN_STARTS = (4, 10, 16, 22)


class Shot(NamedTuple):
    image: Image
    labels: Photo | None


Clip = tuple[list[Shot], list[tuple[int, range]]]
"""Frames, and the runs through them: each a frame rate, and the frames that one follower gets."""


def as_head(face: Face) -> Detection:
    points = np.array([landmark[:2] for landmark in face.landmarks.values()])
    return Detection(face.score, face.pose, points, np.ones(len(points)))


def tally(labels: Photo | None, both: dict[str, list[Head]]) -> Counter[str]:
    """Count what a frame's heads "in video" and those "in full" get right."""
    counts, errors = Counter[str](), {}
    for way, heads in both.items():
        counts[f"faces reported {way}"] = len(faces := faces_of(heads))
        if labels:
            boxes = np.reshape([box_from_corner(head.box) for head in heads], (-1, 4))
            counts[f"heads found {way}"] = sum(found_heads(labels, boxes, MIN_FACE_PIXELS))
            counts[f"other reports {way}"] = len(heads) - sum(found_heads(labels, boxes, 0))
            errors[way] = np.array([o.error for o in match(labels.faces, [*map(as_head, faces)])])
            counts[f"faces in place {way}"] = int(sum(errors[way] < SUCCESS_ERROR))
    paired = np.isfinite(list(errors.values())).all(axis=0)
    for way, values in errors.items():
        counts.update({f"error {way}": values[paired].sum(), f"pairs {way}": paired.sum()})
    return counts


def compare(name: str, analyzer: Analyzer, clips: Iterable[Clip]) -> None:
    """Print how following differs from full passes, at each frame rate."""
    totals: dict[int, Counter[str]] = defaultdict(Counter)
    for shots, runs in clips:
        full = [analyzer.heads(shot.image) for shot in shots]
        for fps, run in runs:
            follower = analyzer.follower()
            for turn, index in enumerate(run):
                image, labels = shots[index]
                both = {"in video": follower.heads(image, turn / fps), "in full": full[index]}
                totals[fps].update(tally(labels, both))
    for fps, counts in totals.items():
        print(f"{name} at {fps} fps, in video against in full:")
        for what in ("faces reported", "faces in place", "heads found", "other reports"):
            video, fully = counts[f"{what} in video"], counts[f"{what} in full"]
            print(f"  {what}: {video} against {fully}, {video / max(fully, 1) - 1:+.1%}")
        errors = [counts[f"error in {way}"] / counts["pairs in full"] for way in ("video", "full")]
        print("  landmark error: {:.4f} against {:.4f}".format(*errors))


def pen(data: Path) -> Clip:
    """Return the pen, to be played forwards and backwards, and at 5 fps from several starts."""
    labels = labels_by_frame(LABELS, data)
    shots = [Shot(f.image(), labels.get(i)) for i, f in enumerate(read_video(data / "pen.mp4"))]
    last = max(labels) + min(labels)
    ways = [range(last + 1), range(last, -1, -1)]
    return shots, [(FPS, way) for way in ways] + [
        (5, way[s::6]) for way in ways for s in PEN_STARTS
    ]


def filmed(photo: Photo, matrices: list[Array], size: tuple[int, int]) -> Clip:
    """Return the photo moved by each 2x3 matrix, with the labels of the heads that are in view."""
    rng, scale = np.random.default_rng(0), float(np.hypot(*matrices[0][0, :2]))
    source = cv2.GaussianBlur(photo.image, (0, 0), 0.3 / scale)

    def shot(matrix: Array) -> Shot:
        def moved(points: Array) -> Array:
            return cv2.transform(points.reshape(1, -1, 2), matrix).reshape(points.shape)

        def is_in_view(box: Array) -> bool:
            return bool((box > 0).all() and (box[2:] < size).all())

        faces = [replace(f, points=moved(f.points), size=f.size * scale) for f in photo.faces]
        boxed = [BoxedHead(moved(head.box), head.faceless) for head in photo.boxed_heads]
        labels = replace(
            photo,
            faces=[face for face in faces if is_in_view(face.box)],
            boxed_heads=[head for head in boxed if is_in_view(head.box)],
        )
        return Shot(noisy(rng, cv2.warpAffine(source, matrix, size), 3), labels)

    frames = range(len(matrices))
    return [*map(shot, matrices)], [(15, frames), (5, frames[::3])]


def swaying(photo: Photo, face: LabelledFace) -> Clip:
    matrices = [sway(face.box, np.divide(CLOSE_UP_SIZE, 2), 130, i / 7) for i in range(30)]
    alone = replace(photo, faces=[face.sized_by_box()], boxed_heads=[])
    return filmed(alone, matrices, CLOSE_UP_SIZE)


def passing(photo: Photo) -> Clip:
    """Return a flock that comes in for 2 s and stays for 2. It stretches, so no head is steady."""
    scale = min(np.divide(FLOCK_SIZE, photo.image.shape[1::-1]))
    matrices = []
    for index in range(60):
        stretch, left = 0.06 * np.sin(index), FLOCK_SIZE[0] / 2 * max(0, 1 - index / 30)
        matrices.append(np.array([[scale * (1 + stretch), 0, left], [0, scale * (1 - stretch), 0]]))
    return filmed(photo, matrices, FLOCK_SIZE)


def main(data: Path) -> None:
    cv2.setNumThreads(1)
    analyzer, photos = Analyzer(backend="cpu"), held_out_photos(data, ALL_LABELS)
    faces = [(photo, face) for photo in photos for face in photo.faces if not face.by_model]
    compare("Swaying faces", analyzer, (swaying(*pair) for pair in counted(faces, "Faces")))
    flocks = [photo for photo in photos if len(photo.head_boxes) >= FLOCK_HEADS]
    compare(f"{len(flocks)} passing flocks", analyzer, map(passing, counted(flocks, "Flocks")))
    compare("The pen", analyzer, [pen(data)])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
