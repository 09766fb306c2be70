"""Has a stronger bundle label what nobody has, so that a smaller one can learn from it."""

import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from barnsight.analyzer import Analyzer
from barnsight.arrays import Array, Image
from barnsight.bundle.landmarks import CORE, LANDMARKS
from barnsight.bundle.manifest import checksum
from barnsight.cameras.photos import read_photo
from barnsight.system.files import replacing
from barnsight.system.progress import counted
from barnsight.system.threads import thread_pool
from barnsight.vision.boxes import iou, long_edge
from barnsight.vision.detection import Detection
from barnsight.vision.nets.pose import predict
from barnsight.vision.pipeline import Pipeline
from barnsight_training.labels.coco import Entry, as_keypoints
from barnsight_training.labels.labelled import HIDDEN, UNLABELLED, VISIBLE, Photo

_FACE, _UNCLEAR_HEAD, _CROWD = 1, 2, 3
_CATEGORIES = [
    {"id": _FACE, "name": "sheep_face", "keypoints": LANDMARKS},
    {"id": _UNCLEAR_HEAD, "name": "unclear_head"},
    {"id": _CROWD, "name": "crowd"},
]
_MIN_FACE_PIXELS = 28
# A teacher's doubtful points would only add noise, so such a face becomes a plain box.
_MIN_FACE_SCORE, _SURE, _MIN_SURE_POINTS = 0.9, 0.5, 4
_SAME_HEAD_IOU = 0.5
_DOUBTFUL_SCORE = 0.3


def write_lessons(teacher: Analyzer, photos: list[Photo], data: Path, out: Path) -> int:
    """Write COCO labels for the photos without any, and points for boxed heads. Count them."""
    inferred = _inferred_by(teacher)
    lessons = {p: _lessons(teacher.pipeline, p, inferred) for p in counted(photos, "Teaching")}
    return _write({p: found for p, found in lessons.items() if found}, teacher, data, out)


def write_all_heads(teacher: Analyzer, photos: list[Photo], out: Path) -> None:
    """Write labels by which all else is background. Each frame's are kept, so this resumes."""
    (kept := out.with_name(".taught") / teacher.model_id).mkdir(parents=True, exist_ok=True)

    def labels_of(photo: Photo) -> list[Entry]:
        if not (file := kept / f"{checksum(photo.path.read_bytes())[:32]}.json").exists():
            with replacing(file) as stored:
                stored.write(json.dumps(_all_heads(teacher, read_photo(photo.path))).encode())
        return list(json.loads(file.read_bytes()))

    with thread_pool(teacher.backend.workers) as pool:
        jobs = {photo: pool.submit(labels_of, photo) for photo in photos}
        labels = {photo: jobs[photo].result() for photo in counted(photos, "Labelling")}
    _write(labels, teacher, out.parent, out)


def _all_heads(teacher: Analyzer, image: Image) -> list[Entry]:
    """Label the heads that the teacher reports, and mark as unknown those that it half sees."""
    pipeline, inferred = teacher.pipeline, _inferred_by(teacher)
    labels = []
    for head in replace(pipeline, min_head_score=_DOUBTFUL_SCORE, species=None).heads(image):
        is_sheep = not pipeline.species or pipeline.species.margin(image, head.box) >= 0
        if is_sheep and head.score >= pipeline.min_head_score:
            labels.append(_face(head, inferred) if _is_clear(head) else _box(head))
        else:
            labels.append(_box(head) | {"category_id": _CROWD})
    return labels


def _write(labels: dict[Photo, list[Entry]], teacher: Analyzer, data: Path, out: Path) -> int:
    images: list[Entry] = []
    annotations: list[Entry] = []
    for photo, found in labels.items():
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


def _inferred_by(teacher: Analyzer) -> Array:
    return np.isin(LANDMARKS, teacher.bundle.manifest.inferred)


def _is_clear(head: Detection) -> bool:
    sure_points = int(np.sum(head.confidences[:CORE] >= _SURE))
    is_large = long_edge(head.box) >= _MIN_FACE_PIXELS
    return is_large and head.face_score >= _MIN_FACE_SCORE and sure_points >= _MIN_SURE_POINTS


def _face(head: Detection, inferred: Array) -> Entry:
    """Return the face's annotation. Points that the teacher only infers are no labels."""
    flags = np.select([inferred, head.confidences >= _SURE], [UNLABELLED, VISIBLE], HIDDEN)
    return {"category_id": _FACE, "keypoints": as_keypoints(head.points, flags)}


def _box(head: Detection) -> Entry:
    return {
        "category_id": _UNCLEAR_HEAD,
        "bbox": [round(pixels, 1) for pixels in head.corner_and_size],
    }
