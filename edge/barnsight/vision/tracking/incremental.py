"""Finds the heads in one camera's frames with as little work as will do."""

import math
from collections.abc import Sequence

import numpy as np

from barnsight.arrays import Array
from barnsight.vision.boxes import NO_BOXES, apart_from, iou, non_max_suppression
from barnsight.vision.detection import Detection, boxes_of
from barnsight.vision.nets.detector import propose
from barnsight.vision.nets.pose import predict
from barnsight.vision.picture import Picture, Pixels
from barnsight.vision.pipeline import CENTRED_IOU, FIRST_PASS_SCORE, Pipeline, within_limit
from barnsight.vision.tracking.carrying import HeadCarrier, KnownHead
from barnsight.vision.tracking.flow import FlowTemplate
from barnsight.vision.tracking.near_misses import NearMissRetries, with_lower_odds
from barnsight.vision.tracking.search_scheduler import SearchScheduler
from barnsight.vision.tracking.tracker import OUTAGE_SECONDS

# A frame is busy if more heads than this have changed, and so are those that follow this soon.
# The time since the last frame must not count, or a device that falls behind would get more work.
_CALM_HEADS, _BUSY_SECONDS = 3, 0.7
# In a busy frame: the overlap at which a crop counts as centred, and how many times a head's
# odds may be too low for it to get a second pass if not.
_BUSY_CENTRED_IOU, _BUSY_RETRY_ODDS = 0.65, 3
# Faint proposals are many and seldom heads, so a busy frame tries only the best few.
_STRONG_PROPOSAL_SCORE, _BUSY_FAINT_PROPOSALS = 0.3, 2
# Noise or a poor view must not lose a known head, so its odds may fall this many times.
_KNOWN_ODDS = 4


class IncrementalDetector:
    """Finds the heads in frames of one size, which it is given in order.

    Optical flow carries the known heads, the pose net measures those that are due, and the
    detector searches where the `SearchScheduler` says. A calm frame's heads are measured as in a
    photo. A busy frame's get one pass each, unless their crop turns out to be off centre.
    """

    def __init__(self, pipeline: Pipeline, shape: tuple[int, ...]) -> None:
        self._pipeline = pipeline
        self._carrier = HeadCarrier()
        self._scheduler = SearchScheduler(shape)
        self._near_misses = NearMissRetries(pipeline.min_head_score)
        self._known: list[KnownHead] = []
        self._seconds = self._busy_until = -math.inf

    def heads(self, picture: Picture, seconds: float) -> list[Detection]:
        """Return the heads in the frame taken at that time, the surest first."""
        known = self._carrier.carried(self._known, picture.grey, seconds)
        is_time_lapse = seconds - self._seconds > OUTAGE_SECONDS
        if not is_time_lapse and sum(not each.template for each in known) > _CALM_HEADS:
            self._busy_until = seconds + _BUSY_SECONDS
        busy = seconds < self._busy_until
        proposals = self._proposals(picture, seconds, _boxes(known), busy)
        if len(proposals) or any(each.is_due for each in known):
            known = self._updated(picture, seconds, known, proposals, busy)
        self._seconds = seconds
        self._known = sorted(known, key=lambda each: -each.head.score)
        return [each.head for each in self._known]

    def _proposals(self, picture: Picture, seconds: float, taken: Array, busy: bool) -> Array:
        """Return where new heads may be, outside the `taken` boxes."""
        boxes, pipeline = NO_BOXES, self._pipeline
        if (regions := self._scheduler.next_search(picture, seconds, taken, busy)) is not None:
            min_score = pipeline.min_proposal_score
            boxes, scores = propose(pipeline.detector, picture[:, :], min_score, regions)
            is_new = apart_from(boxes, taken, drop_nested=True)
            boxes, scores = boxes[is_new], scores[is_new]
            if busy:
                count = np.count_nonzero(scores >= _STRONG_PROPOSAL_SCORE) + _BUSY_FAINT_PROPOSALS
                boxes, put_off = np.split(boxes, [count])
                self._scheduler.invalidate(put_off)
        if len(retries := boxes_of(self._near_misses.due(seconds))):
            boxes = np.vstack([boxes, retries[apart_from(retries, np.vstack([boxes, taken]))]])
        return boxes

    def _updated(
        self, picture: Picture, seconds: float, known: list[KnownHead], proposals: Array, busy: bool
    ) -> list[KnownHead]:
        """Return the heads that are known once those due, and the proposals, are measured."""
        due, kept = [k for k in known if k.is_due], [k for k in known if not k.is_due]
        lost, rejected = [], []
        # Many crops cost less from a frame that is converted to colour as a whole.
        image = picture[:, :] if busy else picture
        for head, before in self._measure(image, due, proposals, _boxes(kept), busy):
            if head and head.score >= self._min_score(before):
                head = self._pipeline.measured(picture, head)
                restless = busy and (not before or before.is_restless)
                template = None if restless else FlowTemplate.of(picture.grey, head)
                kept.append(KnownHead(head, seconds, template))
                continue
            lost += [before] if before else []
            rejected += [head] if head else []
        scores = np.array([each.head.score for each in kept])
        surest_first = non_max_suppression(_boxes(kept), scores, drop_nested=True)
        kept = within_limit([kept[index] for index in surest_first])
        self._scheduler.invalidate(_boxes(lost))
        self._near_misses.update([] if busy else rejected, _boxes(kept), seconds)
        return kept

    def _measure(
        self, image: Pixels, due: list[KnownHead], proposals: Array, taken: Array, busy: bool
    ) -> list[tuple[Detection | None, KnownHead | None]]:
        """Run the pose net. Return what each crop holds, if anything new, and what it held."""
        befores = [*due, *[None] * len(proposals)]
        boxes, is_known = np.vstack([_boxes(due), proposals]), np.arange(len(befores)) < len(due)
        flip = [bool(before and (before.template or not busy)) for before in befores]
        heads = predict(self._pipeline.pose, image, boxes, flip)
        found, scores = boxes_of(heads), np.array([head.score for head in heads])
        min_scores = np.array([self._min_score(before) for before in befores])
        if busy:
            settled = iou(boxes, found) > _BUSY_CENTRED_IOU
            promising = scores >= with_lower_odds(min_scores, _BUSY_RETRY_ODDS)
        else:
            settled = is_known & (iou(boxes, found) > CENTRED_IOU)
            promising = scores >= FIRST_PASS_SCORE
        results = {index: heads[index] for index in np.flatnonzero(settled).tolist()}
        if len(again := np.flatnonzero(promising & ~settled)):
            taken = np.vstack([taken, found[settled & (scores >= min_scores)]])
            again = again[apart_from(found[again], taken)]
            again = again[non_max_suppression(found[again], scores[again], drop_nested=True)]
            results |= zip(again.tolist(), self._again(image, found[again], busy), strict=True)
        return [(results.get(index), before) for index, before in enumerate(befores)]

    def _again(self, image: Pixels, boxes: Array, busy: bool) -> list[Detection]:
        if busy:
            return predict(self._pipeline.pose, image, boxes)
        return self._pipeline.measure_closely(image, boxes)

    def _min_score(self, before: KnownHead | None) -> float:
        return with_lower_odds(self._pipeline.min_head_score, _KNOWN_ODDS if before else 1)


def _boxes(known: Sequence[KnownHead]) -> Array:
    return boxes_of([each.head for each in known])
