"""What every back end gives, and the check that it computes what the trained nets did."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from barnsight.bundle import Bundle, Precision
from barnsight.errors import BarnsightError
from barnsight.vision.detector import Net

INPUT = "images"

# How far FP16 may stray, in each output's own units. FP32 gets a tenth of this.
_TOLERANCES = {
    "heat": 0.03, "boxes": 0.1, "points": 0.5, "confidences": 0.05, "angles": 1.0, "score": 0.03,
}  # fmt: skip


class BackendError(BarnsightError):
    """A back end cannot run here."""


@dataclass(frozen=True)
class Backend:
    name: str
    precision: Precision
    hardware: str
    nets: Mapping[str, Net]

    def disagreement(self, bundle: Bundle) -> str | None:
        """How its outputs stray from those that the bundle expects, if they do."""
        expected = bundle.arrays(bundle.manifest.self_check)
        # A GPU's FP32 convolutions may round to TF32, which is no finer than FP16.
        slack = 0.1 if (self.name, self.precision) == ("cpu", "fp32") else 1.0
        for name, net in self.nets.items():
            for output, found in net(expected[f"{name}.{INPUT}"]).items():
                error = np.abs(found - expected[f"{name}.{output}"]).max()
                if not error <= slack * _TOLERANCES[output]:  # NaN fails too
                    return f"the {self.precision} {name} net's {output} are off by {error:.3g}"
        return None
