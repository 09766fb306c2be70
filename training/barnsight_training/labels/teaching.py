"""Has a stronger bundle label what nobody has, so that a smaller one can learn from it."""

import json
import os
from pathlib import Path

import numpy as np

from barnsight.analyzer import Analyzer
from barnsight.arrays import Array
from barnsight.bundle.landmarks import CORE, LANDMARKS
from barnsight.system.files import replacing
from barnsight.system.progress import counted
from barnsight.vision.boxes import iou, long_edge
from barnsight.vision.detection import Detection
from barnsight.vision.nets.pose import predict
from barnsight.vision.pipeline import Pipeline
from barnsight_training.labels.coco import Entry, as_keypoints
from barnsight_training.labels.labelled import HIDDEN, UNLABELLED, VISIBLE, Photo

_CATEGORIES = [
    {"id": 1, "name": "sheep_face", "keypoints": LANDMARKS},
    {"id": 2, "name": "unclear_head"},
]
_MIN_FACE_PIXELS = 28
# A teacher's doubtful points would only add noise, so such a face becomes a plain box.
_MIN_FACE_SCORE, _SURE, _MIN_SURE_POINTS = 0.9, 0.5, 4
_SAME_HEAD_IOU = 0.5


def write_lessons(teacher: Analyzer, photos: list[Photo], data: Path, out: Path) -> int:
    """Write COCO labels for the photos without any, and points for boxed heads. Count them."""
    images: list[Entry] = []
    annotations: list[Entry] = []
    inferred = np.isin(LANDMARKS, teacher.bundle.manifest.inferred)
    for photo in counted(photos, "Teaching"):
        if found := _lessons(teacher.pipeline, photo, inferred):
            name = Path(os.path.relpath(photo.path, data.resolve())).as_posix()
            images.append({"id": len(images) + 1, "file_name": name, "fold": photo.fold})
            for entry in found:
                annotations.append({"id": len(annotations) + 1, "image_id": len(images), **entry})
    info = {"description": f"Model-labelled by the bundle {teacher.model_id}, and not reviewed."}
    coco = {"info": info, "categories": _CATEGORIES, "images": images, "annotations": annotations}
    with replacing(out) as file:
        file.write(json.dumps(coco, separators=(",", ":")).replace('{"id"', '\n{"id"').encode())
    return len(annotations)


def _lessons(teacher: Pipeline, photo: Photo, inferred: Array) -> list[Entry]:
    if not (photo.complete or photo.faces or photo.unclear):
        return [_face(h, inferred) if _is_clear(h) else _box(h) for h in teacher.heads(photo.image)]
    boxes = [
        head.box
        for head in photo.heads_without_points
        if not head.faceless and long_edge(head.box) >= _MIN_FACE_PIXELS
    ]
    heads = predict(teacher.pose, photo.image, boxes, flip=True)
    return [
        _face(teacher.align(photo.image, head), inferred)
        for box, head in zip(boxes, heads, strict=True)
        if _is_clear(head) and iou(box, head.box) > _SAME_HEAD_IOU
    ]


def _is_clear(head: Detection) -> bool:
    sure_points = int(np.sum(head.confidences[:CORE] >= _SURE))
    is_large = long_edge(head.box) >= _MIN_FACE_PIXELS
    return is_large and head.face_score >= _MIN_FACE_SCORE and sure_points >= _MIN_SURE_POINTS


def _face(head: Detection, inferred: Array) -> Entry:
    """Return the face's annotation. Points that the teacher only infers are no labels."""
    flags = np.select([inferred, head.confidences >= _SURE], [UNLABELLED, VISIBLE], HIDDEN)
    return {"category_id": 1, "keypoints": as_keypoints(head.points, flags)}


def _box(head: Detection) -> Entry:
    return {"category_id": 2, "bbox": [round(pixels, 1) for pixels in head.corner_and_size]}
