"""Runs the species net, which tells a sheep's head from another animal's and from clutter."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from barnsight.arrays import Box
from barnsight.bundle.nets import QUICK_SPECIES_NET, SPECIES_NET, SPECIES_PIXELS, Net
from barnsight.vision.crops import Window
from barnsight.vision.picture import Pixels

SPECIES_FACE_PIXELS = 72


@dataclass(frozen=True)
class SpeciesCheck:
    """The species net, and the score that a head needs to count as a sheep's or a goat's."""

    net: Net
    min_score: float
    quick: "SpeciesCheck | None" = None
    """A weaker check at a tenth of the cost. Its score is for its odds times the pose net's."""

    def with_nets(self, nets: Mapping[str, Net]) -> "SpeciesCheck":
        """Return the check with these nets in place of those of the same names."""
        quick = self.quick and replace(self.quick, net=nets.get(QUICK_SPECIES_NET, self.quick.net))
        return replace(self, net=nets.get(SPECIES_NET, self.net), quick=quick)

    def margin(self, image: Pixels, box: Box) -> float:
        """Return by how much the head in the box passes, in log odds. It fails below zero."""
        crop = Window.on_face(box, SPECIES_FACE_PIXELS, SPECIES_PIXELS).cut(image)
        return float(self.net(crop[None])["sheep"][0]) - log_odds(self.min_score)


def log_odds(score: float) -> float:
    """Return the logarithm of a score's odds. A score of 1 counts as a little less."""
    return math.log(score / max(1 - score, 1e-4))
