from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from barnsight.vision.angles import Pose
from barnsight.vision.detection import Detection
from barnsight.vision.ert.aligner import Aligner
from barnsight.vision.ert.cascade import Cascade

POINTS, PIXELS, TREES = 6, 12, 5


def random_cascade(rng, points=POINTS, trees=TREES):
    inner, anchors = 2 ** rng.integers(1, 5) - 1, rng.integers(1, 4)
    moved = [rng.permutation(points)[: rng.integers(1, points + 1)] for _ in range(3)]
    mean = rng.normal(0, 0.3, (points, 2))
    return Cascade(
        mean_shape=(mean - mean.mean(axis=0)).astype("f4"),
        normalise=np.array(rng.random() < 0.5),
        anchors=rng.integers(points, size=(3, PIXELS, anchors), dtype="u2"),
        weights=rng.dirichlet(np.ones(anchors), (3, PIXELS)).astype("f4"),
        offsets=rng.normal(0, 0.5, (3, PIXELS, 2)).astype("f4"),
        splits=rng.integers(PIXELS, size=(3, trees, inner, 2), dtype="u2"),
        thresholds=rng.normal(0, 1, (3, trees, inner)).astype("f4"),
        moved=np.concatenate(moved).astype("u2"),
        moved_ends=np.cumsum([len(points) for points in moved], dtype="i4"),
        leaves=rng.integers(-127, 127, sum(map(len, moved)) * 2 * trees * (inner + 1), "i1"),
        leaf_steps=np.full(3, 2e-4, "f4"),
    )


def plainly(cascade, grey, start):
    """The same cascade in slow and obvious steps, on points as complex numbers."""
    shape, mean, leaves = start @ [1, 1j], cascade.mean_shape @ [1, 1j], cascade.leaves
    _, trees, inner, _ = cascade.splits.shape
    for forest, moved in enumerate(np.split(cascade.moved, cascade.moved_ends[:-1])):
        turn = np.vdot(mean, shape) / np.vdot(mean, mean)
        places = (cascade.weights[forest] * shape[cascade.anchors[forest]]).sum(axis=1)
        places += turn * (cascade.offsets[forest] @ [1, 1j])
        padded = np.pad(grey, 500).astype(float)
        values = np.array([padded[round(p.imag) + 500, round(p.real) + 500] for p in places])
        if cascade.normalise:
            values /= values.std() + 4
        table, leaves = np.split(leaves, [trees * (inner + 1) * len(moved) * 2])
        for tree, moves in enumerate(table.reshape(trees, inner + 1, -1, 2)):
            node = 0
            while node < inner:
                first, second = values[cascade.splits[forest, tree, node]]
                node = 2 * node + (
                    1 if first - second > cascade.thresholds[forest, tree, node] else 2
                )
            shape[moved] += turn * (moves[node - inner] @ [1, 1j]) * cascade.leaf_steps[forest]
    return np.column_stack([shape.real, shape.imag])


@given(st.integers(0, 10**6))
def test_the_kernel_computes_what_the_plain_steps_do(seed):
    rng = np.random.default_rng(seed)
    cascade, grey = random_cascade(rng), rng.integers(256, size=(50, 70), dtype="u1")
    start = 30 + cascade.mean_shape @ [[30, 12], [-12, 30]] + rng.normal(0, 2, (POINTS, 2))
    assert cascade.refine(grey, start) == pytest.approx(plainly(cascade, grey, start), abs=1e-3)


@pytest.mark.parametrize("leaf", [-128, 127, None])
def test_many_trees_and_points_neither_overflow_nor_spill(leaf):
    rng = np.random.default_rng(1)
    cascade, grey = random_cascade(rng, 68, 600), rng.integers(256, size=(50, 70), dtype="u1")
    leaves = cascade.leaves if leaf is None else np.full_like(cascade.leaves, leaf)
    cascade = replace(cascade, leaves=leaves, leaf_steps=cascade.leaf_steps / 200)
    start = 30 + 30 * cascade.mean_shape
    assert cascade.refine(grey, start) == pytest.approx(plainly(cascade, grey, start), abs=1e-3)


@given(st.integers(0, 10**6))
def test_restarts_give_the_median_of_runs_from_starts_that_turn_with_the_face(seed):
    rng = np.random.default_rng(seed)
    cascade, grey = random_cascade(rng), rng.integers(256, size=(50, 70), dtype="u1")
    restarts, turn = rng.normal(0, 0.05, (2, POINTS, 2)).astype("f4"), [[30, 12], [-12, 30]]
    starts = 30 + (cascade.mean_shape + np.vstack([0 * restarts[:1], restarts])) @ turn
    wanted = np.median([plainly(cascade, grey, start) for start in starts], axis=0)
    found = replace(cascade, restarts=restarts).refine(grey, starts[0])
    assert found == pytest.approx(wanted, abs=1e-3)


@given(st.integers(0, 10**6))
def test_a_shape_in_a_box_is_the_same_shape_in_pixels(seed):
    rng = np.random.default_rng(seed)
    cascade, grey = random_cascade(rng), rng.integers(256, size=(50, 70), dtype="u1")
    wanted = plainly(cascade, grey, [20, 30] + 32 * cascade.mean_shape)
    assert cascade.in_box(grey, [20, 30, 52, 62]) == pytest.approx(wanted, abs=1e-3)


@pytest.mark.parametrize("shape", [(2, POINTS + 1, 2), (0, POINTS, 2), (999, POINTS, 2), ()])
def test_restarts_that_do_not_fit_are_refused(shape):
    with pytest.raises(ValueError, match="restarts"):
        replace(random_cascade(np.random.default_rng(0)), restarts=np.zeros(shape, "f4"))


@pytest.mark.parametrize("wild", [np.nan, np.inf, 1e30, -1e9])
def test_a_wild_start_reads_no_pixel(wild):
    cascade, start = random_cascade(np.random.default_rng(0)), np.full((POINTS, 2), wild)
    black, white = (cascade.refine(np.full((9, 9), level, "u1"), start) for level in (0, 255))
    np.testing.assert_array_equal(black, white)


@pytest.mark.parametrize(
    ("yaw", "step"),
    [(7, 1), (-7, -1), (0, 0), (15, 1.5), (25, 2), (-30, -2), (43, 2.75), (-100, -3)],
)
def test_the_yaw_picks_a_partition_and_a_left_turn_is_mirrored(yaw, step):
    class Nudge(int):
        normalise = True

        def refine(self, grey, start):
            return start + np.array([self, 0])

    points = np.random.default_rng(0).uniform(50, 150, (25, 2))
    points[:2] = [[20, 20], [180, 180]]  # at the scale of the crop
    head = Detection(1, Pose(yaw, 0, 0), points, np.ones(25))
    aligned = Aligner([Nudge(1), Nudge(2), Nudge(3)], [15, 40])(np.zeros((200, 200, 3), "u1"), head)
    assert aligned.points == pytest.approx(points + np.array([step, 0]))
