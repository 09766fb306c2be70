"""Bundles an angles-only net with partitions that start from a mean shape, as in the paper.

Neither can find a face or tell one from wool, so those nets are copied from another bundle.
"""

import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np

from barnsight import Analyzer
from barnsight.arrays import Array
from barnsight.backends.backend import INPUT
from barnsight.backends.cpu import OnnxNet
from barnsight.bundle.bundle import Bundle
from barnsight.bundle.conventions import Conventions, Facing, Framing
from barnsight.bundle.draft import check_room_for_bundle, drafting
from barnsight.bundle.landmarks import CORE, LANDMARKS, is_whole_scheme
from barnsight.bundle.manifest import PaperEntry
from barnsight.bundle.nets import ANGLE_NET
from barnsight.errors import SettingsError
from barnsight.vision.angles import Pose
from barnsight.vision.crops import stretched
from barnsight.vision.ert.paper_aligner import PaperAligner
from barnsight_export.bundling import refuse_to_overwrite, write_card, write_manifest
from barnsight_export.imported.angle_graph import angle_graph
from barnsight_export.imported.checks.angles import check_angles
from barnsight_export.imported.checks.partitions import check_partitions
from barnsight_export.imported.recipe import AngleNet, ImportRecipe
from barnsight_training.labels.files import merged, read_labels
from barnsight_training.labels.labelled import faces_in, learnt_from_labels
from barnsight_training.papers import hopenet
from barnsight_training.papers.dlib_dat import read_dat
from barnsight_training.papers.fit import PaperRun
from barnsight_training.run import Run

log = logging.getLogger(__name__)

_ANGLE_FILE = f"{ANGLE_NET}-fp32.onnx"
_MIN_FACES, _MAX_FACES = 30, 100


class _Models(NamedTuple):
    graph: bytes
    aligner: PaperAligner
    source: str
    labelled: Array
    held_out_folds: tuple[int, ...]


def bundle_paper_run(opened: Run, folder: Path, name: str) -> Bundle:
    """Bundle the Hopenet and the cascades that `preset: paper` trained."""
    run = PaperRun.open(opened.folder)
    base = Bundle.open(run.recipe.start_from)
    refuse_to_overwrite(base.folder, folder)
    cascades, recipe = run.partitions(), run.recipe
    net = AngleNet(file=run.checkpoint_path("hopenet"), box=hopenet.FRAMING, angles=hopenet.ANGLES)
    graph, pixels = angle_graph(net)
    facing: Facing = "right" if recipe.cascade.by_yaw else "both"
    points = LANDMARKS[: len(cascades[0].mean_shape)]
    conventions = Conventions(pixels, net.box, Pose._fields, Framing(), facing, points)
    aligner = PaperAligner(OnnxNet(graph), cascades, run.yaw_limits(), conventions)
    models = _Models(graph, aligner, "hopenet", run.samples()["labelled"], recipe.held_out_folds)
    return _write(models, base, folder, name)


def bundle_imports(recipe: ImportRecipe, base: Bundle, folder: Path, name: str) -> Bundle:
    """Bundle a user's own models, if their stated conventions bear out on the labelled photos."""
    refuse_to_overwrite(base.folder, folder)
    check_room_for_bundle(folder)
    net, stated = recipe.pose, recipe.partitions
    photos = [p for path in recipe.labels for p in read_labels(path, {}, recipe.point_order)]
    if len(faces := faces_in(merged(photos))) < _MIN_FACES:
        raise SettingsError(
            f"The labels hold {len(faces)} faces. The check needs {_MIN_FACES}. Add more."
        )
    cascades = [read_dat(file) for file in stated.files]
    points = stated.points or LANDMARKS[: len(cascades[0].mean_shape)]
    for file, cascade in zip(stated.files, cascades, strict=True):
        if len(cascade.mean_shape) != len(points) or not is_whole_scheme(points):
            raise SettingsError(
                f"{file} places {len(cascade.mean_shape)} points. Every partition must place the "
                f"same {CORE} or {len(LANDMARKS)} landmarks, as many as partitions.points names."
            )
    graph, pixels = angle_graph(net)
    try:
        conventions = Conventions(
            pixels, net.box, net.turn_order, stated.box, stated.facing, points
        )
    except ValueError as error:
        raise SettingsError(f"{net.file} cannot be used: {error}.") from None
    aligner = PaperAligner(OnnxNet(graph), cascades, stated.yaw_limits, conventions)
    by_yaw = sorted(faces, key=lambda pair: pair[1].pose.yaw)
    spread = np.unique(np.linspace(0, len(faces) - 1, _MAX_FACES).round().astype(int))
    tried = [by_yaw[index] for index in spread]
    log.info("Checking the conventions on %d labelled faces", len(tried))
    check_partitions(aligner, tried)
    check_angles(aligner, net, tried)
    labelled = learnt_from_labels(faces) & np.isin(LANDMARKS, points)
    models = _Models(graph, aligner, net.file.name, labelled, recipe.held_out_folds)
    return _write(models, base, folder, name)


def _write(models: _Models, base: Bundle, folder: Path, name: str) -> Bundle:
    aligner, conventions = models.aligner, models.aligner.conventions
    expected = base.arrays(base.manifest.self_check)
    face = expected[f"pose.{INPUT}"][-1]
    crop = stretched(face, np.array([0, 0, *face.shape[:2]], float), conventions.angle_pixels)[None]
    expected[f"{ANGLE_NET}.{INPUT}"] = crop
    expected[f"{ANGLE_NET}.angles"] = aligner.angles(crop)["angles"]
    paper = PaperEntry(
        backbone=models.source, file=_ANGLE_FILE, base=base.manifest.id, conventions=conventions
    )
    with drafting(folder) as draft:
        for file in (file for net in base.manifest.nets.values() for file in net.file_names):
            (draft / file).write_bytes(base.read(file))
        (draft / _ANGLE_FILE).write_bytes(models.graph)
        write_manifest(
            draft, aligner.partitions, expected, models.labelled,
            name=name, nets=base.manifest.nets, yaw_limits=aligner.yaw_limits,
            held_out_folds=models.held_out_folds, paper=paper,
        )  # fmt: skip
        Analyzer(draft, "cpu", precision="fp32")
    origin = f"Angles come from {models.source}. {base.manifest.id} finds the faces."
    write_card(folder, name, origin)
    return Bundle.open(folder)
