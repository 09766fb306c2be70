"""Scripted nets, for scenes in which a head is a square: red is its score, and green its face's."""

from copy import copy
from dataclasses import replace

import cv2
import numpy as np

from barnsight.bundle.landmarks import LANDMARKS
from barnsight.vision.nets.detector import CELL_PIXELS, component_boxes

EDGE = 80
_ACROSS = {"right": 0, "left": 1}
_DOWN = {"nose": 0.9, "mouth": 1, "right_eye": 0.3, "left_eye": 0.3}
_SHAPE = np.array([(_ACROSS.get(n.split("_")[0], 0.5), _DOWN.get(n, 0)) for n in LANDMARKS])
_WOOL = cv2.resize(np.random.default_rng(0).integers(200, 256, (10, 10), "u1"), (EDGE, EDGE))


def scene(*heads):
    """A picture of 400 by 200. Each head is its middle's x, its score, and its face's score."""
    image = np.zeros((200, 400, 3), np.uint8)
    for x, score, face_score in heads:
        square = image[100 - EDGE // 2 : 100 + EDGE // 2, x - EDGE // 2 : x + EDGE // 2]
        square[:] = (0, round(255 * face_score), round(255 * score))
        square[..., 0] = _WOOL
    return image


def _squares(image):
    return component_boxes(image[..., 0] > 160)


def _detector(images):
    heat = np.zeros(np.array(images.shape[1:3]) // CELL_PIXELS, np.float32)
    boxes = np.zeros((4, *heat.shape))
    for box in _squares(images[0]) / CELL_PIXELS:
        column, row = ((box[:2] + box[2:]) / 2).astype(int)
        heat[row, column], boxes[2:, row, column] = 1, np.log(box[2:] - box[:2])
    return {"heat": heat[None], "boxes": boxes[None]}


def _pose(crops):
    points = []
    for crop in crops:
        middle = len(crop) / 2
        squares = [*_squares(crop), np.array([0, 0, 9, 9])]
        box = min(squares, key=lambda box: np.abs(box[:2] + box[2:] - 2 * middle).sum())
        points.append(box[:2] - 0.5 + _SHAPE * (box[2:] - box[:2]))
    _, score, head = crops[:, int(middle), int(middle)].T / 255
    return {
        "points": np.array(points), "confidences": np.ones((len(crops), len(LANDMARKS))),
        "angles": np.zeros((len(crops), 3)), "score": score, "head": head,
    }  # fmt: skip


def with_scripted_nets(analyzer, **thresholds):
    scripted = copy(analyzer)
    nets = {"detector": _detector, "pose": _pose, "align": lambda _, head: head, "species": None}
    scripted.pipeline = replace(analyzer.pipeline, **nets, **thresholds)
    return scripted
