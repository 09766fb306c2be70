"""Trained decoders, and their file: all that export needs of a run of the large preset."""

from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import torch

from barnsight.arrays import Array
from barnsight.errors import BarnsightError, first_line
from barnsight.system.files import replacing
from barnsight_training.large.nets import WINDOW_PIXELS, new_decoder
from barnsight_training.nets.architectures import AnyNet

DECODERS = "decoders.npz"


@dataclass(frozen=True)
class Decoders:
    nets: dict[str, AnyNet]
    min_scores: dict[str, float]
    """Of each net, and of a `face`."""
    labelled: Array
    """For each landmark, whether it was trained on labels."""
    by_people: Array
    held_out_folds: tuple[int, ...]

    def save(self, path: Path) -> None:
        """Write plain arrays. Kernels and matrices, nearly all of the size, go in FP16."""
        arrays = {"labelled": self.labelled, "held_out_folds": np.array(self.held_out_folds, int)}
        arrays["by_people"] = self.by_people
        arrays |= {f"{name}.min_score": np.array(x) for name, x in self.min_scores.items()}
        for name, net in self.nets.items():
            for key, tensor in net.state_dict().items():
                halved = key.endswith("weight") and tensor.ndim > 1
                arrays[f"{name}.{key}"] = (tensor.half() if halved else tensor).cpu().numpy()
        with replacing(path) as file:
            np.savez_compressed(file, allow_pickle=False, **arrays)

    @classmethod
    def load(cls, path: Path) -> "Decoders":
        """Read what `save` wrote. Raise if it is damaged, or of other architectures."""
        nets = {name: new_decoder(name).eval() for name in WINDOW_PIXELS}
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
                for name, net in nets.items():
                    state = {key: torch.tensor(arrays[f"{name}.{key}"]) for key in net.state_dict()}
                    net.load_state_dict(state)
                min_scores = {name: float(arrays[f"{name}.min_score"]) for name in (*nets, "face")}
                folds = tuple(arrays["held_out_folds"].tolist())
                return cls(nets, min_scores, arrays["labelled"], arrays["by_people"], folds)
        except (BadZipFile, EOFError, KeyError, OSError, RuntimeError, ValueError) as error:
            raise BarnsightError(
                f"{path} holds no decoders that this version can use ({first_line(error)}). "
                "Train them again with `edge-train fit`."
            ) from None
