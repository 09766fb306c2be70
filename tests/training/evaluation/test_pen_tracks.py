import tests.support.training  # noqa: F401  # isort: skip

import numpy as np
import pytest

from benchmarks.pen_tracks import idf1

LEFT, RIGHT, SMALL, WOOL = np.array(
    [[0, 0, 50, 50], [100, 0, 150, 50], [200, 0, 220, 20], [300, 0, 350, 50]], float
)
BOTH = [(1, LEFT), (2, RIGHT)]
CASES = {
    "perfect": ([BOTH] * 4, 1),
    "nothing": ([[]] * 4, 0),
    "one missed": ([BOTH[:1]] * 4, 2 / 3),
    "swapped halfway": ([BOTH] * 2 + [[(2, LEFT), (1, RIGHT)]] * 2, 1 / 2),
    "one split": ([BOTH] * 3 + [[(3, LEFT), (2, RIGHT)]], 7 / 8),
    "a false track": ([[*BOTH, (3, WOOL)]] * 4, 4 / 5),
    "a small head": ([[*BOTH, (3, SMALL)]] * 4, 1),
}


@pytest.mark.parametrize(("frames", "expected"), CASES.values(), ids=CASES)
def test_idf1_gives_each_animal_its_one_best_track(frames, expected):
    labelled = {frame: [("a", LEFT), ("b", RIGHT), ("lamb", SMALL)] for frame in range(4)}
    assert idf1(labelled, dict(enumerate(frames))) == pytest.approx(expected)
