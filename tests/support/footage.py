"""Clips and bundles, made or altered for a test."""

import json
from contextlib import closing

import numpy as np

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
