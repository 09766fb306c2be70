"""The papers' HOG detector beside ours, on fold 0's whole photos."""

import time
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import cv2
import dlib
import numpy as np
from numpy.random import Generator

from barnsight.arrays import Array, Image
from barnsight.vision.boxes import box_at, centre, extent, intersection, iou
from barnsight.vision.crops import Window, shrink
from barnsight.vision.detection import boxes_of
from barnsight.vision.nets.detector import propose
from barnsight_training.evaluation.scoring import FOUND_IOU
from barnsight_training.papers.reproduce.dlib_models import box_of, rectangle
from barnsight_training.papers.reproduce.nets import shipped_pipeline
from barnsight_training.papers.reproduce.study import TEST_FOLD, Study

_FACE_PIXELS, _VIEW_PIXELS = 100, 260
# Chosen on fold 1, where 5 found half as many faces.
_HOG_C = 30


def compare(study: Study) -> None:
    pipeline, hog = shipped_pipeline(), cache(partial(_train_hog, study))

    def with_hog(doublings: int, image: Image) -> Array:
        found = hog()(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), doublings)
        return np.reshape(list(map(box_of, found)), (-1, 4))

    detectors: dict[str, Callable[[Image], Array]] = {
        "hog": partial(with_hog, 0),
        "hog-doubled": partial(with_hog, 1),
        "alone": lambda image: propose(pipeline.detector, image, pipeline.min_proposal_score)[0],
        "checked": lambda image: boxes_of(pipeline(image)),
    }
    for name, detect in detectors.items():
        study.measure(f"detector-{name}", partial(_tested, study, detect))


def _train_hog(study: Study) -> Any:
    """Train dlib's detector on boxes of one shape in views of one face, and on sheepless photos."""
    images, boxes = [], []
    faces = study.faces(lambda fold: fold != TEST_FOLD)
    edges = np.median([extent(face.labelled_box) / face.size for _, face in faces], axis=0)
    middle = rectangle(box_at(np.full(2, _VIEW_PIXELS / 2), _FACE_PIXELS * edges))
    for photo, face in faces:
        window = Window(centre(face.labelled_box), _FACE_PIXELS / face.size, _VIEW_PIXELS)
        seen = box_at(window.middle, _VIEW_PIXELS / window.scale)
        if sum(intersection(seen, other.box) > 0 for other in photo.faces) == 1:
            images.append(window.cut(photo.image))
            boxes.append([middle])
    for photo in study.photos(lambda fold: fold != TEST_FOLD):
        if photo.sheepless:
            height, width = photo.image.shape[:2]
            images.append(shrink(photo.image, _VIEW_PIXELS, _VIEW_PIXELS * height // width))
            boxes.append([])
    options = dlib.simple_object_detector_training_options()
    options.add_left_right_image_flips, options.C, options.num_threads = True, _HOG_C, 1
    options.epsilon = 1 if study.quick else options.epsilon
    greys = [cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) for image in images]
    return dlib.train_simple_object_detector(greys, boxes, options)


def _tested(study: Study, detect: Callable[[Image], Array], _: Generator) -> dict[str, Any]:
    found, false, seconds = [], [], []
    detect(np.zeros((96, 96, 3), np.uint8))  # so that training is not timed
    for photo in study.photos(lambda fold: fold == TEST_FOLD):
        faces = [face for face in photo.faces if not face.by_model]
        if faces or photo.sheepless:
            image, began = photo.image, time.process_time()
            boxes = detect(image)
            seconds.append(time.process_time() - began)
            found += [iou(face.box, boxes).max(initial=0) >= FOUND_IOU for face in faces]
            false += [len(boxes)] if photo.sheepless else []
    return {"found": found, "false": false, "seconds": seconds}
