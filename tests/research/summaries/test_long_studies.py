"""Rows wait in a temporary file, and not in memory."""

import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from barnsight import BarnsightError
from barnsight_research.summaries import row_store
from barnsight_research.summaries.intervals import Interval, Timeline
from tests.support.recordings import NOON, coverage, envelope, hours, record, visit, whole_run


def record_visits(folder, count):
    """That many visits within one hour."""
    (part,) = visit(1, NOON, 2, face={"zones": ("hay",)})
    parts = [part | envelope(n, NOON + 2, 2, track=n) for n in range(1, count + 1)]
    record(folder, [coverage(1, NOON + 60, 30, ["hay"]), *parts])


def test_memory_hardly_grows_with_the_visits(tmp_path):
    def peak_bytes(count):
        record_visits(folder := tmp_path / str(count), count)
        tracemalloc.start()
        try:
            assert hours(folder, "visits") == [(str(count),)] * 2
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    few, many = peak_bytes(200), peak_bytes(1200)
    assert many - few < 100 * 1000


def test_a_full_temporary_folder_is_named_as_the_cause(tmp_path, monkeypatch):
    record_visits(tmp_path, 500)
    monkeypatch.setattr(row_store, "_SETUP", f"{row_store._SETUP} PRAGMA max_page_count = 20;")
    with pytest.raises(BarnsightError, match=r"disk is full\. Set TMPDIR"):
        hours(tmp_path, "visits")


def test_a_visit_counts_once_in_each_zone_however_its_rows_are_ordered(tmp_path):
    messages = whole_run("abc", 0, 240, [(0, 200)], zones=["hay", "water"])
    for part, zone in zip(messages[4:], ("hay", "water", "hay", "water"), strict=True):
        part["zones"] = {zone: 10}
    record(tmp_path, messages[::-1])
    assert hours(tmp_path, "zone", "visits", "visit_seconds") == [
        ("", "1", "200.0"), ("hay", "1", "20.0"), ("water", "1", "20.0"),
    ]  # fmt: skip


@given(st.lists(st.tuples(st.integers(0, 20), st.integers(0, 8))), st.integers(1, 3))
def test_a_timeline_covers_just_the_moments_that_enough_intervals_do(spans, times):
    intervals = [Interval(start, start + length) for start, length in spans]
    timeline = Timeline.covering(intervals, times)
    for moment in range(30):
        depth = sum(start <= moment < end for start, end in intervals)
        assert timeline.covers(moment) == (depth >= times)
    edges = [edge for interval in timeline for edge in interval]
    assert edges == sorted(set(edges))
