"""Measures accuracy in a crowded pen, against model-made labels that no bundle trains on.

python benchmarks/pen.py PEN_CLIP [BUNDLE]
"""

import json
import sys
from pathlib import Path

import numpy as np

from barnsight import Analyzer
from barnsight.arrays import Box
from barnsight.bundle.landmarks import LANDMARKS
from barnsight.cameras.video import read_video
from barnsight.vision.boxes import area, intersection, iou
from barnsight.vision.detection import boxes_of
from barnsight_training.evaluation.scoring import found_heads, match
from barnsight_training.labels.coco import read_faces
from barnsight_training.labels.labelled import Photo

LABELS = Path(__file__).parents[1] / "training/sheep/pen-model-labelled.json"
NOSE, EYES = LANDMARKS.index("nose"), [LANDMARKS.index("right_eye"), LANDMARKS.index("left_eye")]
MIN_FACE_PIXELS, MAX_NOSE_ERROR, PROFILE_DEGREES = 40, 0.2, 40


def labels_by_frame(file: Path, data: Path) -> dict[int, Photo]:
    """Return the labels of the pen clip's frames, by each frame's number."""
    entries = json.loads(file.read_bytes())["images"]
    pairs = zip(entries, read_faces(file, data, {}, by_model=True), strict=True)
    return {entry["frame"]: photo for entry, photo in pairs if "frame" in entry}


def on_a_head(box: Box, labels: Photo) -> bool:
    heads = np.array([face.box for face in labels.faces] + labels.unclear)
    return bool(((iou(box, heads) > 0.25) | (intersection(box, heads) > 0.6 * area(box))).any())


def main(clip: Path, bundle: str | None = None) -> None:
    pipeline = Analyzer(bundle).pipeline
    labels = labels_by_frame(LABELS, clip.parent)
    heads_found, on_head, found, profiles = [], [], [], []
    for index, frame in enumerate(read_video(clip)):
        if index not in labels:
            continue
        heads = pipeline.heads(frame.image())
        heads_found += found_heads(labels[index], boxes_of(heads), MIN_FACE_PIXELS)
        on_head += [on_a_head(head.box, labels[index]) for head in heads]
        for outcome in match(labels[index].faces, [head for head in heads if head.has_face]):
            face, head = outcome.face, outcome.head
            is_visible = face.visible[NOSE] and face.visible[EYES].any()
            if face.size < MIN_FACE_PIXELS or not is_visible:
                continue
            found.append(head is not None and outcome.point_errors[NOSE] < MAX_NOSE_ERROR)
            if abs(face.pose.yaw) > PROFILE_DEGREES:
                read = head.pose.yaw * np.sign(face.pose.yaw) if head else 0
                profiles.append(read > PROFILE_DEGREES)
    for what, hits in (
        ("Heads found", heads_found),
        ("Reports that are on a head", on_head),
        ("Faces found with the nose in place", found),
        ("Profiles read as such, a missed one failing", profiles),
    ):
        print(f"{what}: {sum(hits)} of {len(hits)}, {np.mean(hits):.0%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
