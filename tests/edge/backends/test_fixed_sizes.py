import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from barnsight.backends.fixed_sizes import BATCHES, DETECTOR_SIZES, with_fixed_sizes
from barnsight.bundle.nets import INPUT_MULTIPLE, MAX_BATCH, MAX_INPUT_PIXELS

EDGES = st.integers(1, MAX_INPUT_PIXELS // INPUT_MULTIPLE).map(lambda n: n * INPUT_MULTIPLE)


def pose(crops):
    assert len(crops) in BATCHES
    return {"score": crops[:, 0, 0, 0]}


def detector(images):
    assert images.shape[1:3] in DETECTOR_SIZES
    cells = images[:, ::8, ::8]
    return {"heat": cells[..., 0], "boxes": cells.transpose(0, 3, 1, 2)}


NETS = with_fixed_sizes({"pose": pose, "detector": detector})


@given(st.integers(1, MAX_BATCH))
def test_each_crop_gets_its_own_output(count):
    crops = np.arange(count, dtype="u1").reshape(-1, 1, 1, 1)
    assert NETS["pose"](crops)["score"].tolist() == list(range(count))


@given(EDGES, EDGES)
def test_each_cell_gets_its_own_output(height, width):
    image = np.random.default_rng(0).integers(256, size=(1, height, width, 3), dtype="u1")
    found = NETS["detector"](image)
    assert np.array_equal(found["heat"], image[:, ::8, ::8, 0])
    assert np.array_equal(found["boxes"][:, 2], image[:, ::8, ::8, 2])
