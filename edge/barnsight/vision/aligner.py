"""PI-ERT: the yaw picks the cascade that sharpens the pose net's points."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2

from barnsight.vision.arrays import Array, Image
from barnsight.vision.crops import Window
from barnsight.vision.ert import Cascade
from barnsight.vision.pose import Head
from barnsight.vision.scheme import MIRROR_ORDER

ERT_PIXELS = 240
ERT_FACE_PIXELS = 160


def grey(crop: Image) -> Array:
    """What the trees see. The blur keeps single noisy pixels from deciding a split."""
    return cv2.GaussianBlur(cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY), (3, 3), 0)


@dataclass(frozen=True)
class Aligner:
    """Partition `i` serves absolute yaws below `yaw_limits[i]`, and the last all beyond."""

    partitions: Sequence[Cascade]
    yaw_limits: Sequence[float]

    def __call__(self, image: Image, head: Head) -> Head:
        # Every partition knows faces turned to the image's right only.
        window = Window.on_face(head.box, ERT_FACE_PIXELS, ERT_PIXELS, mirrored=head.pose.yaw < 0)
        order = MIRROR_ORDER if window.mirrored else slice(None)
        cascade = self.partitions[bisect(self.yaw_limits, abs(head.pose.yaw))]
        points = cascade.refine(grey(window.cut(image)), window.from_image(head.points)[order])
        return replace(head, points=window.to_image(points)[order])
