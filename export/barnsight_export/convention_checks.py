"""Tries users' models on labelled faces, and refuses conventions that others would clearly beat."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations

import numpy as np
from scipy.optimize import linear_sum_assignment

from barnsight.errors import SettingsError
from barnsight.progress import counted
from barnsight.vision.angles import Pose
from barnsight.vision.arrays import Array
from barnsight.vision.boxes import extent
from barnsight.vision.framing import Framing
from barnsight.vision.paper_aligner import PaperAligner
from barnsight.vision.scheme import CORE, LANDMARKS, MIRROR_ORDER
from barnsight_export.import_recipe import AngleNet
from barnsight_training.labels import PhotoFace
from barnsight_training.scoring import SUCCESS_ERROR

log = logging.getLogger(__name__)

LEAST_FACES, MOST_FACES = 30, 100
_CLEARLY_BETTER = 0.85
_SURE_CORRELATION = 0.5
_MOST_OFFSET_DEGREES = 10
Alternatives = Iterator[tuple[str, PaperAligner]]


def check_angles(aligner: PaperAligner, net: AngleNet, faces: list[PhotoFace]) -> None:
    labelled = np.array([face.pose for _, face in faces])

    def misses(trial: PaperAligner) -> Array:
        return np.array([trial.pose(photo.image, face.box) for photo, face in faces]) - labelled

    def scatter(trial: PaperAligner) -> float:
        return float(misses(trial).std(axis=0).mean())

    raw = np.array([aligner.raw_angles(photo.image, face.box) for photo, face in faces])
    if not np.isfinite(raw).all() or not np.ptp(raw, axis=0).any():
        raise SettingsError("The net's angles do not vary. Check pose.mean and pose.deviation.")
    correlations = np.nan_to_num(np.corrcoef(raw.T, labelled.T)[:3, 3:])
    if (angles := _likeliest_angles(net.angles, correlations)) != net.angles:
        raise _refusal("The net's outputs follow other angles", f"pose.angles: {_listed(angles)}")
    ratio = raw[:, 0].std() / labelled[:, 0].std()
    if ratio > 8 if net.unit == "radians" else ratio < 0.04:
        unit = "degrees" if net.unit == "radians" else "radians"
        raise _refusal(f"The net's yaw spreads {ratio:.2g} times as far", f"pose.unit: {unit}")
    stated = misses(aligner)
    trials = counted(list(_other_views(aligner, net)), "Trying other views")
    least, change = min((scatter(trial), change) for change, trial in trials)
    if least < _CLEARLY_BETTER * (spread := stated.std(axis=0).mean()):
        raise _refusal(f"The angles scatter by {spread:.1f}°, and could by {least:.1f}°", change)
    if correlations[0, 0] < _SURE_CORRELATION:
        raise SettingsError(
            f"The net's yaw hardly follows the labels' (correlation {correlations[0, 0]:.2f}). "
            "Check pose.mean and pose.deviation, and label faces that are turned to both sides."
        )
    if np.abs(biases := np.median(stated, axis=0)).max() > _MOST_OFFSET_DEGREES:
        offsets = _listed(f"{offset:.0f}" for offset in net.offsets - biases)
        raise _refusal("The net has another neutral head", f"pose.offsets: {offsets}")
    for name, correlation in zip(Pose._fields, correlations.diagonal(), strict=True):
        if correlation < _SURE_CORRELATION:
            log.warning("The net's %s follows the labels too loosely to confirm its sign.", name)
    log.info("Yaw, pitch and roll are off by %.1f°, %.1f° and %.1f°.", *np.abs(stated).mean(axis=0))


def _likeliest_angles(stated: tuple[str, ...], correlations: Array) -> tuple[str, ...]:
    """The user's word stands wherever the correlations of found with labelled angles are weak."""
    sure = np.where(np.abs(correlations) >= _SURE_CORRELATION, correlations, 0)
    order = max(permutations(range(3)), key=lambda order: np.abs(sure[range(3), order]).sum())
    if np.abs(sure[range(3), order]).sum() < np.abs(sure.diagonal()).sum() + _SURE_CORRELATION / 2:
        order = (0, 1, 2)
    likeliest = []
    for name in stated:
        taken_for = Pose._fields.index(name.removeprefix("-"))
        negative = name.startswith("-") != (sure[taken_for, order[taken_for]] < 0)
        likeliest.append("-" * int(negative) + Pose._fields[order[taken_for]])
    return tuple(likeliest)


def _other_views(aligner: PaperAligner, net: AngleNet) -> Alternatives:
    for margin in (0, 0.2, 0.5):
        for square in (False, True):
            box = Framing(left=margin, top=margin, right=margin, bottom=margin, square=square)
            yield f"pose.box: {_written(box)}", aligner.stating(angle_box=box)
    yield (
        f"pose.colours: {'bgr' if net.colours == 'rgb' else 'rgb'}",
        replace(aligner, angles=lambda crops: aligner.angles(crops[..., ::-1].copy())),
    )


def check_partitions(aligner: PaperAligner, faces: list[PhotoFace]) -> None:
    """The labelled yaw picks the partition, so that the net's faults stay out of it."""

    def error(trial: PaperAligner) -> float:
        return float(np.mean([
            np.linalg.norm(
                trial.points(photo.image, face.box, face.pose.yaw) - face.points, axis=1
            )[:CORE][face.judged].mean() / face.size
            for photo, face in faces
        ]))  # fmt: skip

    stated = error(aligner)
    trials = counted(list(_other_conventions(aligner, faces)), "Trying other conventions")
    least, change = min((error(trial), change) for change, trial in trials)
    if least < _CLEARLY_BETTER * stated:
        raise _refusal(f"The partitions' error is {stated:.3f}, and could be {least:.3f}", change)
    if not stated < SUCCESS_ERROR:
        raise SettingsError(
            f"The partitions miss the labelled points by {stated:.2f} of a face. "
            "Check their box, facing and points, and that they were trained on sheep."
        )
    log.info("The partitions' points are off by %.3f of a face.", stated)


def _other_conventions(aligner: PaperAligner, faces: list[PhotoFace]) -> Alternatives:
    stated = aligner.conventions
    for facing in ("left", "right", "both"):
        yield f"partitions.facing: {facing}", aligner.stating(facing=facing)
    files = replace(aligner, partitions=aligner.partitions[::-1])
    yield "partitions.files in order of rising yaw", files
    for square in (False, True):
        if box := _implied_box(aligner, faces, square):
            yield f"partitions.box: {_written(box)}", aligner.stating(partition_box=box)
    count = len(stated.points)
    as_text = (
        tuple(stated.points[i] for i in sorted(range(count), key=lambda i: str(i + first)))
        for first in (0, 1)
    )
    for points in (*as_text, _implied_points(aligner, faces)):
        yield f"partitions.points: {_listed(points)}", aligner.stating(points=points)


def _mean_shapes(aligner: PaperAligner, faces: list[PhotoFace], square: bool) -> Array:
    """The partitions' and the labelled faces', in the partitions' order, across their own boxes."""
    stated, theirs, labelled = aligner.conventions, [], []
    for _, face in faces:
        box = Framing(square=square).around(face.box)
        shape = (face.points - box[:2]) / np.maximum(extent(box), 1)
        if aligner.mirrors(face.pose.yaw):
            shape = (shape * [-1, 1] + [1, 0])[MIRROR_ORDER]
        labelled.append(shape[list(map(LANDMARKS.index, stated.points))])
        theirs.append(aligner.partition_for(face.pose.yaw).mean_shape)
    return np.mean([theirs, labelled], axis=1)


def _implied_box(aligner: PaperAligner, faces: list[PhotoFace], square: bool) -> Framing | None:
    """A mean shape shows where the points lay in the boxes that it was trained with."""
    core = np.isin(aligner.conventions.points, LANDMARKS[:CORE])
    theirs, labelled = _mean_shapes(aligner, faces, square)[:, core]
    spans = labelled.std(axis=0) / np.maximum(theirs.std(axis=0), 1e-3)
    before = spans * theirs.mean(axis=0) - labelled.mean(axis=0)
    left, top, right, bottom = np.round([*before, *(spans - 1 - before)], 2).tolist()
    try:
        return Framing(left=left, top=top, right=right, bottom=bottom, square=square)
    except ValueError:
        return None


def _implied_points(aligner: PaperAligner, faces: list[PhotoFace]) -> tuple[str, ...]:
    shapes = _mean_shapes(aligner, faces, square=False)
    shapes -= shapes.mean(axis=1, keepdims=True)
    theirs, labelled = shapes / np.maximum(shapes.std(axis=1, keepdims=True), 1e-3)
    matches = linear_sum_assignment(np.square(theirs[:, None] - labelled).sum(axis=-1))[1]
    return tuple(aligner.conventions.points[match] for match in matches)


def _refusal(finding: str, change: str) -> SettingsError:
    return SettingsError(f"{finding}, on the labelled faces. No bundle was written. Try {change}")


def _listed(words: Iterator[str] | tuple[str, ...]) -> str:
    return f"[{', '.join(words)}]"


def _written(box: Framing) -> str:
    return "{" + ", ".join(f"{key}: {str(value).lower()}" for key, value in box) + "}"
