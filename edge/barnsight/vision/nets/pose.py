"""Runs the pose net on crops: angles, coarse points, and whether it is a head or a face."""

from collections.abc import Sequence

import cv2
import numpy as np

from barnsight.arrays import Array, Box, Image
from barnsight.bundle.landmarks import MIRROR_ORDER
from barnsight.bundle.nets import CROP_PIXELS, MAX_BATCH, Net
from barnsight.vision.angles import Pose
from barnsight.vision.boxes import centre, extent
from barnsight.vision.crops import Window
from barnsight.vision.detection import Detection
from barnsight.vision.picture import Pixels

CROP_FACE_PIXELS = 88

_MIRRORED_POSE = np.array(Pose(1, 1, 1).mirrored())


def predict(
    net: Net, image: Pixels, boxes: Array | Sequence[Box], flip: bool | Sequence[bool] = False
) -> list[Detection]:
    """Return one head for each box.

    Where `flip` says so, a crop is averaged with its mirror image, whose errors partly cancel.
    """
    if not len(boxes := np.reshape(boxes, (-1, 4))):
        return []
    middles, scales = centre(boxes), CROP_FACE_PIXELS / extent(boxes).max(axis=1, initial=1)
    views = zip(middles, scales.tolist(), strict=True)
    crops = [Window(middle, scale, CROP_PIXELS).cut(image) for middle, scale in views]
    flipped = [i for i in range(len(crops)) if flip is True or (flip and flip[i])]
    outputs = _run(net, crops + [cv2.flip(crops[index], 1) for index in flipped])
    outputs["points"] = outputs["points"] - (CROP_PIXELS - 1) / 2
    if flipped:
        outputs = _averaged(outputs, flipped)
    points = outputs["points"] / scales[:, None, None] + middles[:, None]
    face_scores, poses = outputs["score"].tolist(), outputs["angles"].tolist()
    scores = outputs.get("head", outputs["score"]).tolist()  # before format 4, all heads are faces
    return [
        Detection(scores[i], Pose(*poses[i]), points[i], outputs["confidences"][i], face_scores[i])
        for i in range(len(crops))
    ]


def _run(net: Net, crops: list[Image]) -> dict[str, Array]:
    """Run the net in batches, and join their outputs."""
    batches = [net(np.array(crops[at : at + MAX_BATCH])) for at in range(0, len(crops), MAX_BATCH)]
    if len(batches) == 1:
        return dict(batches[0])
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def _averaged(outputs: dict[str, Array], flipped: list[int]) -> dict[str, Array]:
    """Return the crops' outputs, each averaged with that of its mirror image. Those come last."""
    averaged = {name: values[: -len(flipped)].copy() for name, values in outputs.items()}
    mirrored = _unmirrored({name: values[-len(flipped) :] for name, values in outputs.items()})
    for name, values in averaged.items():
        values[flipped] = (values[flipped] + mirrored[name]) / 2
    return averaged


def _unmirrored(outputs: dict[str, Array]) -> dict[str, Array]:
    """Return what mirror images' outputs say of the crops. Points count from the middle."""
    return outputs | {
        "points": outputs["points"][:, MIRROR_ORDER] * [-1, 1],
        "confidences": outputs["confidences"][:, MIRROR_ORDER],
        "angles": outputs["angles"] * _MIRRORED_POSE,
    }
