"""Clips and bundles, made or altered for a test."""

import json
from contextlib import closing

import numpy as np
import pytest

from barnsight.bundle.manifest import MANIFEST, checksum
from barnsight.cameras.clip_writer import ClipWriter


def write_clip(path, images, fps=10):
    with closing(ClipWriter(path)) as writer:
        for index, image in enumerate(images):
            writer.write(image, index / fps, 1 / fps)
    return path


def alike(image, other):
    return image.shape == other.shape and np.abs(image.astype(int) - other).mean() < 6


def edit_manifest(bundle, **changes):
    manifest = json.loads((bundle / MANIFEST).read_text())
    (bundle / MANIFEST).write_text(json.dumps(manifest | changes))


def reseal(bundle):
    """Make the checksums fit again, so that the checks behind them are reached."""
    files = json.loads((bundle / MANIFEST).read_text())["checksums"]
    edit_manifest(bundle, checksums={f: checksum((bundle / f).read_bytes()) for f in files})


def edit_arrays(bundle, file, name, change):
    with np.load(bundle / file) as stored:
        arrays = dict(stored)
    np.savez(bundle / file, **arrays | {name: change(arrays[name])})
    reseal(bundle)


def make_older(bundle, format):
    """Take from a copy of the shipped bundle all that came after that format, from 1 to 3."""
    onnx = pytest.importorskip("onnx", reason="needs the calibrate extra")
    manifest = json.loads((bundle / MANIFEST).read_text())
    manifest.pop("model_labelled", None)
    manifest["nets"]["pose"].pop("min_face_score", None)
    if format < 3:
        del manifest["checksums"][manifest["nets"].pop("species")["files"]["fp32"]]
    (bundle / MANIFEST).write_text(json.dumps(manifest | {"format": format}))
    for file in manifest["nets"]["pose"]["files"].values():
        model = onnx.load(bundle / file)
        for output in [output for output in model.graph.output if output.name == "head"]:
            model.graph.output.remove(output)
        # The face's score shares nodes with the head's, so its weights only lose their names.
        hidden = {"head.weight": "unused.weight", "head.bias": "unused.bias"}
        for tensor in (*model.graph.initializer, *model.graph.value_info):
            tensor.name = hidden.get(tensor.name, tensor.name)
        for node in model.graph.node:
            node.input[:] = [hidden.get(name, name) for name in node.input]
        onnx.save(model, bundle / file)
    reseal(bundle)
    return bundle
