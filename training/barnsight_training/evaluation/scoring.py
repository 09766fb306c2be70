"""Matches reported heads to labelled faces, and sums up how close they are."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from barnsight.arrays import Array
from barnsight.bundle.landmarks import CORE, LANDMARKS
from barnsight.vision.boxes import iou, long_edge
from barnsight.vision.detection import Detection, boxes_of
from barnsight_training.labels.labelled import LabelledFace, Photo
from barnsight_training.labels.template import densify, fit_template

FOUND_IOU = 0.3
SUCCESS_ERROR = 0.1
_IS_CORE = np.arange(len(LANDMARKS)) < CORE

Figures = dict[str, float]


@dataclass(frozen=True)
class Outcome:
    """A labelled face, and the head that was matched to it."""

    face: LabelledFace
    head: Detection | None
    """None if the face was missed."""

    @property
    def point_errors(self) -> Array:
        assert self.head is not None
        return np.linalg.norm(self.head.points - self.face.points, axis=1)[:CORE] / self.face.size

    @property
    def error(self) -> float:
        """The mean error of the visible core points, in face sizes."""
        if self.head is None:
            return np.inf
        return float(self.point_errors[self.face.judged].mean())


def match(faces: Sequence[LabelledFace], heads: Sequence[Detection]) -> list[Outcome]:
    """Return one outcome for each face. A head is matched to one face at most."""
    found = _pairs(np.reshape([face.box for face in faces], (-1, 4)), boxes_of(heads))
    return [Outcome(f, heads[found[i]] if i in found else None) for i, f in enumerate(faces)]


def found_heads(photo: Photo, reported: Array, min_pixels: float) -> list[bool]:
    """Return for each labelled head of that size whether a reported box of its own overlaps it."""
    heads = photo.head_boxes
    found = _pairs(heads, reported)
    return [index in found for index, box in enumerate(heads) if long_edge(box) >= min_pixels]


def _pairs(labelled: Array, reported: Array) -> dict[int, int]:
    """Return the index of the reported box that belongs to each labelled one, if any does."""
    overlaps = iou(labelled[:, None], reported)
    overlaps[overlaps < FOUND_IOU] = 0
    pairs = zip(*linear_sum_assignment(overlaps, maximize=True), strict=True)
    return {label: report for label, report in pairs if overlaps[label, report]}


def landmark_figures(outcomes: Sequence[Outcome]) -> Figures:
    """Return success, which a missed face fails, and the found faces' mean normalised error."""
    errors = np.array([outcome.error for outcome in outcomes])
    found = np.isfinite(errors)
    figures: Figures = {"faces": len(errors)}
    if len(errors):
        figures |= {"found": found.mean(), "success": (errors < SUCCESS_ERROR).mean()}
    if found.any():
        figures["mne"] = errors[found].mean()
    return figures


def further_point_figures(outcomes: Sequence[Outcome]) -> Figures:
    """Return the error beyond the core points, and that of a template on the found core."""
    errors = []
    for face, head in ((outcome.face, outcome.head) for outcome in outcomes):
        if head and (judged := face.visible & ~_IS_CORE).any():
            template = densify(head.points, _IS_CORE, fit_template(head.points, _IS_CORE))
            misses = np.linalg.norm([head.points, template] - face.points, axis=-1)
            errors.append(misses[:, judged].mean(axis=1) / face.size)
    if not errors:
        return {}
    mne, of_template = np.mean(errors, axis=0)
    return {"faces": len(errors), "mne": mne, "mne_of_template": of_template}


def pose_figures(outcomes: Sequence[Outcome]) -> Figures:
    pairs = [(outcome.face, outcome.head) for outcome in outcomes if outcome.head]
    if len(pairs) < 3:
        return {}
    wanted = np.array([face.pose for face, _ in pairs])
    found = np.array([head.pose for _, head in pairs])
    errors = np.abs(found - wanted).mean(axis=0)
    offsets = [_nose_offset(face) for face, _ in pairs]
    return {
        **dict(zip(("yaw_mae", "pitch_mae", "roll_mae"), errors, strict=True)),
        "pose_mae": errors.mean(),
        "pose_mae_of_the_mean": np.abs(wanted - wanted.mean(axis=0)).mean(),
        "yaw_nose_correlation": np.corrcoef(found[:, 0], offsets)[0, 1],
    }


def _nose_offset(face: LabelledFace) -> float:
    """Return the nose's sideways offset from between the eyes, which needs no template."""
    right_eye, left_eye, nose = face.points[[2, 3, 6], 0]
    return float((nose - (left_eye + right_eye) / 2) / face.size)


def confidence_figures(outcomes: Sequence[Outcome]) -> Figures:
    """Return figures on whether a point's confidence tells its error and its visibility."""
    rows = [
        (outcome.head.confidences[:CORE], outcome.point_errors, outcome.face.visible[:CORE])
        for outcome in outcomes
        if outcome.head
    ]
    if not rows:
        return {}
    confidences, errors, visible = map(np.concatenate, zip(*rows, strict=True))
    groups = {
        "confidence_of_visible": confidences[visible],
        "confidence_of_hidden": confidences[~visible],
        "error_over_0.8": errors[visible & (confidences >= 0.8)],
        "error_0.5_to_0.8": errors[visible & (confidences >= 0.5) & (confidences < 0.8)],
        "error_under_0.5": errors[visible & (confidences < 0.5)],
    }
    return {name: values.mean() for name, values in groups.items() if len(values)}
