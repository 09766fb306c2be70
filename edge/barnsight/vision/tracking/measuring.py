"""Runs the pose net on a frame's known heads and proposals, and again where one pass is too few."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from barnsight.arrays import Array, Box
from barnsight.vision.boxes import SAME_FACE_IOU, apart_from, iou, non_max_suppression, scaled
from barnsight.vision.detection import Detection, boxes_of
from barnsight.vision.nets.pose import predict
from barnsight.vision.picture import Picture
from barnsight.vision.pipeline import CENTRED_IOU, FIRST_PASS_SCORE, Pipeline
from barnsight.vision.tracking.known_head import KnownHead
from barnsight.vision.tracking.near_misses import with_lower_odds

# The box of a head without a face tends to shrink with each pass, unless its crop has more room.
_FACELESS_MARGIN = 1.1
# Noise or a poor view must not lose a known head, so its odds may fall this many times.
_KNOWN_ODDS = 4


def min_score(pipeline: Pipeline, is_known: bool) -> float:
    return with_lower_odds(pipeline.min_head_score, _KNOWN_ODDS if is_known else 1)


def measure(
    pipeline: Pipeline, picture: Picture, due: Sequence[KnownHead], proposals: Array, taken: Array,
    busy: bool,
) -> list[Detection | None]:  # fmt: skip
    """Return what each due head's crop holds, and then each proposal's, or None if nothing new.

    A calm frame's heads are measured as in a photo. A busy frame's get one pass each, unless their
    crop turns out to be far off centre. `taken` are the boxes of the heads that need no measuring.
    """
    # Many crops cost less from a frame that is converted to colour as a whole.
    image = picture[:, :] if busy else picture
    boxes = np.array([*(_box_to_crop(each.head, busy) for each in due), *proposals])
    flip = [bool(each.template or not busy) for each in due] + [False] * len(proposals)
    heads = predict(pipeline.pose, image, boxes, flip)
    found, scores = boxes_of(heads), np.array([head.score for head in heads])
    is_known = np.arange(len(heads)) < len(due)
    min_scores = np.where(is_known, min_score(pipeline, True), min_score(pipeline, False))
    if busy:
        settled = iou(boxes, found) > SAME_FACE_IOU
        promising = scores >= min_scores
    else:
        settled = is_known & (iou(boxes, found) > CENTRED_IOU)
        promising = scores >= FIRST_PASS_SCORE
    results = [head if settled[index] else None for index, head in enumerate(heads)]
    if len(again := np.flatnonzero(promising & ~settled)):
        taken = np.vstack([taken, found[settled & (scores >= min_scores)]])
        again = again[apart_from(found[again], taken)]
        again = again[non_max_suppression(found[again], scores[again], drop_nested=True)]
        second_pass = partial(predict, pipeline.pose) if busy else pipeline.measure_closely
        for index, head in zip(again, second_pass(image, found[again]), strict=True):
            results[index] = head
    return results


def _box_to_crop(head: Detection, busy: bool) -> Box:
    return scaled(head.box, _FACELESS_MARGIN) if busy and not head.has_face else head.box
