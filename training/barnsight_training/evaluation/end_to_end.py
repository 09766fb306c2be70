"""Measures a pipeline end to end, on whole photos."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from barnsight.system.progress import counted
from barnsight.vision.detection import boxes_of
from barnsight.vision.pipeline import Pipeline
from barnsight_training.evaluation import scoring
from barnsight_training.evaluation.conditions import CONDITIONS, Scene, mirrored, turned
from barnsight_training.evaluation.ears import ear_report
from barnsight_training.evaluation.scoring import Figures, Outcome
from barnsight_training.labels.labelled import Photo

Report = dict[str, Figures]

MIN_FACE_PIXELS = 40
_YAW_BANDS = (0, 15, 40, 180)
_SIZE_BANDS = (0, 64, 128, 256, np.inf)
_TURN_DEGREES = 20


def evaluate(pipeline: Pipeline, photos: list[Photo], thorough: bool = True) -> Report:
    """Return groups of figures, with people's labels apart from model-made ones.

    `thorough` adds mirrored, turned, infrared, blurred and distant copies of the former.
    """
    without_ert = replace(pipeline, align=lambda _, head: head)
    outcomes: list[tuple[Photo, Outcome, Outcome]] = []
    false_heads, found_heads = {}, []
    for photo in counted(photos, "Photos"):
        heads = without_ert.heads(photo.image)
        false_heads[photo] = sum(photo.is_background(head.box) for head in heads)
        found_heads += scoring.found_heads(photo, boxes_of(heads), MIN_FACE_PIXELS)
        for before in scoring.match(photo.faces, [head for head in heads if head.has_face]):
            after = Outcome(before.face, before.head and pipeline.align(photo.image, before.head))
            if not before.face.by_model or before.face.size >= MIN_FACE_PIXELS:
                outcomes.append((photo, before, after))

    report: Report = {}
    for source, by_model in (("people", False), ("model", True)):
        if rows := [row for row in outcomes if row[1].face.by_model == by_model]:
            report |= _by_band(source, *zip(*(row[1:] for row in rows), strict=True))
            ears = ear_report((after, photo.image.shape) for photo, _, after in rows)
            report |= {f"{source}.{group}": figures for group, figures in ears.items()}
    if found_heads:
        report["heads"] = {"heads": len(found_heads), "found": float(np.mean(found_heads))}
    if further := scoring.further_point_figures([after for _, _, after in outcomes]):
        report["further_points"] = further
    for name, sheepless in (("sheepless", True), ("beside_sheep", False)):
        counts = [n for p, n in false_heads.items() if p.complete and p.sheepless == sheepless]
        if counts:
            report[name] = {"photos": len(counts), "false_per_100": 100 * sum(counts) / len(counts)}
    if thorough:
        report |= _on_copies(pipeline, [(p, o) for p, _, o in outcomes if not o.face.by_model])
    return report


def _by_band(source: str, coarse: Sequence[Outcome], outcomes: Sequence[Outcome]) -> Report:
    def figures(keep: Iterable[bool]) -> Figures:
        kept = np.flatnonzero(list(keep)).tolist()
        result = scoring.landmark_figures([outcomes[i] for i in kept])
        if "mne" in result:
            result["mne_before_ert"] = scoring.landmark_figures([coarse[i] for i in kept])["mne"]
        return result

    report = {
        source: figures(True for _ in outcomes),
        f"{source}.by_labelled_box": scoring.landmark_figures(
            [Outcome(outcome.face.sized_by_box(), outcome.head) for outcome in outcomes]
        ),
        f"{source}.pose": scoring.pose_figures(outcomes),
        f"{source}.confidence": scoring.confidence_figures(outcomes),
    }
    for low, high in pairwise(_YAW_BANDS):
        band = (low <= abs(outcome.face.pose.yaw) < high for outcome in outcomes)
        report[f"{source}.yaw_from_{low}"] = figures(band)
    for smallest, largest in pairwise(_SIZE_BANDS):
        band = (smallest <= outcome.face.size < largest for outcome in outcomes)
        report[f"{source}.size_from_{smallest}"] = figures(band)
    return report


def _on_copies(pipeline: Pipeline, originals: list[tuple[Photo, Outcome]]) -> Report:
    def outcome_in(scene: Scene) -> Outcome:
        return scoring.match([scene[1]], pipeline(scene[0]))[0]

    rng = np.random.default_rng(0)
    hard: dict[str, list[Outcome]] = {name: [] for name in CONDITIONS}
    yaw_gaps, roll_steps = [], []
    for photo, original in counted(originals, "Copies"):
        image, face, head = photo.image, original.face, original.head
        for name, condition in CONDITIONS.items():
            hard[name].append(outcome_in(condition(rng, image, face)))
        if head and (twin := outcome_in(mirrored(image, face)).head):
            yaw_gaps.append(abs(twin.pose.yaw + head.pose.yaw))
        if head and max(abs(face.pose.yaw), abs(face.pose.pitch)) < 15:
            for sign in (-1, 1):
                if twin := outcome_in(turned(image, face, sign * _TURN_DEGREES)).head:
                    roll_steps.append(sign * (twin.pose.roll - head.pose.roll))

    report = {
        f"people.{name}": scoring.landmark_figures(outcomes) for name, outcomes in hard.items()
    }
    if yaw_gaps and roll_steps:
        report["people.symmetry"] = {
            "mirrored_yaw_gap": float(np.mean(yaw_gaps)),
            "roll_after_20_degrees": float(np.mean(roll_steps)),
            "roll_within_3_degrees": (np.abs(np.subtract(roll_steps, _TURN_DEGREES)) <= 3).mean(),
        }
    return report
