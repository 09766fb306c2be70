"""Checks partitions' points, facing, order and box. The labelled yaw picks among them."""

import logging
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from barnsight.arrays import Array
from barnsight.bundle.conventions import Framing
from barnsight.bundle.landmarks import CORE, LANDMARKS, MIRROR_ORDER
from barnsight.errors import SettingsError
from barnsight.system.progress import counted
from barnsight.vision.boxes import extent
from barnsight.vision.ert.paper_aligner import PaperAligner
from barnsight_export.imported.checks.advice import CLEARLY_BETTER, refusal, yaml_list, yaml_mapping
from barnsight_training.evaluation.scoring import SUCCESS_ERROR
from barnsight_training.labels.labelled import PhotoFace, learnt_from_labels

log = logging.getLogger(__name__)

# Neighbouring points are easily confused, so renaming them must gain more than other changes.
_CLEARLY_NEARER = 0.6


def check_partitions(aligner: PaperAligner, faces: list[PhotoFace]) -> None:
    """Raise if the points are far off, or another convention would place them clearly better."""
    judged = np.array([face.judged for _, face in faces])

    def error(found: Array) -> float:
        return float(_misses(found, faces)[:, :CORE].mean(where=judged))

    found = _placed(aligner, faces)
    _check_names(aligner, found, faces)
    trials = counted(list(_other_conventions(aligner, faces)), "Trying other conventions")
    lowest, change = min((error(_placed(trial, faces)), change) for change, trial in trials)
    if lowest < CLEARLY_BETTER * error(found):
        raise refusal(f"the points' error is {error(found):.3f}, and could be {lowest:.3f}", change)
    by_point = np.nan_to_num(np.median(_misses(found, faces), axis=0)) * learnt_from_labels(faces)
    if error(found) >= SUCCESS_ERROR or by_point.max() >= 2 * SUCCESS_ERROR:
        raise SettingsError(
            f"The partitions miss the labelled points by {error(found):.2f} of a face, and "
            f"{LANDMARKS[by_point.argmax()]} by {by_point.max():.2f}. "
            "Check their box, facing and points, and that they were trained on sheep."
        )
    log.info("The partitions' points are off by %.3f of a face.", error(found))


def _placed(aligner: PaperAligner, faces: list[PhotoFace]) -> Array:
    return np.array([aligner.points(photo.image, face.box, face.pose.yaw) for photo, face in faces])


def _misses(found: Array, faces: list[PhotoFace]) -> Array:
    pairs = zip(found, faces, strict=True)
    return np.array([np.linalg.norm(at - f.points, axis=1) / f.size for at, (_, f) in pairs])


def _check_names(aligner: PaperAligner, found: Array, faces: list[PhotoFace]) -> None:
    """Raise if points land where others belong, which shows that they are misnamed."""
    names, distances = np.array(aligner.conventions.points), []
    indices = np.array(list(map(LANDMARKS.index, names)))
    for points, (_, face) in zip(found, faces, strict=True):
        order = MIRROR_ORDER[indices] if aligner.mirrors(face.pose.yaw) else indices
        apart = np.linalg.norm(points[order, None] - face.points[order], axis=-1)
        distances.append(apart / face.size)
    costs = np.square(np.median(distances, axis=0))
    stated, matches = linear_sum_assignment(costs)
    wrong = stated != matches
    if costs[stated, matches][wrong].sum() < _CLEARLY_NEARER**2 * costs.diagonal()[wrong].sum():
        finding = f"{wrong.sum()} points land where others belong"
        raise refusal(finding, f"partitions.points: {yaml_list(names[matches])}")


def _other_conventions(
    aligner: PaperAligner, faces: list[PhotoFace]
) -> Iterator[tuple[str, PaperAligner]]:
    for facing in {"left", "right", "both"} - {aligner.conventions.facing}:
        yield f"partitions.facing: {facing}", aligner.with_conventions(facing=facing)
    backwards = replace(aligner, partitions=aligner.partitions[::-1])
    yield "partitions.files in order of rising yaw", backwards
    for square in (False, True):
        if box := _implied_box(aligner, faces, square):
            trial = aligner.with_conventions(partition_box=box)
            yield f"partitions.box: {yaml_mapping(box)}", trial


def _implied_box(aligner: PaperAligner, faces: list[PhotoFace], square: bool) -> Framing | None:
    """Infer the boxes that the partitions were trained in, from their mean shapes."""
    core, shapes = list(map(aligner.conventions.points.index, LANDMARKS[:CORE])), []
    for _, face in faces:
        box = Framing(square=square).around(face.box)
        shape = (face.points - box[:2]) / np.maximum(extent(box), 1)
        if aligner.mirrors(face.pose.yaw):
            shape = (shape * [-1, 1] + [1, 0])[MIRROR_ORDER]
        shapes.append((aligner.partition_for(face.pose.yaw).mean_shape[core], shape[:CORE]))
    theirs, labelled = np.mean(shapes, axis=0)
    spans = labelled.std(axis=0) / np.maximum(theirs.std(axis=0), 1e-3)
    before = spans * theirs.mean(axis=0) - labelled.mean(axis=0)
    left, top, right, bottom = np.round([*before, *(spans - 1 - before)], 2).tolist()
    try:
        return Framing(left=left, top=top, right=right, bottom=bottom, square=square)
    except ValueError:
        return None
