import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from barnsight import Analyzer, BarnsightError
from barnsight.bundle.bundle import SHIPPED, Bundle
from barnsight.bundle.landmarks import LANDMARKS
from barnsight.bundle.manifest import MANIFEST, Manifest, checksum
from barnsight.vision.angles import Pose
from barnsight.vision.detection import Detection
from barnsight.vision.ert.loading import load_partitions
from testbed.commands import run
from tests.support.footage import edit_arrays, edit_manifest, reseal

FORMAT_1 = Path(__file__).with_name("bundle-format-1")
FORMAT_2 = Path(__file__).with_name("bundle-format-2")
FORMAT_3 = Path(__file__).with_name("bundle-format-3")
FORMAT_4 = Path(__file__).with_name("bundle-format-4")


def test_the_shipped_bundle_is_small_and_has_its_card():
    assert sum(file.stat().st_size for file in SHIPPED.iterdir()) < 45e6
    assert (SHIPPED / "MODEL_CARD.md").is_file()


def test_a_missing_bundle_is_one_sentence(tmp_path):
    result = run("barnsight", "analyze", "--model", tmp_path / "none", "a.jpg")
    assert result.returncode == 1
    assert result.stderr.startswith(f"There is no model bundle at {tmp_path / 'none'}")
    assert result.stderr.count("\n") == 1


@pytest.mark.parametrize("file", [MANIFEST, *Bundle.open().manifest.checksums])
def test_any_file_cut_short_is_named(bundle_copy, file):
    (bundle_copy / file).write_bytes((bundle_copy / file).read_bytes()[:-20])
    with pytest.raises(BarnsightError, match=f"damaged: {file}"):
        Bundle.open(bundle_copy)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"format": 99}, "Upgrade Barnsight"),
        ({"yaw_limits": [40, 15]}, "yaw limits"),
        ({"partitions": ["../ert-0.npz"]}, "partitions.0"),
        ({"landmarks": ["nose"]}, "landmarks"),
        ({"model_labelled": ["tail"]}, "landmarks"),
        ({"nets": {}}, "a net is not listed"),
    ],
)
def test_a_wrong_manifest_is_refused(bundle_copy, change, complaint):
    edit_manifest(bundle_copy, **change)
    with pytest.raises(BarnsightError, match=complaint):
        Bundle.open(bundle_copy)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("anchors", lambda a: a + 25),
        ("splits", lambda a: a + 1),
        ("moved", lambda a: a + 1),
        ("moved_ends", lambda a: a[::-1]),
        ("moved_ends", lambda a: a + 1),
        ("leaves", lambda a: a[:-1]),
        ("leaves", lambda a: a.astype(object)),
        ("offsets", lambda a: a * np.nan),
        ("thresholds", lambda a: a[0]),
        ("mean_shape", lambda a: a * 0),
    ],
)
def test_arrays_that_would_mislead_the_kernel_are_refused(bundle_copy, name, change):
    edit_arrays(bundle_copy, "ert-1.npz", name, change)
    with pytest.raises(BarnsightError, match=r"damaged: ert-1\.npz"):
        load_partitions(Bundle.open(bundle_copy))


def test_a_net_that_is_no_net_is_refused(bundle_copy):
    (bundle_copy / "pose-fp32.onnx").write_text("baa")
    reseal(bundle_copy)
    with pytest.raises(BarnsightError, match="its nets do not run"):
        Analyzer(bundle_copy, "cpu")


def test_a_net_that_fails_its_self_check_is_refused(bundle_copy):
    edit_arrays(bundle_copy, "self-check.npz", "pose.points", lambda points: points + 0.2)
    with pytest.raises(BarnsightError, match="pose net's points are off"):
        Analyzer(bundle_copy, "cpu")


def test_the_id_follows_settings_but_not_recorded_figures(bundle_copy):
    shipped = Bundle.open().manifest.id
    edit_manifest(bundle_copy, accuracy={})
    assert Bundle.open(bundle_copy).manifest.id == shipped
    edit_manifest(bundle_copy, yaw_limits=[1, 2])
    assert Bundle.open(bundle_copy).manifest.id != shipped


@pytest.mark.parametrize(
    ("sizes_mb", "complaint"),
    [
        ({"ert-0.npz": 600}, r"ert-0\.npz is over 512 MB"),
        ({MANIFEST: 2}, "is over 1 MB"),
        ({f"ert-{index}.npz": 400 for index in range(3)}, "it is over 1024 MB"),
    ],
)
def test_sizes_past_the_limits_are_refused_unread(bundle_copy, sizes_mb, complaint):
    for file, size in sizes_mb.items():
        os.truncate(bundle_copy / file, size * 2**20)
    with pytest.raises(BarnsightError, match=complaint):
        Bundle.open(bundle_copy)


def test_an_id_rests_on_the_stored_manifest_alone_so_that_upgrades_keep_it():
    stored = json.loads((SHIPPED / MANIFEST).read_text())
    del stored["accuracy"]
    digest = checksum(json.dumps(stored, sort_keys=True).encode())
    assert Bundle.open().manifest.id == f"sheep-{digest[:6]}"


def test_format_1_keeps_its_id_and_runs_without_a_species_net(bundle_copy, two_sheep):
    assert Manifest.model_validate_json((FORMAT_1 / MANIFEST).read_text()).id == "sheep-af8a00"
    shutil.copy(FORMAT_1 / MANIFEST, bundle_copy)
    reseal(bundle_copy)
    analyzer = Analyzer(bundle_copy, "cpu")
    assert analyzer.pipeline.species is None and len(analyzer.analyze(two_sheep)) == 2
    assert [face.track for face in analyzer.follower()(two_sheep, 0)] == [1, 2]


@pytest.mark.parametrize(("folder", "known_as"), [(FORMAT_3, "7f0f53"), (FORMAT_4, "10e850")])
def test_formats_3_and_4_keep_their_ids(folder, known_as):
    assert Manifest.model_validate_json((folder / MANIFEST).read_text()).id == f"sheep-{known_as}"


@pytest.fixture
def format_2(bundle_copy):
    """As it was first written, with one of dlib's partitions and one with restarts."""
    arrays = dict(np.load(SHIPPED / "self-check.npz")) | dict(np.load(FORMAT_2 / "self-check.npz"))
    shutil.copytree(FORMAT_2, bundle_copy, dirs_exist_ok=True)
    np.savez(bundle_copy / "self-check.npz", **arrays)
    reseal(bundle_copy)
    return bundle_copy


@pytest.mark.parametrize(
    ("level", "pose", "nose"),
    [(0, (-15.98, 3.90, 2.94), (128.83, 137.08)), (200, (17.35, 33.22, 44.16), (144.42, 136.05))],
)
def test_format_2_gives_what_it_gave_when_written(format_2, level, pose, nose):
    assert Manifest.model_validate_json((FORMAT_2 / MANIFEST).read_text()).id == "own-6698e4"
    image = np.dstack([np.mgrid[:200, :300].prod(axis=0) % 50 + level] * 3).astype("u1")
    head = Detection(1, Pose(0, 0, 0), np.linspace([50, 40], [650, 440], 25), np.ones(25))
    found = Analyzer(format_2, "cpu").pipeline.align(image, head)
    assert found.pose == pytest.approx(pose, abs=0.05)
    assert found.points[6] == pytest.approx(nose, abs=0.05)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"angle_pixels": 64}, "not checked on 64 pixels"),
        ({"turn_order": ["yaw"]}, "turn order"),
        ({"points": ["nose"] * 8}, "8 core landmarks"),
        ({"points": LANDMARKS}, "another number of points"),
        ({"partition_box": {"left": 1e9}}, "partition_box.left"),
    ],
)
def test_wrong_conventions_in_a_manifest_are_refused(format_2, change, complaint):
    paper = json.loads((format_2 / MANIFEST).read_text())["paper"]
    edit_manifest(format_2, paper=paper | {"conventions": paper["conventions"] | change})
    with pytest.raises(BarnsightError, match=complaint):
        Analyzer(format_2, "cpu")
