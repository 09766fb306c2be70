"""Notices a picture that is squeezed or stretched, from the faces in it."""

import math
import statistics

import cv2
import numpy as np

from barnsight.analyzer import Analyzer
from barnsight.arrays import Image
from barnsight.bundle.landmarks import CORE
from barnsight.bundle.nets import Net
from barnsight.cameras.geometry import Geometry
from barnsight.observing.mounting import confidence
from barnsight.vision.boxes import box_from_corner
from barnsight.vision.crops import Window
from barnsight.vision.face import Face
from barnsight.vision.nets.pose import predict

_SHAPES = {"16:9": 16 / 9, "4:3": 4 / 3}
_MAX_YAW_DEGREES, _MAX_ROLL_DEGREES, _MIN_CONFIDENCE = 30, 25, 0.75
# A linear discriminant, fitted to photos as they are and at three quarters of their width. It
# weighs two lengths of the face, which a nod changes unequally and a stretch equally, and whether
# the pose net minds the face being widened more than it being narrowed. The last is its offset.
_WEIGHTS = (-2.171, 1.471, 0.128, 0.329)
_NARROWED, _FACE_PIXELS, _CROP_PIXELS = 0.6, 120, 300
# Faces vary by about 0.12 in these natural logarithms. Streams often squeeze a wide scene, so
# less evidence will do for that than against a wide stream or a shape that the settings give.
_MIN_SQUEEZE, _MIN_MISFIT = 0.18, 0.33
_SAME_SHAPE = 0.05


def better_aspect(
    images: list[Image], analyzer: Analyzer, on_side: bool, is_set: bool
) -> str | None:
    """Return the `aspect` that fits the faces far better than the shape of these upright images.

    `on_side` means that the camera lies on its side, and `is_set` that it has an `aspect` already.
    """
    shown = math.log(images[0].shape[1] / images[0].shape[0])
    shapes = {name: math.log(1 / shape if on_side else shape) for name, shape in _SHAPES.items()}
    others = [shape for shape in shapes.values() if abs(shape - shown) > _SAME_SHAPE]
    estimates = [
        tried - _log_stretch(face, image, analyzer.pipeline.pose)
        for tried in (shown, *others)
        for image in map(Geometry(aspect=math.exp(tried)).corrected, images)
        for face in analyzer.analyze(image)
        if _is_measurable(face)
    ]
    if not estimates:
        return None
    true = statistics.median(estimates)
    name = min(shapes, key=lambda name: abs(shapes[name] - true))
    is_likely = abs(shapes[name]) > abs(shown) and not is_set
    far_off = abs(true - shown) > (_MIN_SQUEEZE if is_likely else _MIN_MISFIT)
    better = abs(true - shapes[name]) < abs(true - shown) - _SAME_SHAPE
    return name if far_off and better else None


def _is_measurable(face: Face) -> bool:
    level = abs(face.pose.yaw) < _MAX_YAW_DEGREES and abs(face.pose.roll) < _MAX_ROLL_DEGREES
    return level and confidence(face) > _MIN_CONFIDENCE


def _log_stretch(face: Face, image: Image, pose: Net) -> float:
    """Return the logarithm of how much too wide a face is for its length."""
    right, left, nose, mouth = (
        np.array(face.landmarks[name][:2]) for name in ("right_eye", "left_eye", "nose", "mouth")
    )
    eyes = math.dist(right, left) / math.cos(math.radians(face.pose.yaw))
    to_nose, to_mouth = (math.log(math.dist((right + left) / 2, p) / eyes) for p in (nose, mouth))
    wider = _uncertainty(face, image, pose, widen=1 / _NARROWED)
    narrower = _uncertainty(face, image, pose, widen=_NARROWED)
    return float(np.dot(_WEIGHTS, (to_mouth, to_nose, wider - narrower, 1)))


def _uncertainty(face: Face, image: Image, pose: Net, widen: float) -> float:
    """Return the logarithm of the pose net's uncertainty, once the face is widened so."""
    box = box_from_corner(face.box)
    window = Window.on_face(box, _FACE_PIXELS, _CROP_PIXELS)
    size = (round(widen * _CROP_PIXELS), _CROP_PIXELS)
    crop = cv2.resize(window.cut(image), size, interpolation=cv2.INTER_AREA)
    (head,) = predict(pose, crop, [(window.from_image(box.reshape(2, 2)) * (widen, 1)).ravel()])
    return math.log(max(1 - head.confidences[:CORE].mean(), 1e-3))
