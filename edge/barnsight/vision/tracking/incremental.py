"""Finds the heads in one camera's frames with as little work as will do."""

import itertools
import math

import numpy as np

from barnsight.arrays import Array
from barnsight.vision.boxes import NO_BOXES, apart_from, non_max_suppression
from barnsight.vision.detection import Detection, boxes_of
from barnsight.vision.nets.detector import propose
from barnsight.vision.picture import Picture
from barnsight.vision.pipeline import Pipeline, within_limit
from barnsight.vision.tracking.carrying import HeadCarrier
from barnsight.vision.tracking.flow import FlowTemplate
from barnsight.vision.tracking.known_head import KnownHead, are_as_expected, known_boxes
from barnsight.vision.tracking.measuring import measure, min_score
from barnsight.vision.tracking.near_misses import NearMissRetries
from barnsight.vision.tracking.search_scheduler import SearchScheduler
from barnsight.vision.tracking.tracker import OUTAGE_SECONDS

# A frame is busy if more heads than this have changed, and so are those that follow this soon.
# The time since the last frame must not count, or a device that falls behind would get more work.
_CALM_HEADS, _BUSY_SECONDS = 3, 0.7
# Faint proposals are many and seldom heads, so a busy frame tries only the best few.
_STRONG_PROPOSAL_SCORE, _BUSY_FAINT_PROPOSALS = 0.3, 2


class IncrementalDetector:
    """Finds the heads in frames of one size, which it is given in order.

    Optical flow carries the known heads, the pose net measures those that are due, and the
    detector searches where the `SearchScheduler` says.
    """

    def __init__(self, pipeline: Pipeline, shape: tuple[int, ...]) -> None:
        self._pipeline = pipeline
        self._carrier = HeadCarrier()
        self._scheduler = SearchScheduler(shape)
        self._near_misses = NearMissRetries(pipeline.min_head_score)
        self._lineages = itertools.count()
        self._known: list[KnownHead] = []
        self._seconds = self._busy_until = -math.inf

    def heads(self, picture: Picture, seconds: float) -> dict[int, Detection]:
        """Return the heads in the frame taken at that time by lineage, the surest first."""
        known = self._carrier.carried(self._known, picture.grey, seconds)
        is_time_lapse = seconds - self._seconds > OUTAGE_SECONDS
        if not is_time_lapse and sum(not each.template for each in known) > _CALM_HEADS:
            self._busy_until = seconds + _BUSY_SECONDS
        busy = seconds < self._busy_until
        proposals = self._proposals(picture, seconds, known_boxes(known), busy)
        if len(proposals) or any(each.is_due for each in known):
            known = self._updated(picture, seconds, known, proposals, busy)
        self._seconds = seconds
        self._known = sorted(known, key=lambda each: -each.head.score)
        return {each.lineage: each.head for each in self._known}

    def _proposals(self, picture: Picture, seconds: float, taken: Array, busy: bool) -> Array:
        """Return where new heads may be, outside the `taken` boxes."""
        boxes, pipeline = NO_BOXES, self._pipeline
        if (regions := self._scheduler.next_search(picture, seconds, taken, busy)) is not None:
            image, lowest = picture[:, :], pipeline.min_proposal_score
            boxes, scores = propose(pipeline.detector, image, lowest, regions, sparing=busy)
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
        found = measure(self._pipeline, picture, due, proposals, known_boxes(kept), busy)
        places = boxes_of([head or each.head for head, each in zip(found, due, strict=False)])
        as_expected = are_as_expected(places, known_boxes(due + kept))
        lost, rejected = [], []
        for head, before, is_same in itertools.zip_longest(found, due, as_expected):
            if not head or head.score < min_score(self._pipeline, is_known=bool(before)):
                lost += [before] if before else []
                rejected += [head] if head else []
                continue
            head = self._pipeline.measured(picture, head)
            restless = busy and (not before or before.is_restless)
            template = None if restless else FlowTemplate.of(picture.grey, head)
            lineage = before.lineage if is_same else next(self._lineages)
            kept.append(KnownHead(head, lineage, seconds, template))
        boxes, scores = known_boxes(kept), np.array([each.head.score for each in kept])
        surest_first = within_limit(non_max_suppression(boxes, scores, drop_nested=True))
        self._scheduler.invalidate(known_boxes(lost))
        self._near_misses.update([] if busy else rejected, boxes[surest_first], seconds)
        return [kept[index] for index in surest_first]
