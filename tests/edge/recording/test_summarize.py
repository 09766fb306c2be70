import shutil
from xml.etree import ElementTree
from zoneinfo import ZoneInfo

import pytest

from barnsight import BarnsightError
from barnsight.recording.summarize import write_summaries
from tests.support.recordings import NOON, coverage, record, rows, visit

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


def summarised(data, table=None, zone=UTC, columns=()):
    animals = table and data.parent / "who.csv"
    if table:
        animals.write_bytes(table if isinstance(table, bytes) else table.encode())
    write_summaries(data, data.parent / "out", animals, zone)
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
    assert summarised(data, zone=ZoneInfo("Australia/Adelaide"))[:2] == [
        ("22:00:00+10:30", "", "1800.0", "1", "30.0"),
        ("23:00:00+10:30", "", "3600.0", "1", "100.0"),
    ]


def test_the_hour_that_comes_twice_has_two_rows(tmp_path):
    change = 1_792_890_000  # 01:00 UTC on 2026-10-25
    record(tmp_path / "data", [coverage(1, change), coverage(2, change + 60)])
    hours = [row[0] for row in summarised(tmp_path / "data", zone=ZoneInfo("Europe/London"))]
    assert hours == ["01:00:00+01:00", "01:00:00+00:00"]


def test_a_copy_that_a_spreadsheet_saved_changes_nothing(data):
    before = summarised(data)
    for file in list(data.glob("*.csv")):
        shutil.copy(file, file.with_stem(f"{file.stem} (copy)"))
        file.write_bytes(file.read_bytes().replace(b",", b";").replace(b".0;", b",0;"))
    assert summarised(data) == before


def test_footage_of_a_time_that_was_recorded_live_counts_once(data):
    before = summarised(data)
    again = [coverage(1, NOON + 660, zones=["trough"]), *visit(1, NOON + 600, 30)]
    record(data, [message | {"run": "footage"} for message in again])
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
        (TABLE.replace("Dolly", "Döllie").encode("cp1252"), "not UTF-8"),
    ],
)
def test_an_unclear_table_is_refused_with_its_line(data, table, advice):
    with pytest.raises(BarnsightError, match=advice):
        summarised(data, table)
