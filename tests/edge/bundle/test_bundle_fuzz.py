"""Damage that gets past the checksums gives an error or a sound bundle, and no wild read."""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np

from barnsight import BarnsightError
from barnsight.backends.cpu import Cpu
from barnsight.bundle.bundle import Bundle
from barnsight.bundle.manifest import MANIFEST, checksum
from barnsight.vision.ert.loading import load_partitions

ODD_VALUES = (None, -1, 1e308, "", "../x", "a" * 999, [], {}, [[]], True, float("nan"), [1e308] * 2)


def scramble(rng, content):
    """Headers lie at both ends, and tell the most lies."""
    content = bytearray(content)
    for _ in range(rng.integers(1, 6)):
        at = int(rng.choice([rng.integers(300), -rng.integers(900), rng.integers(len(content))]))
        content[at % len(content)] = rng.integers(256)
    return bytes(content[: rng.integers(len(content))] if rng.random() < 0.1 else content)


def bend(rng, array):
    if rng.random() < 0.6 and array.ndim:
        limits = (np.finfo if array.dtype.kind == "f" else np.iinfo)(array.dtype)
        array = array.copy()
        odd = [limits.min, limits.max, 0, 1, 24, 25]
        array.flat[rng.integers(array.size, size=rng.integers(1, 50))] = rng.choice(odd)
        return array
    changes = (np.ravel, np.transpose, np.int64, np.asfortranarray, lambda a: a.ravel()[:0])
    with np.errstate(all="ignore"):
        return rng.choice([*changes, lambda a: a.byteswap().view(a.dtype.newbyteorder())])(array)


def spoil(rng, folder, manifest):
    """Changes the manifest, or gives the file that it has changed."""
    kind = rng.choice(["manifest", "arrays", "archive", "net"], p=[0.25, 0.5, 0.2, 0.05])
    if kind == "manifest":
        holder = manifest
        while isinstance(holder[key := rng.choice(list(holder))], dict) and rng.random() < 0.7:
            holder = holder[key]
        holder[key] = ODD_VALUES[rng.integers(len(ODD_VALUES))]
        return None
    file = "detector-fp32.onnx" if kind == "net" else "ert-0.npz"
    if kind == "arrays":
        arrays = dict(np.load(folder / file))
        name = rng.choice(list(arrays))
        np.savez(folder / file, **arrays | {name: bend(rng, arrays[name])})
    else:
        (folder / file).write_bytes(scramble(rng, (folder / file).read_bytes()))
    manifest["checksums"][file] = checksum((folder / file).read_bytes())
    return file


def fuzz(folder, rounds):
    rng, outcomes = np.random.default_rng(0), Counter()
    whole = {file.name: file.read_bytes() for file in folder.iterdir()}
    grey = rng.integers(256, size=(240, 240), dtype=np.uint8)
    for _ in range(rounds):
        manifest = json.loads(whole[MANIFEST])
        file = spoil(rng, folder, manifest)
        (folder / MANIFEST).write_text(json.dumps(manifest))
        try:
            bundle = Bundle.open(folder)
            assert bundle.manifest.id
            for cascade in load_partitions(bundle):
                assert np.isfinite(cascade.refine(grey, rng.uniform(0, 240, (25, 2)))).all()
            if file and file.endswith(".onnx"):
                Cpu(bundle).open("fp32")
            outcomes["sound"] += 1
        except BarnsightError:
            outcomes["refused"] += 1
        if file:
            (folder / file).write_bytes(whole[file])
    return outcomes


def test_the_loader_and_the_kernel_survive(bundle_copy, tmp_path):
    # In a process of its own, where the kernel is compiled to check every index.
    checked = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    output = subprocess.check_output([sys.executable, __file__, bundle_copy, "300"], env=checked)
    outcomes = json.loads(output)
    assert outcomes["sound"] > 30 and outcomes["refused"] > 100


if __name__ == "__main__":
    print(json.dumps(fuzz(Path(sys.argv[1]), int(sys.argv[2]))))
