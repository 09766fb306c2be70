"""The passes of the pose net, which is scripted and sees no further than its crop."""

import numpy as np
import pytest

from barnsight.vision.boxes import box_at, long_edge
from tests.support.painted import EDGE, scene, with_scripted_nets


def refined_edge(analyzer, face_score):
    pipeline = with_scripted_nets(analyzer, min_head_score=0.5, min_face_score=0.5).pipeline
    too_tight = box_at(np.array([[200.0, 100]]), 0.4 * EDGE)
    (head,) = pipeline.refine_proposals(scene((200, 1, face_score)), too_tight)
    return long_edge(head.box)


def test_a_face_grows_out_of_a_box_that_is_far_too_tight(analyzer):
    assert refined_edge(analyzer, face_score=1) == pytest.approx(EDGE, abs=2)


def test_a_head_without_a_face_costs_no_third_pass(analyzer):
    assert refined_edge(analyzer, face_score=0) < 0.9 * EDGE
