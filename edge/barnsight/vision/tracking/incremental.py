"""Finds the heads in one camera's frames with as little work as will do."""

from collections.abc import Sequence

import numpy as np

from barnsight.arrays import Array
from barnsight.vision.boxes import NO_BOXES, apart_from, iou, non_max_suppression
from barnsight.vision.detection import Detection, boxes_of
from barnsight.vision.nets.detector import propose
from barnsight.vision.nets.pose import predict_with_flip
from barnsight.vision.picture import Picture
from barnsight.vision.pipeline import CENTRED_IOU, Pipeline, within_limit
from barnsight.vision.tracking.flow import FlowTemplate
from barnsight.vision.tracking.near_misses import NearMissRetries, with_lower_odds
from barnsight.vision.tracking.search_scheduler import SearchScheduler

_REDETECT_SECONDS = 1.0
# Faint proposals are many and seldom heads, so they wait for a thorough search.
_QUICK_SCORE = 0.2
# Noise alone must not lose a motionless head, so its odds may fall this many times.
_MOTIONLESS_ODDS = 4


class IncrementalDetector:
    """Finds the heads in frames of one size, which it is given in order.

    Optical flow tracks a head whose appearance is unchanged. The pose net re-detects it when it
    changes, and once a second. The detector searches where the `SearchScheduler` says.
    """

    def __init__(self, pipeline: Pipeline, shape: tuple[int, ...]) -> None:
        self._pipeline = pipeline
        self._scheduler = SearchScheduler(shape)
        self._near_misses = NearMissRetries(pipeline.min_head_score)
        self._templates: list[FlowTemplate] = []

    def heads(self, picture: Picture, seconds: float) -> list[Detection]:
        """Return the heads in the frame taken at that time, the surest first."""
        tracked = [template.tracked(picture.grey) for template in self._templates]
        kept, rejected, rough = self._redetect(picture, seconds, tracked)
        taken = _boxes(kept)
        boxes = self._proposals(picture, seconds, taken)
        rough += [h for h in self._near_misses.due(seconds) if apart_from(h.box[None], boxes).all()]
        if not (tracked or rough or len(boxes)):
            return []
        heads = list(kept)
        for head in self._pipeline.refine_proposals(picture, boxes, rough, taken):
            if head.score >= self._pipeline.min_head_score:
                heads.append(self._template(picture, head, seconds))
            else:
                rejected.append(head)
        scores = np.array([template.head.score for template in heads])
        surest_first = non_max_suppression(_boxes(heads), scores, drop_nested=True)
        self._templates = within_limit([heads[index] for index in surest_first])
        self._near_misses.update(rejected, _boxes(self._templates), seconds)
        if len(kept) != len(tracked) or len(kept) != len(self._templates):  # a head went or came
            self._scheduler.start_quick_searches(seconds)
        return [template.head for template in self._templates]

    def _redetect(
        self, picture: Picture, seconds: float, templates: list[FlowTemplate]
    ) -> tuple[list[FlowTemplate], list[Detection], list[Detection]]:
        """Run the pose net on the heads that are due. Return the kept, rejected and off-centre."""
        kept: list[FlowTemplate] = []
        due: list[FlowTemplate] = []
        for template in templates:
            fresh = template.unchanged and seconds < template.measured_at + _REDETECT_SECONDS
            (kept if fresh else due).append(template)
        rejected: list[Detection] = []
        off_centre: list[Detection] = []
        heads = predict_with_flip(self._pipeline.pose, picture, [each.head.box for each in due])
        for template, head in zip(due, heads, strict=True):
            min_score = self._pipeline.min_head_score
            if template.unchanged:
                min_score = with_lower_odds(min_score, _MOTIONLESS_ODDS)
            centred = iou(template.head.box, head.box) > CENTRED_IOU
            if centred and head.score >= min_score:
                kept.append(self._template(picture, head, seconds))
            else:
                self._scheduler.invalidate(template.head.box)
                (rejected if centred else off_centre).append(head)
        return kept, rejected, off_centre

    def _proposals(self, picture: Picture, seconds: float, taken: Array) -> Array:
        """Run the detector if a search is due. Return its boxes, but for those already `taken`."""
        if not (search := self._scheduler.next_search(picture, seconds, taken)):
            return NO_BOXES
        score = max(self._pipeline.min_proposal_score, 0 if search.thorough else _QUICK_SCORE)
        boxes, _ = propose(self._pipeline.detector, picture[:, :], score, search.regions)
        return boxes[apart_from(boxes, taken)]

    def _template(self, picture: Picture, head: Detection, seconds: float) -> FlowTemplate:
        return FlowTemplate.of(picture.grey, self._pipeline.measured(picture, head), seconds)


def _boxes(templates: Sequence[FlowTemplate]) -> Array:
    return boxes_of([template.head for template in templates])
