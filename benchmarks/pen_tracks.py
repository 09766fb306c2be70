"""Measures tracks in a crowded pen, against model-made identities that no bundle trains on.

python -m benchmarks.pen_tracks PEN_CLIP [BUNDLE]
"""

import json
import sys
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from barnsight import Analyzer, Head
from barnsight.arrays import Box
from barnsight.cameras.video import read_video
from barnsight.observing.visits import VisitTracker
from barnsight.system.progress import counted
from barnsight.vision.boxes import box_around, box_from_corner, iou, long_edge
from barnsight_training.evaluation.scoring import FOUND_IOU
from barnsight_training.labels.parsing import box_from_label
from benchmarks.pen import LABELS, MIN_FACE_PIXELS

CLIP_FPS, LABELLED_STEP = 30, 30

Boxes = dict[int, list[tuple[Hashable, Box]]]
"""For each frame's number, its boxes, each after its identity."""


def labelled_heads(by_stay: bool) -> Boxes:
    """Return the labelled heads. `by_stay`, an animal that left the picture returns as another."""
    coco = json.loads(LABELS.read_bytes())
    frames = {image["id"]: image["frame"] for image in coco["images"]}
    boxes: Boxes = defaultdict(list)
    last_seen, stays = dict[int, int](), Counter[int]()
    for entry in sorted(coco["annotations"], key=lambda entry: frames[entry["image_id"]]):
        frame, animal = frames[entry["image_id"]], entry["animal"]
        stays[animal] += by_stay and frame - last_seen.get(animal, frame) > 2 * LABELLED_STEP
        last_seen[animal] = frame
        points = np.reshape(entry.get("keypoints", ()), (-1, 3))[:, :2]
        box = box_around(points) if len(points) else box_from_label(entry["bbox"])
        boxes[frame].append(((animal, stays[animal]), box))
    return boxes


def idf1(labelled: Boxes, tracked: Boxes) -> float:
    """Return the identity F1 of Ristani et al. Small labelled heads count neither way."""
    shared = Counter[tuple[Hashable, Hashable]]()
    total = 0
    for frame, labels in labelled.items():
        large = [(who, box) for who, box in labels if long_edge(box) >= MIN_FACE_PIXELS]
        total += len(large)
        for track, box in tracked[frame]:
            matches = [(who, track) for who, other in large if iou(box, other) >= FOUND_IOU]
            shared.update(matches)
            total += bool(matches) or all(iou(box, other) < FOUND_IOU for _, other in labels)
    whos, tracks = ({pair[side] for pair in shared} for side in (0, 1))
    counts = np.reshape([shared[w, t] for w in whos for t in tracks], (len(whos), len(tracks)))
    return float(2 * counts[linear_sum_assignment(counts, maximize=True)].sum() / total)


def follow(analyzer: Analyzer, clip: Path, fps: int, through: int) -> dict[int, list[Head]]:
    """Return the heads of `fps` frames a second, the frame numbered `through` among them."""
    follower, step = analyzer.follower(), CLIP_FPS // fps
    return {
        index: follower.update(frame, frame.seconds)
        for index, frame in enumerate(counted(read_video(clip), f"{fps} fps"))
        if (index - through) % step == 0
    }


def seconds_in_view(frames: Iterable[tuple[int, list[Head]]], fps: int) -> float:
    """Return the sum of the time that each visit's head was seen."""
    visits = VisitTracker(fps)
    parts = [part for index, heads in frames for part in visits.update(heads, index / CLIP_FPS)]
    return sum(part.head_seconds for part in parts + visits.close())


def main(clip: Path, bundle: str | None = None) -> None:
    analyzer = Analyzer(bundle)
    stays, animals = labelled_heads(by_stay=True), labelled_heads(by_stay=False)
    for fps in (5, CLIP_FPS):
        frames = follow(analyzer, clip, fps, min(stays))
        tracked: Boxes = {f: [(h.track, box_from_corner(h.box)) for h in frames[f]] for f in stays}
        print(
            f"{fps} fps: IDF1 {idf1(stays, tracked):.2f} within each stay in the picture, and "
            f"{idf1(animals, tracked):.2f} across them; "
            f"{seconds_in_view(frames.items(), fps):.1f} s in view"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
