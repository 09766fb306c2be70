"""Heads without a face, from the picture to the messages, through scripted nets."""

import json
from dataclasses import replace

import pytest

from barnsight import Analyzer
from barnsight.bundle.manifest import MANIFEST
from barnsight.messages.device import Model
from barnsight.observing.observer import Observer
from barnsight.observing.zones import Zones
from barnsight.settings.camera import ViewSettings
from barnsight.system.clock import Moment
from barnsight.vision.picture import PlainPicture
from tests.support.footage import edit_manifest
from tests.support.messages import message_of
from tests.support.painted import scene, with_scripted_nets
from tests.support.schema import validator

FPS = 5
FACE, AWAY = (1, 1), (1, 0)
# A head's middle is in the upper band, and its nose in the lower.
UPPER, LOWER = [(0, 0), (1, 0.6)], [(0, 0.6), (1, 1)]


@pytest.fixture
def scripted(analyzer):
    return with_scripted_nets(analyzer, min_head_score=0.5, min_face_score=0.5)


def observe(analyzer, heads_at, seconds, zones=None, masks=None):
    """Play the scene as the daemon would. Return the messages by kind, checked by the schema."""
    follower, zones = analyzer.follower(), Zones(zones or {}, masks or {})
    observer, events = Observer(ViewSettings(fps=FPS), 0), []
    for now in (index / FPS for index in range(seconds * FPS + 1)):
        picture = PlainPicture(scene(*heads_at(now)))
        found = follower.update(picture, now, zones.is_masked)
        heads = zones.assign_and_filter(found, picture.shape)
        events += observer.update(picture, heads, Moment(now, now))
    sent = {"faces": [], "visits": [], "coverage": []}
    for message in map(message_of, events + observer.close(Moment(seconds, seconds))):
        sent[message.kind].append(payload := json.loads(message.encode()))
        validator(message.kind.title()).validate(payload)
    return sent


def test_a_sheep_that_looks_away_keeps_its_track_and_its_visit(scripted):
    def turning(now):
        return [(100, *(AWAY if 2 < now <= 6 else FACE))]

    sent = observe(scripted, turning, 7, zones={"upper": UPPER, "lower": LOWER})
    (visit,), (coverage,) = sent["visits"], sent["coverage"]
    assert (visit["seconds"], visit["head_seconds"], visit["face_seconds"]) == (7, 7, 3)
    assert visit["zones"] == {"upper": 4, "lower": 3} and visit["pitch"]["seconds"] == 3
    assert (coverage["seconds_with_head"], coverage["seconds_with_face"]) == (7, 3)
    assert [len(message["faces"]) for message in sent["faces"]] == [1] * 11 + [0] + [1] * 5
    assert {head["track"] for m in sent["faces"] for head in m["heads"]} == {visit["track"]}


def test_a_head_alone_makes_a_visit_and_no_faces_message(scripted):
    sent = observe(scripted, lambda _: [(100, *AWAY)], 2)
    assert sent["faces"] == [] and sent["coverage"][0]["seconds_with_face"] == 0
    assert [(v["head_seconds"], v["face_seconds"]) for v in sent["visits"]] == [(2, 0)]


def test_a_head_is_listed_beside_a_face(scripted):
    sent = observe(scripted, lambda _: [(100, 1, 0.8), (300, 0.6, 0)], 0, {"upper": UPPER})
    ((face,), (own, other)) = (sent["faces"][0][key] for key in ("faces", "heads"))
    assert own == {"track": face["track"], "score": 1, "box": face["box"], "zones": []}
    assert face["score"] == 0.8 and other["track"] != own["track"]
    assert (other["score"], other["zones"]) == (0.6, ["upper"])
    assert other["box"] == pytest.approx([260, 60, 80, 80], abs=2)


@pytest.mark.parametrize(("mask", "left_in_view"), [(UPPER, FACE), (LOWER, AWAY)])
def test_a_mask_hides_a_face_by_its_nose_and_a_head_by_its_middle(scripted, mask, left_in_view):
    image, zones = scene((100, *FACE), (300, *AWAY)), Zones({}, {"gate": mask})
    in_photo = zones.assign_and_filter(scripted.heads(image), image.shape)
    in_video = scripted.follower().update(PlainPicture(image), 0, zones.is_masked)
    for (head,) in (in_photo, in_video):
        assert bool(head.face) == (left_in_view == FACE)


def test_only_faces_are_aligned_and_every_head_is_checked_for_its_species(scripted):
    class LeftHalf:
        quick = None

        def margin(self, _, box):
            return 4 if box[0] < 200 else -4

    scripted.pipeline = replace(
        scripted.pipeline, align=lambda *_: pytest.fail("it aligned"), species=LeftHalf()
    )
    image = scene((100, *AWAY), (300, *AWAY))
    for (head,) in (scripted.heads(image), scripted.follower().heads(image, 0)):
        assert head.place == pytest.approx((100, 100), abs=2)


def test_a_motionless_head_whose_score_dips_comes_back_under_a_low_threshold_too(scripted):
    def dipping(crops):
        return (found := pose(crops)) | {"head": found["head"] * (0.4 if seconds < 1 else 1)}

    pose, counts = scripted.pipeline.pose, []
    scripted.pipeline = replace(scripted.pipeline, pose=dipping)
    follower = scripted.follower()
    for seconds in (index / FPS for index in range(20)):
        counts.append(len(follower.heads(scene((100, *AWAY)), seconds)))
    assert (counts[0], counts[-1]) == (0, 1)


def test_the_manifest_sets_both_thresholds_and_says_which_points_had_labels(bundle_copy):
    nets = json.loads((bundle_copy / MANIFEST).read_text())["nets"]
    nets["pose"] |= {"min_score": 0.4, "min_face_score": 0.7}
    edit_manifest(bundle_copy, format=4, nets=nets, inferred=["crown"], model_labelled=["left_jaw"])
    analyzer = with_scripted_nets(Analyzer(bundle_copy, "cpu"))
    image = scene((60, 0.35, 0.9), (200, 0.45, 0.75), (340, 0.9, 0.65))
    for heads in (analyzer.heads(image), analyzer.follower().heads(image, 0)):
        assert [(round(h.score, 2), bool(h.face)) for h in heads] == [(0.9, False), (0.45, True)]
    for (face,) in (analyzer.analyze(image), analyzer.follower()(image, 0)):
        assert [name for name, at in face.landmarks.items() if at.confidence is None] == ["crown"]
    model = json.loads(Model.of(analyzer.bundle.manifest, analyzer.backend, True).encode())
    validator("Model").validate(model)
    assert (model["inferred"], model["model_labelled"]) == (["crown"], ["left_jaw"])
