"""Measures how far a still ear's angle moves while its photo slides out of the frame.

python -m benchmarks.sliding_ears DATA [BUNDLE]
"""

import sys
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from barnsight import Analyzer
from barnsight.arrays import Box, Image
from barnsight.observing.visits import VisitTracker
from barnsight.system.progress import counted
from barnsight.vision.boxes import box_from_corner, iou
from barnsight.vision.crops import Window
from barnsight.vision.ears import ELEVATION_MAX_YAW, SWEEP_MIN_YAW
from barnsight.vision.head import Head, faces_of
from barnsight_training.evaluation.scoring import FOUND_IOU
from barnsight_training.labels.labelled import PhotoFace, faces_in
from benchmarks.video import held_out_photos

EDGES = {"left": (-1, 0), "right": (1, 0), "top": (0, -1), "bottom": (0, 1)}
FACE_PIXELS, FRAME_PIXELS, STEP_PIXELS, FPS = 120, 192, 6, 5
MAX_MOVE_DEGREES = 10
FRONTAL_FACES, PROFILES = 24, 10


def sliding(image: Image, box: Box, edge: str) -> Iterator[tuple[Image, Box]]:
    """Yield frames and the face's box in them, from the middle until half of it is past an edge.

    The face moves by whole pixels, so nothing changes but what the frame cuts off.
    """
    window = Window.on_face(box, FACE_PIXELS, 2 * FRAME_PIXELS)
    scene, in_scene = window.cut(image), window.from_image(box.reshape(2, 2))
    for shift in range(0, FRAME_PIXELS // 2 + 1, STEP_PIXELS):
        left, top = corner = FRAME_PIXELS // 2 - shift * np.array(EDGES[edge])
        yield (
            scene[top : top + FRAME_PIXELS, left : left + FRAME_PIXELS],
            (in_scene - corner).ravel(),
        )


def watch(analyzer: Analyzer, image: Image, box: Box, edge: str, follow: bool) -> list[list[Head]]:
    """Return what is reported of the sliding face in each frame, as stills or by a follower."""
    follower, frames = analyzer.follower(smoothing=True), []
    for index, (frame, place) in enumerate(sliding(image, box, edge)):
        heads = follower.heads(frame, index / FPS) if follow else analyzer.heads(frame)
        frames.append(
            [head for head in heads if iou(box_from_corner(head.box), place) > FOUND_IOU][:1]
        )
    return frames


def moves(frames: Sequence[list[Head]]) -> list[float]:
    """Return, for each angle that is ever given, how far it gets from its first value."""
    ears = [list(face.ears.values()) for heads in frames for face in faces_of(heads)]
    series = np.array(ears, float).reshape(-1, 4).T
    given = (angles[np.isfinite(angles)] for angles in series)
    return [float(np.abs(angles - angles[0]).max()) for angles in given if len(angles)]


def ear_changes(frames: Sequence[list[Head]]) -> int:
    """Return how many ear changes the visits of these tracked faces count."""
    visits = VisitTracker(FPS)
    parts = [part for i, heads in enumerate(frames) for part in visits.update(heads, i / FPS)]
    return sum(part.ear_changes for part in parts + visits.close())


def chosen(faces: list[PhotoFace]) -> list[PhotoFace]:
    """Return large faces with a whole ear in view, evenly spread over the labels."""
    clear = [
        (photo, face)
        for photo, face in faces
        if face.size >= FACE_PIXELS and (face.visible[:2].all() or face.visible[4:6].all())
    ]
    groups = (
        ([each for each in clear if abs(each[1].pose.yaw) <= ELEVATION_MAX_YAW], FRONTAL_FACES),
        ([each for each in clear if abs(each[1].pose.yaw) >= SWEEP_MIN_YAW], PROFILES),
    )
    return [group[i * len(group) // count] for group, count in groups for i in range(count)]


def main(data: Path, bundle: str | None = None) -> None:
    cv2.setNumThreads(1)
    analyzer = Analyzer(bundle, backend="cpu", threads=1)
    faces = chosen(faces_in(held_out_photos(data)))
    for name, follow in (("Stills", False), ("Followed", True)):
        clips = [
            watch(analyzer, photo.image, face.box, edge, follow)
            for (photo, face), edge in counted(list(product(faces, EDGES)), name)
        ]
        moved = np.concatenate([moves(frames) for frames in clips])
        print(
            f"{name}: {len(moved)} angles move by a median {np.median(moved):.1f}° and at most "
            f"{moved.max():.1f}°; {(moved > MAX_MOVE_DEGREES).sum()} by over {MAX_MOVE_DEGREES}°"
        )
        if follow:
            print(f"Ear changes counted in {len(clips)} clips: {sum(map(ear_changes, clips))}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
