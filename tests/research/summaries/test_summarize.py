import shutil
from pathlib import Path
from xml.etree import ElementTree
from zoneinfo import ZoneInfo

import pytest

from barnsight import BarnsightError
from barnsight_research.summaries.summarize import write_summaries
from tests.support.recordings import NOON, coverage, hours, record, rows, visit, whole_run

UTC = ZoneInfo("UTC")
TABLE = """animal,camera,zone,start,end
Dolly,pen,,2026-12-31 12:00,2026-12-31 12:30
007,pen,trough,2026-12-31 12:45,
"""


@pytest.fixture
def data(tmp_path):
    """Observed from 12:00 to 13:30 and from 15:00 to 15:10, and dead from 13:30 to 14:00."""
    minutes = [*range(1, 121), *range(181, 191)]
    messages = [
        coverage(seq, NOON + 60 * minute, 0 if 90 < minute <= 120 else 60, ["trough"])
        for seq, minute in enumerate(minutes, 1)
    ]
    messages += visit(1, NOON + 600, 30, face={"ears": (40, 20)})
    messages += visit(2, NOON + 3570, 100, 2, {"ears": (10, None), "zones": ("trough",)})
    record(tmp_path / "data", messages)
    return tmp_path / "data"


def summarised(data, table=None, tz=UTC, columns=()):
    animals = table and data.parent / "who.csv"
    if table:
        animals.write_bytes(table if isinstance(table, bytes) else table.encode())
    write_summaries(data, data.parent / "out", animals, tz)
    shown = ("animal" if table else "zone", "seconds_observed", "visits", "visit_seconds", *columns)
    found = rows(data.parent / "out", "hourly-by" if table else "hourly")
    return [(row["hour"][11:], *(row[column] for column in shown)) for row in found]


def test_hours_stand_beside_the_time_observed(data):
    assert summarised(data, columns=("left_ear_elevation", "right_ear_elevation_seconds")) == [
        ("12:00:00+00:00", "", "3600.0", "2", "60.0", "25.0", "30.0"),
        ("13:00:00+00:00", "", "1800.0", "0", "70.0", "10.0", "0.0"),
        ("14:00:00+00:00", "", "0", "", "", "", "0.0"),
        ("15:00:00+00:00", "", "600.0", "0", "0", "", "0.0"),
        ("12:00:00+00:00", "trough", "3600.0", "1", "30.0", "10.0", "0.0"),
        ("13:00:00+00:00", "trough", "1800.0", "0", "70.0", "10.0", "0.0"),
        ("14:00:00+00:00", "trough", "0", "", "", "", "0.0"),
        ("15:00:00+00:00", "trough", "600.0", "0", "0", "", "0.0"),
    ]


def test_hours_are_those_of_the_time_zone(data):
    assert summarised(data, tz=ZoneInfo("Australia/Adelaide"))[:2] == [
        ("22:00:00+10:30", "", "1800.0", "1", "30.0"),
        ("23:00:00+10:30", "", "3600.0", "1", "100.0"),
    ]


def test_the_hour_that_comes_twice_has_two_rows(tmp_path):
    change = 1_792_890_000  # 01:00 UTC on 2026-10-25
    record(tmp_path / "data", [coverage(1, change), coverage(2, change + 60)])
    starts = [row[0] for row in summarised(tmp_path / "data", tz=ZoneInfo("Europe/London"))]
    assert starts == ["01:00:00+01:00", "01:00:00+00:00"]


def test_a_copy_that_a_spreadsheet_saved_changes_nothing(data):
    before = summarised(data)
    for file in list(data.glob("*.csv")):
        shutil.copy(file, file.with_stem(f"{file.stem} (copy)"))
        file.write_bytes(file.read_bytes().replace(b",", b";").replace(b".0;", b",0;"))
    assert summarised(data) == before


def test_footage_of_a_time_that_was_recorded_live_counts_once(data):
    before = summarised(data)
    record(data, whole_run("f0123456", 590, 60, [(600, 30)], zones=["trough"]))
    assert summarised(data) == before


def test_names_stay_text_in_plots_and_cannot_leave_the_folder(tmp_path):
    record(tmp_path / "data", [coverage(1, NOON, device="..", camera="<b>&=1")])
    plot, table = write_summaries(tmp_path / "data", tmp_path / "out", None, UTC)
    assert plot.parent == table.parent == tmp_path / "out"
    assert ".. / <b>&=1" in ElementTree.parse(plot).getroot().itertext()


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        "\ufeffLambing 2027\r\n\r\n" + TABLE.replace(",", ";").replace("\n", "\r\n") + ";;;;\r\n",
        TABLE.replace(",", " \t ")
        .replace("animal", "Animal")
        .replace("2026-12-31 ", "2026/12/31T"),
        TABLE.replace("12:00", "13:00:00+01:00").replace("007", '"007"'),
    ],
)
def test_animals_get_the_time_in_which_they_were_there(data, table):
    assert summarised(data, table) == [
        ("12:00:00+00:00", "'007", "900.0", "1", "30.0"),
        ("13:00:00+00:00", "'007", "1800.0", "0", "70.0"),
        ("14:00:00+00:00", "'007", "0", "", ""),
        ("15:00:00+00:00", "'007", "600.0", "0", "0"),
        ("12:00:00+00:00", "Dolly", "1800.0", "1", "30.0"),
    ]


def test_time_that_animals_share_counts_for_neither(data, caplog):
    found = summarised(data, TABLE.replace("12:45", "12:05"))
    assert [row[1:4] for row in found if row[0].startswith("12")] == [
        ("'007", "1800.0", "1"),
        ("Dolly", "300.0", "0"),
    ]
    assert "counts for neither" in caplog.text


@pytest.mark.parametrize(
    ("table", "advice"),
    [
        (TABLE.replace("2026-12-31 12:45", "01/02/2027 12:45"), "line 3: start .* year first"),
        (TABLE.replace(" 12:30", " 2:30 PM"), "24-hour"),
        (TABLE.replace(" 12:30", ""), "line 2: end is a day"),
        (TABLE.replace("12:30", "11:30"), "not after its start"),
        (TABLE.replace("trough", "water"), "not in the recording, which has: shed/pen, shed/pen/t"),
        (TABLE.replace("Dolly", "Dolly, the ewe"), "more cells"),
        (TABLE + "Dolly,pen,trough,2026-12-31 12:10,", "lines 2 and 4: Dolly .* at once"),
        (TABLE.replace("zone", "Zone name"), "may be meant as"),
        (TABLE.replace("animal", "ewe"), "no header"),
        (
            TABLE.replace("2026", "2025").replace("12:45,", "12:45,2025-12-31 13:00"),
            "Check its dates",
        ),
        (TABLE.replace("Dolly", "Döllie").encode("cp1252"), "line 2: it is not UTF-8"),
        (TABLE.replace("Dolly", "Dol\0ly"), "line 2"),
        (TABLE.replace("Dolly", '"Dolly'), "line 2: it is not sound CSV"),
        pytest.param(TABLE.replace("007", "7" * 200_000), "line 3: it is not sound", id="huge"),
        (TABLE.replace("2026-12-31 12:45", "2999-12-31 12:45"), "line 3: start .* a year from"),
        (TABLE.replace("Dolly", "\u200b\u00a0"), "line 2: it names no animal"),
    ],
)
def test_an_unclear_table_is_refused_with_its_line(data, table, advice):
    with pytest.raises(BarnsightError, match=advice):
        summarised(data, table)


ALWAYS = "animal,camera,zone,start,end\nDolly,pen,{},2026-12-31 12:00,\n"


@pytest.mark.parametrize(
    ("visits", "expected"),
    [
        ([(10, 30), (30, 20)], ("110.0", "1", "30.0")),
        ([(10, 30), (40, 20)], ("120.0", "2", "50.0")),
        ([(0, 100), (20, 10), (25, 10)], ("105.0", "1", "85.0")),
        ([(0, 120)] * 4, ("0", "", "")),
    ],
)
def test_time_with_more_faces_than_are_listed_counts_for_none(tmp_path, visits, expected):
    record(tmp_path / "data", whole_run("abc", 0, 120, visits))
    assert summarised(tmp_path / "data", ALWAYS.format("")) == [
        ("12:00:00+00:00", "Dolly", *expected)
    ]


def test_a_face_outside_her_zone_takes_no_time_from_her(tmp_path, caplog):
    messages = whole_run("abc", 0, 60, [(10, 30)], {"zones": ("hay",)}, zones=["hay"])
    record(tmp_path / "data", messages + visit(2, NOON, 50, track=2, uptime=50))
    assert summarised(tmp_path / "data", ALWAYS.format("hay"))[0][2:] == ("60.0", "1", "30.0")
    assert not caplog.text
    assert summarised(tmp_path / "data", ALWAYS.format(""))[0][2:] == ("30.0", "1", "20.0")
    assert "For 30 s more heads were in view" in caplog.text


def test_a_minute_that_was_partly_analysed_is_hers_where_her_face_was_seen(tmp_path):
    record(tmp_path / "data", [coverage(1, NOON + 60, 20), *visit(1, NOON, 20)])
    table = TABLE.replace("12:30", "12:00:30").replace(
        "trough,2026-12-31 12:45", ",2026-12-31 12:00:30"
    )
    assert [row[1:] for row in summarised(tmp_path / "data", table)] == [
        ("'007", "0.0", "", ""),
        ("Dolly", "20.0", "1", "20.0"),
    ]


def test_her_visits_never_outlast_her_observed_time_though_coverage_was_lost(tmp_path):
    record(tmp_path / "data", [coverage(1, NOON + 60), *visit(1, NOON, 100)])
    assert summarised(tmp_path / "data", ALWAYS.format(""))[0][2:] == ("100.0", "1", "100.0")


@pytest.mark.parametrize(
    "spell",
    [
        str.upper,
        lambda name: name.replace("ü", "u\u0308"),
        lambda name: name.replace(" ", "\u00a0"),
        lambda name: name.replace(" ", " \u202f\u3000"),
        lambda name: f"\ufeff{name[:2]}\u200b\u00ad\u200d{name[2:]}\u200e",
        lambda name: name.replace("-", "\u2011").replace("1", "\uff11"),
    ],
)
def test_names_match_as_people_read_them(tmp_path, spell):
    names = ["Süße 1-a", "Hütte 1", "Süd 1", "Tür 1"]
    place = {"device": names[1], "camera": names[2], "zones": names[3:]}
    record(tmp_path / "data", whole_run("abc", 0, 120, **place))
    table = (
        "animal,device,camera,zone,start,end\n"
        f"{','.join(names)},2026-12-31 12:00,2026-12-31 12:01\n"
        f"{','.join(map(spell, names))},2026-12-31\u00a012:01,\n"
    )
    assert summarised(tmp_path / "data", table) == [("12:00:00+00:00", names[0], "120.0", "0", "0")]


def test_cameras_whose_names_read_alike_are_told_apart_by_their_spelling(tmp_path):
    record(tmp_path / "data", [coverage(1, NOON + 60, 20), coverage(1, NOON + 60, camera="Pen")])
    assert summarised(tmp_path / "data", ALWAYS.format(""))[0][2] == "20.0"
    with pytest.raises(BarnsightError, match="may be shed/Pen or shed/pen"):
        summarised(tmp_path / "data", ALWAYS.format("").replace("pen", "PEN"))


@pytest.mark.parametrize(
    ("analysed", "changes", "expected"),
    [
        (9, {"seconds_tracked": 0}, ("", "", "0.0")),
        (60, {"seconds_tracked": 25}, ("0", "0", "25.0")),
        # 0.4.0: a sound minute, a burst before an outage, a mild and two grave overloads
        (60, {"seconds_tracked": None}, ("0", "0", "60.0")),
        (3.3, {"seconds_tracked": None, "frames": 10}, ("0", "0", "3.3")),
        (30, {"seconds_tracked": None, "frames": 20}, ("0", "0", "30.0")),
        (9, {"seconds_tracked": None, "frames": 6}, ("", "", "0.0")),
        (7.7, {"seconds_tracked": None, "frames": 6}, ("", "", "0.0")),
        # and cameras that are set to few frames
        (60, {"seconds_tracked": None, "fps": 0.5}, ("0", "0", "60.0")),
        (60, {"seconds_tracked": None, "fps": 0.1}, ("", "", "0.0")),
    ],
)
def test_visits_are_empty_where_frames_came_too_seldom(tmp_path, analysed, changes, expected):
    record(tmp_path, [coverage(1, NOON + 60, analysed, **changes)])
    assert hours(tmp_path, "visits", "visit_seconds", "seconds_tracked") == [expected]
    assert hours(tmp_path, "seconds_observed") == [(f"{analysed:.1f}",)]


def test_a_visit_without_a_face_counts_but_gives_no_angles(tmp_path):
    eating = {"faceless": True, "zones": ("hay",)}
    record(tmp_path, whole_run("abc", 0, 60, [(10, 30)], eating, zones=["hay"]))
    assert hours(tmp_path, "zone", "visits", "visit_seconds", "pitch", "left_ear_elevation") == [
        ("", "1", "30.0", "", ""), ("hay", "1", "30.0", "", ""),
    ]  # fmt: skip


def test_a_visit_from_a_device_that_follows_only_faces_counts_by_its_pitch(tmp_path):
    (older,) = visit(1, NOON, 30)
    del older["head_seconds"], older["face_seconds"]
    older["pitch"]["seconds"] = 20
    record(tmp_path, [coverage(1, NOON + 60), older])
    assert hours(tmp_path, "visits", "visit_seconds") == [("1", "20.0")]


def test_a_recording_of_0_4_0_is_summed_whole_and_can_go_on(tmp_path):
    """It has a time-lapse at 09:00, and the demo's two sheep for 6 s from 10:59:58."""
    data = shutil.copytree(Path(__file__).with_name("written-by-0.4.0"), tmp_path / "data")
    record(data, whole_run("abc", 0, 60, [(10, 30)], {"zones": ("left",)}, zones=["left"]))
    assert (data / "coverage-2026-12-31-part2.csv").exists()
    expected = [
        ("", "240.0", "0.0", "", ""),
        ("", "2.0", "2.0", "2", "4.0"),
        ("", "4.0", "4.0", "0", "7.9"),
        ("", "60.0", "60.0", "1", "30.0"),
        ("left", "240.0", "0.0", "", ""),
        ("left", "2.0", "2.0", "1", "2.0"),
        ("left", "4.0", "4.0", "0", "3.9"),
        ("left", "60.0", "60.0", "1", "30.0"),
    ]
    columns = ("zone", "seconds_observed", "seconds_tracked", "visits", "visit_seconds")
    assert hours(data, *columns) == expected

    later, earlier = sorted(data.glob("coverage*"))
    earlier.write_bytes(earlier.read_bytes() + later.read_bytes())
    later.unlink()
    assert hours(data, *columns) == expected
