"""What every back end gives, and the check that it computes what the trained nets did."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from barnsight.bundle.bundle import Bundle
from barnsight.bundle.nets import ANGLE_NET, Net, Precision
from barnsight.errors import BarnsightError
from barnsight.system.host import cores

INPUT = "images"

TOLERANCES = {
    "heat": 0.03, "boxes": 0.1, "points": 0.5, "confidences": 0.05, "angles": 1.0, "score": 0.03,
    "head": 0.03, "sheep": 0.5,
}  # fmt: skip
"""How far FP16 may stray on the self-check, in each output's own units."""

INT8_SLACK = 4.0
# Python's own share of a frame would keep any more waiting for each other.
_MAX_WORKERS, _WAITING_WORKERS = 8, 2


def worker_count(on_gpu: bool) -> int:
    """Return how many threads keep the cores busy. Some of a GPU's are always waiting for it."""
    return min(cores() + _WAITING_WORKERS * on_gpu, _MAX_WORKERS)


class BackendError(BarnsightError):
    """A back end cannot run here."""


@dataclass(frozen=True)
class Backend:
    """A bundle's nets, loaded on some hardware at one precision."""

    name: str
    precision: Precision
    hardware: str
    nets: Mapping[str, Net]
    workers: int = 1
    """How many threads can use it to advantage."""
    problem: str | None = None
    """A sentence for `health`, if a GPU is present but unused."""
    awaits_driver: bool = False
    """Whether the GPU is unused only because its driver does not answer, which may pass."""

    def disagreement(self, bundle: Bundle, slack: float | None = None) -> str | None:
        """Run the bundle's self-check. Return how the outputs stray, or None if they pass."""
        expected = bundle.arrays(bundle.manifest.self_check)
        if paper := bundle.manifest.paper:
            pixels = paper.conventions.angle_pixels
            if np.shape(expected.get(f"{ANGLE_NET}.{INPUT}", ())) != (1, pixels, pixels, 3):
                return f"its angle net was not checked on {pixels} pixels"
        # A GPU's FP32 convolutions may round to TF32, which is no finer than FP16.
        exact = (self.name, self.precision) == ("cpu", "fp32")
        slack = slack or (0.1 if exact else INT8_SLACK if self.precision == "int8" else 1.0)
        for name, net in self.nets.items():
            for output, found in net(expected[f"{name}.{INPUT}"]).items():
                error = np.abs(found - expected[f"{name}.{output}"]).max()
                if not error <= slack * TOLERANCES[output]:  # NaN fails too
                    return f"the {self.precision} {name} net's {output} are off by {error:.3g}"
        return None
