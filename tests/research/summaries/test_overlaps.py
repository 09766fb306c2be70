"""Runs of one camera that claim the same time."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from barnsight_research.summaries.summarize import write_summaries
from tests.support.faces import head_at
from tests.support.messages import frame_fields
from tests.support.recordings import NOON, envelope, hours, record, rows, whole_run

SUMS = ("seconds_observed", "visits", "visit_seconds")
UNNAMED = {"device": "footage", "camera": "camera"}


def totals(folder):
    cells = hours(folder, *SUMS)
    return [
        round(sum(float(cell or 0) for cell in column), 1) for column in zip(*cells, strict=True)
    ]


def filmed(name, start, end, visits, **changes):
    """The run of a camera that saw those visits from start to end. Flickers are left out."""
    cut = [(max(start, since), min(end, since + length)) for since, length in visits]
    seen = [(since, until - since) for since, until in cut if until > since]
    return whole_run(name, start, end - start, seen, **changes)


def each_minute(start, count):
    return [(start + 60 * minute + 5, 10) for minute in range(count)]


@given(
    cuts=st.lists(st.tuples(st.integers(0, 90), st.integers(101, 250)), min_size=2, max_size=4),
    visits=st.lists(st.tuples(st.integers(0, 250), st.integers(2, 130)), max_size=5),
    first_is_live=st.booleans(),
    place=st.sampled_from([{}, UNNAMED]),
)
def test_overlapping_clips_give_what_one_long_clip_gives(
    tmp_path_factory, cuts, visits, first_is_live, place
):
    parts, whole = tmp_path_factory.mktemp("parts"), tmp_path_factory.mktemp("whole")
    for number, (start, end) in enumerate(cuts):
        lag = 0.3 if first_is_live and not number else 0
        record(parts, filmed(f"f000000{number}", start, end, visits, lag=lag, **place))
    start, end = min(start for start, _ in cuts), max(end for _, end in cuts)
    record(whole, filmed("f0000000", start, end, visits))
    assert totals(parts) == totals(whole)


@pytest.mark.parametrize("overlap", [0, 0.4, 2, 29, 31, 61])
def test_an_overlap_of_any_length_counts_once(tmp_path, overlap):
    record(tmp_path, whole_run("f0000002", 100 - overlap, 100) + whole_run("f0000001", 0, 100))
    assert totals(tmp_path) == [200 - overlap, 0, 0]


def test_a_clip_with_one_wrong_time_is_still_a_clip(tmp_path):
    again = whole_run("f0000002", 0, 240)
    again[1]["time"] = "2026-12-31T12:01:47Z"
    record(tmp_path, whole_run("a0000001", 0, 240, lag=0.3) + again)
    assert totals(tmp_path) == [240, 0, 0]


def test_clips_that_follow_each_other_lose_nothing_to_rounding(tmp_path, caplog):
    for number in range(20):
        start = 5.96 * number
        record(tmp_path, whole_run(f"f{number:07}", start, 5.96, [(start, 5)]))
    assert totals(tmp_path) == [120, 20, 100] and not caplog.text


def test_a_visit_too_late_for_one_clip_to_count_is_counted_by_the_next(tmp_path):
    record(tmp_path, whole_run("f0000001", 0, 60) + whole_run("f0000002", 58, 60, [(59.5, 10)]))
    assert totals(tmp_path) == [118, 1, 9.5]


def test_footage_fills_what_the_daemon_could_not_see(tmp_path, caplog):
    live = whole_run("a0000001", 0, 240, [(30, 40), (190, 20)], lag=0.3)
    live[1] |= {"seconds_analysed": 10, "seconds_tracked": 10}  # the camera was lost at 70 s
    live[2] |= {"seconds_analysed": 9, "seconds_tracked": 0}  # and then came an overload
    record(tmp_path, live + whole_run("f0000001", 20, 200, [(31, 60), (130, 10), (191, 20)]))
    assert totals(tmp_path) == [240, 3, 91] and "count once" in caplog.text


@pytest.mark.parametrize("names", [("a0000001", "b0000002"), ("f0000001", "f0000002")])
def test_a_clock_that_fell_back_between_runs_costs_no_visit(tmp_path, caplog, names):
    record(tmp_path, whole_run(names[0], 0, 4200, each_minute(0, 70), lag=0.013))
    record(tmp_path, whole_run(names[1], 600, 3000, each_minute(600, 50), lag=0.013))
    assert totals(tmp_path) == [7200, 120, 1200]
    assert "showed 3000 s twice" in caplog.text and "count once" not in caplog.text


def test_a_clock_that_fell_back_within_a_run_costs_no_visit(tmp_path, caplog):
    after = whole_run("f0000001", 600, 3000, each_minute(600, 50), lag=4200.013)
    for message in after:
        message["seq"] += 70
        if "track" in message:
            message["track"] += 70
    record(tmp_path, whole_run("f0000001", 0, 4200, each_minute(0, 70), lag=0.013) + after)
    assert totals(tmp_path) == [7200, 120, 1200] and "fell back" in caplog.text

    # Visits that only seem to be at one time are no crowd.
    (tmp_path / "who.csv").write_text("animal,camera,start,end\nDolly,pen,2026-12-31 00:00Z,")
    write_summaries(tmp_path, tmp_path / "out", tmp_path / "who.csv", None)
    assert sum(int(row["visits"]) for row in rows(tmp_path / "out", "hourly-by")) == 120


@pytest.mark.parametrize(
    ("start", "visits", "face", "place"),
    [
        (0, [(30, 20)], None, UNNAMED),
        (0, [(30, 20)], None, {}),
        (0, [(5, 20)], {"pose": (0, 15, 0)}, UNNAMED),
        (0, [(5, 20), (5, 20)], {"ears": (40, 10)}, UNNAMED),
        (0, [], None, UNNAMED),
        (2, [(30, 20)], None, UNNAMED),
    ],
)
def test_two_pens_under_one_camera_both_count(tmp_path, caplog, start, visits, face, place):
    record(tmp_path, whole_run("f0000001", 0, 60, [(5, 20)], **place))
    record(tmp_path, whole_run("f0000002", start, 60, visits, face, **place))
    camera = place.get("camera", "pen")
    assert hours(tmp_path, "camera", "seconds_observed", "visits") == [
        (camera, "60.0", "1"),
        (f"{camera} #2", "60.0", str(len(visits))),
    ]
    assert f'as "{camera} #2"' in caplog.text


@pytest.mark.parametrize(("x", "width", "visits"), [(51, 160, 1), (200, 320, 2)])
def test_like_visits_are_told_apart_by_where_the_faces_were(tmp_path, x, width, visits):
    for run, at, edge in (("f0000001", 100, 320), ("f0000002", x, width)):
        seen = frame_fields(np.zeros((edge, edge)), [head_at(1, at, edge * 0.3, edge / 4)])
        faces = [envelope(t, NOON + t, t, run=run, **UNNAMED) | seen for t in range(5, 26)]
        record(tmp_path, whole_run(run, 0, 60, [(5, 20)], **UNNAMED) + faces)
    assert totals(tmp_path) == [60 * visits, visits, 20 * visits]


@pytest.mark.parametrize(("begins", "place"), [(40, {}), (15, UNNAMED)])
def test_a_named_camera_or_the_same_clip_counts_once_from_any_start(tmp_path, begins, place):
    record(tmp_path, whole_run("f0000001", 0, 60, [(5, 5)], **place))
    record(tmp_path, whole_run("f0000002", 10, 60, [(begins, 5)], **place))
    assert totals(tmp_path) == [70, 1, 5]
