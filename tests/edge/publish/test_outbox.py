import errno
import json
import shutil
import sqlite3
import tracemalloc
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from barnsight.publish import outbox as outbox_module
from barnsight.publish import store
from barnsight.publish.outbox import Outbox

FACES, COVERAGE = "barnsight/shed/pen/faces", "barnsight/shed/pen/coverage"


def message(number, noise_bytes=0):
    noise = np.random.default_rng(number).bytes(noise_bytes).hex() if noise_bytes else ""
    return json.dumps({"seq": number, "noise": noise}).encode()


def fill(outbox, numbers, topic=FACES, noise_bytes=0):
    """Five messages a second, and no broker."""
    for number in numbers:
        outbox.add(topic, message(number, noise_bytes), number / 5)
        outbox.tend(number / 5)


def drain(outbox):
    sent = defaultdict(list)
    while batch := outbox.next(20):
        for topic, payload in batch:
            outbox.settle(topic, payload)
            sent[topic].append(json.loads(payload)["seq"])
    return sent


@pytest.fixture
def path(tmp_path):
    return tmp_path / "outbox.sqlite"


def opened(path, cap_bytes=10**9):
    outbox = Outbox(path, cap_bytes)
    outbox.tend(0)
    return outbox


def test_nothing_is_written_while_the_broker_keeps_up(path):
    outbox = opened(path)
    before = {file: file.read_bytes() for file in path.parent.iterdir()}
    for number in range(1000):
        fill(outbox, [number])
        assert drain(outbox) == {FACES: [number]}
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == before


@given(st.lists(st.sampled_from(["a", "b", "wait", "send", "lose", "restart"]), max_size=40))
def test_whatever_happens_every_message_arrives_in_order(tmp_path_factory, steps):
    path = tmp_path_factory.mktemp("outbox") / "outbox.sqlite"
    outbox, added, arrived, flying = opened(path), defaultdict(list), defaultdict(dict), []
    for now, step in enumerate(steps):
        if step in ("a", "b"):
            outbox.add(step, message(now), now)
            added[step].append(now)
        elif step == "wait":
            outbox.tend(now)
        elif step == "restart":
            outbox.close(now)
            outbox, flying = opened(path), []
        else:
            for topic, payload in flying if step == "send" else []:
                outbox.settle(topic, payload)
                arrived[topic][json.loads(payload)["seq"]] = None
            flying = outbox.next(3)
    for topic, numbers in drain(outbox).items():
        arrived[topic] |= dict.fromkeys(numbers)
    outbox.close(99)
    assert {topic: list(numbers) for topic, numbers in arrived.items()} == added
    assert not path.exists()


@pytest.mark.parametrize("torn_bytes", [0, 1, 5000])
def test_a_power_cut_in_mid_write_costs_only_the_last_second(path, tmp_path, torn_bytes):
    fill(outbox := opened(path), range(48))
    after, log = shutil.copy(path, tmp_path / "after.sqlite"), Path(f"{path}-wal").read_bytes()
    Path(f"{after}-wal").write_bytes(log[: len(log) - torn_bytes])
    numbers = drain(opened(after))[FACES]
    assert numbers == list(range(len(numbers))) and len(numbers) >= outbox.state.backlog - 5


def test_past_the_cap_the_oldest_faces_go_and_are_counted(path):
    outbox = opened(path, cap_bytes=400_000)
    fill(outbox, range(5), COVERAGE)
    fill(outbox, range(5, 20), noise_bytes=1000)
    outbox.next(20)
    fill(outbox, range(20, 1000), noise_bytes=1000)
    dropped = outbox.state.dropped
    assert outbox.state.disk_bytes <= 400_000 and 700 < dropped < 900
    assert drain(outbox) == {COVERAGE: list(range(5)), FACES: list(range(5 + dropped, 1000))}
    outbox.tend(1000)
    assert path.stat().st_size < 50_000


def test_it_leaves_room_on_the_disk(path, monkeypatch):
    def free_bytes(_):
        return store.RESERVE_BYTES + 400_000 - path.stat().st_size

    monkeypatch.setattr(store, "free_bytes", free_bytes)
    outbox = opened(path)
    sizes = []
    for number in range(1000):
        for camera in "abcd":
            fill(outbox, [number], f"{camera}/faces", noise_bytes=1000)
        sizes.append(outbox.state.disk_bytes)
    assert outbox.state.dropped and max(sizes[500:]) <= max(sizes[:500]) < 700_000
    assert path.stat().st_size < 700_000 and drain(outbox)["a/faces"][-1] == 999


def test_memory_stays_flat_while_the_broker_is_away(path):
    outbox = opened(path)
    tracemalloc.start()
    fill(outbox, range(2000), noise_bytes=1000)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < outbox.state.disk_bytes / 2


def test_a_long_backlog_does_not_hold_up_another_topic(path):
    outbox = opened(path)
    fill(outbox, range(200))
    outbox.add(COVERAGE, message(1), 40)
    assert (COVERAGE, message(1)) in outbox.next(2)


def test_more_topics_than_a_batch_holds_all_get_their_turn(path):
    outbox = opened(path)
    for topic in "abcdef":
        fill(outbox, range(9), topic)
    assert {topic for _ in range(3) for topic, _ in outbox.next(2)} == set("abcdef")


def test_while_it_cannot_write_memory_is_bounded_and_the_backlog_still_goes_first(
    path, monkeypatch, caplog
):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    outbox = opened(path)
    fill(outbox, range(8))
    with monkeypatch.context() as patch:
        patch.setattr(store.Store, "write", full)
        patch.setattr(outbox_module, "MEMORY_BYTES", 100 * len(message(100)))
        fill(outbox, range(8, 500))
    assert outbox.state.fault == "No space left on device"
    assert caplog.text.count("The outbox is off") == 1
    fill(outbox, range(500, 600))
    assert outbox.state.fault is None and outbox.state.dropped == 392
    assert drain(outbox)[FACES] == [*range(8), *range(400, 600)]


def test_a_ruined_file_is_set_aside_and_a_new_one_begun(path):
    path.write_bytes(b"not a database, but long enough to be taken for one" * 99)
    outbox = opened(path)
    fill(outbox, range(100))
    outbox.close(20)
    assert Path(f"{path}.damaged").exists() and drain(opened(path))[FACES] == list(range(100))


def test_a_damaged_chunk_costs_only_itself(path):
    fill(outbox := opened(path), range(12))
    outbox.close(3)
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE chunks SET content = substr(content, 1, 20) WHERE id = 2")
    outbox = opened(path)
    assert drain(outbox)[FACES] == [0, 1, 2, 3, 8, 9, 10, 11]
    outbox.tend(0)
    assert outbox.state.dropped == 4


def test_a_bad_page_costs_only_what_it_held(path):
    fill(outbox := opened(path), range(1000), noise_bytes=100)
    outbox.close(200)
    content = bytearray(path.read_bytes())
    page = next(at for at in range(40960, len(content), 4096) if content[at] == 13)  # holds rows
    content[page : page + 4096] = bytes(4096)
    path.write_bytes(content)
    outbox, numbers = opened(path), []
    for now in range(300):
        for topic, payload in outbox.next(20):
            outbox.settle(topic, payload)
            numbers.append(json.loads(payload)["seq"])
        outbox.tend(now)
    assert len(numbers) == 1000 - outbox.state.dropped > 950 and outbox.state.fault is None


def test_no_flipped_bit_keeps_it_from_working_again(path):
    fill(outbox := opened(path), range(20))
    outbox.close(4)
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    used = np.flatnonzero(np.frombuffer(whole, np.uint8))
    for at in rng.choice(used[used >= 100], 200):  # the header's version is taken at its word
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << rng.integers(8)]) + whole[at + 1 :])
        outbox = opened(path)
        for now in (100, 200, 300):
            drain(outbox)
            fill(outbox, range(now, now + 5), COVERAGE)
        assert drain(outbox)[COVERAGE] == list(range(300, 305)) and outbox.state.fault is None
        outbox.close(99)


def test_a_passing_read_error_reorders_nothing(path, monkeypatch):
    def unreadable(*_):
        raise sqlite3.OperationalError("disk I/O error")

    fill(outbox := opened(path), range(10))
    with monkeypatch.context() as patch:
        patch.setattr(store.Store, "read", unreadable)
        outbox.next(20)
    assert not drain(outbox)
    outbox.tend(3)
    assert drain(outbox)[FACES] == list(range(10))


def test_a_newer_format_and_a_file_in_use_are_left_alone(path):
    first = opened(path)
    assert opened(path).state.fault == "another Barnsight is using it"
    fill(first, range(9))
    first.close(2)
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")
    content, outbox = path.read_bytes(), opened(path)
    outbox.close(0)
    assert "format 99" in outbox.state.fault and path.read_bytes() == content


def test_format_1_opens_whole(path):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(Path(__file__).with_name("outbox-format-1.sql").read_text())
    assert drain(opened(path)) == {FACES: [1, 2, 3, 4, 5], COVERAGE: [1]}
