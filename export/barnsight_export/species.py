"""Puts newly trained species nets into a bundle, in place of any that it has."""

from pathlib import Path
from zipfile import BadZipFile

import cv2
import numpy as np
import torch

from barnsight.arrays import Array
from barnsight.backends.backend import INPUT
from barnsight.backends.cpu import Cpu
from barnsight.bundle.bundle import Bundle
from barnsight.bundle.draft import drafting
from barnsight.bundle.landmarks import LANDMARKS
from barnsight.bundle.manifest import NetEntry
from barnsight.bundle.nets import SPECIES_NET, SPECIES_PIXELS
from barnsight.errors import SettingsError
from barnsight.vision.ert.loading import load_partitions
from barnsight_export.bundling import refuse_to_overwrite, write_card, write_manifest
from barnsight_export.graphs import export_graph
from barnsight_export.weights import stored_as_int8
from barnsight_training.species.fit import KEY_PREFIXES, THRESHOLDS
from barnsight_training.species.net import FEATURES, SpeciesFeatures, new_decoder


def write_with_species(decoder_file: Path, base: Bundle, folder: Path) -> Bundle:
    """Copy a bundle, with the species nets that `edge-train species` wrote and their thresholds."""
    refuse_to_overwrite(base.folder, folder)
    decoders, thresholds = _read(decoder_file)
    manifest = base.manifest.model_copy(deep=True)
    old = [
        file
        for net in FEATURES
        if net in manifest.nets
        for file in manifest.nets.pop(net).file_names
    ]
    if min_face_score := thresholds["min_face_score"]:
        pose = manifest.nets["pose"]
        setattr(pose, "min_face_score" if pose.min_face_score else "min_score", min_face_score)
    expected = base.arrays(manifest.self_check)
    crop = cv2.resize(expected[f"pose.{INPUT}"][0], (SPECIES_PIXELS,) * 2)[None]

    with drafting(folder) as draft:
        for file in manifest.checksums.keys() - old:
            (draft / file).write_bytes(base.read(file))
        for name, decoder in decoders.items():
            graph, expected[f"{name}.sheep"] = _exported(FEATURES[name](), decoder, crop)
            expected[f"{name}.{INPUT}"] = crop
            (draft / (file := f"{name}-fp32.onnx")).write_bytes(graph)
            min_score = thresholds["min_score" if name == SPECIES_NET else "min_quick_score"]
            manifest.nets[name] = NetEntry(
                backbone=FEATURES[name].BACKBONE, files={"fp32": file}, min_score=min_score
            )
        kept = manifest.model_dump(
            include={"name", "nets", "model_labelled", "yaw_limits", "held_out_folds", "paper"}
        )
        labelled = ~np.isin(LANDMARKS, manifest.inferred)
        write_manifest(draft, load_partitions(base), expected, labelled, **kept)
        Cpu(Bundle.open(draft)).open("fp32")
    write_card(folder, manifest.name, f"It is {base.manifest.id} with new species nets.")
    return Bundle.open(folder)


def _exported(
    features: SpeciesFeatures, decoder: torch.nn.Module, crop: Array
) -> tuple[bytes, Array]:
    """Return the net's graph, and its output on the crop."""
    net, images = torch.nn.Sequential(features, decoder).eval(), torch.from_numpy(crop)
    graph = export_graph(net, images, None, ["sheep"])
    with torch.no_grad():
        output = net(images).numpy()
    return stored_as_int8(graph, {f"0.{name}" for name in features.rounded}), output


def _read(file: Path) -> tuple[dict[str, torch.nn.Module], dict[str, float]]:
    """Return the file's decoders and thresholds. One that 0.6.0 wrote has no quick net."""
    decoders: dict[str, torch.nn.Module] = {}
    try:
        arrays: dict[str, Array] = dict(np.load(file, allow_pickle=False))
        has_quick = "min_quick_score" in arrays
        thresholds = {key: float(arrays[key]) for key in THRESHOLDS[: 2 + has_quick]}
        for name in FEATURES if has_quick else [SPECIES_NET]:
            decoders[name] = decoder = new_decoder(FEATURES[name].WIDTH)
            prefix = KEY_PREFIXES[name]
            decoder.load_state_dict(
                {key: torch.from_numpy(arrays[prefix + key]) for key in decoder.state_dict()}
            )
    except (EOFError, KeyError, RuntimeError, TypeError, ValueError, BadZipFile):
        raise SettingsError(
            f"{file} is no file that `edge-train species` wrote. Name one."
        ) from None
    return decoders, thresholds
