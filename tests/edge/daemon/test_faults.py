"""What befalls a device in a barn, done to the real daemon."""

import os
import secrets
import socket
import tempfile
import time
from contextlib import nullcontext, suppress
from pathlib import Path

import cv2
import numpy as np
import pytest

from barnsight.commands.demo import CLIP
from barnsight.commands.demo_broker import free_port
from testbed.feeds import HttpCamera
from testbed.servers import Mosquitto, arrival_orders, frozen, unbroken, wait_until
from tests.support.outboxes import leave_backlog

PEN = {"url": str(CLIP)}


@pytest.mark.parametrize("fault", ["restart", "silence"])
def test_a_camera_comes_back_and_a_dead_one_disturbs_nothing(barn, two_sheep, fault):
    subscriber = barn.open_broker()
    dead = {"url": f"rtsp://admin:hunter2@127.0.0.1:{free_port()}/?password=hunter2"}
    barn.start_daemon(
        first="import logging; logging.basicConfig(level=1, format='%(message)s');"
        "logging.getLogger('numba').setLevel(30)",
        pen=barn.open_camera(two_sheep),
        dead=dead,
    )
    subscriber.wait_for_more("pen/faces", 2)
    if fault == "restart":
        barn.rtsp.stop()
    with frozen(barn.rtsp.process) if fault == "silence" else nullcontext():
        subscriber.wait_for_state("pen/status", "offline")
    if fault == "restart":
        barn.rtsp.start()
    subscriber.wait_for_state("pen/status", "online")
    assert len(subscriber.wait_for_more("pen/faces", 2)[-1]["faces"]) == 2
    assert set(subscriber.texts("dead/status")) == {"offline"}
    assert barn.log.count("Camera dead is offline") == 1
    wait_until(lambda: subscriber.texts("stats"))
    said = barn.log + str([message.payload for message in subscriber.received])
    assert not [secret for secret in ("hunter2", "p#ss", "p%23ss") if secret in said]


def test_a_wrong_camera_password_is_named_as_such(barn, two_sheep):
    subscriber = barn.open_broker()
    camera = barn.open_camera(two_sheep, digest=True)
    (barn.folder / "secret").write_text("not-this-one")
    barn.start_daemon(pen=camera)
    assert "login was refused" in subscriber.wait_for_more("stats", 1)[0]["cameras"]["pen"]["fault"]
    assert "the login was refused" in barn.log and "not-this-one" not in barn.log


def test_faces_follow_a_stream_that_changes_size_and_turns_to_infrared(barn, two_sheep):
    subscriber, server = barn.open_broker(), barn.keep(HttpCamera(two_sheep))
    barn.start_daemon(pen={"url": server.url("mjpeg")})
    subscriber.wait_for_more("pen/faces", 2)
    server.image = cv2.resize(two_sheep[..., 2], None, fx=1.5, fy=1.5)
    wait_until(lambda: subscriber.json("pen/faces")[-1]["frame"]["width"] == 1056)

    messages = subscriber.json("pen/faces")
    noses = [
        np.divide(sorted(f["landmarks"]["nose"][:2] for f in m["faces"]), m["frame"]["width"])
        for m in messages
    ]
    assert np.array(noses) == pytest.approx(np.array([noses[0]] * len(noses)), abs=0.01)
    assert subscriber.texts("pen/status").count("online") == 1


@pytest.mark.parametrize("how", ["terminate", "kill"])
def test_a_backlog_outlives_the_daemon_and_goes_before_the_next_run(barn, how):
    subscriber = barn.open_broker()
    first = barn.start_daemon(pen=PEN | {"fps": 15})
    subscriber.wait_for_more("pen/faces", 3)
    barn.broker.stop()
    time.sleep(4)
    getattr(first, how)()
    first.wait()
    heard = len(subscriber.texts("pen/faces"))
    barn.start_daemon()
    wait_until(lambda: "holds earlier messages" in barn.log)
    barn.broker.start()

    wait_until(lambda: len(arrival_orders(subscriber.json("pen/faces"))) == 2)
    messages = subscriber.wait_for_more("pen/faces", 3)
    assert unbroken(messages) and len(arrival_orders(messages)[messages[0]["run"]]) > heard + 5
    assert messages == sorted(messages, key=lambda message: message["run"] != messages[0]["run"])


def test_what_is_stuck_or_was_dropped_is_a_problem_in_health(barn):
    (barn.folder / "acl").write_text("topic barnsight/shed/#\ntopic homeassistant/#\n")
    subscriber, state = barn.open_broker(more=["acl_file acl"]), barn.folder / "state"
    leave_backlog(state, "shed", 200, noise=secrets.token_hex(4000))
    leave_backlog(barn.folder, "renamed", 20)
    (barn.folder / "outbox-renamed.sqlite").rename(state / "outbox-renamed.sqlite")
    with (state / "outbox-shed.sqlite").open("r+b") as file:
        file.seek(-4096, os.SEEK_END)
        file.write(bytes(4096))
    barn.start_daemon({"version": "3.1.1"}, pen=PEN)

    problems = subscriber.wait_for_more("health", 1)[0]["problems"]
    earlier = {m["seq"] for m in subscriber.json("pen/faces") if m["run"] == "abc"}
    stats = wait_until(lambda: subscriber.json("stats"))[0]
    assert 0 < len(earlier) == 200 - stats["dropped_messages"] < 200 and stats["backlog"] >= 20
    for words in (
        "refuses barnsight/renamed/pen/faces",
        "was damaged",
        f": {200 - len(earlier)} so",
    ):
        assert any(words in problem for problem in problems), words
    wait_until(lambda: not list(state.glob("*.dropped-*")))


def test_the_broker_login_is_used_and_a_refusal_is_named(barn):
    subscriber = barn.open_broker(login=("barn", "0123"))
    wrong = barn.start_daemon({"username": "barn", "password": "123"}, pen=PEN)
    wait_until(lambda: "refused the connection" in barn.log)
    wrong.terminate()
    assert wrong.wait(30) == 0 and not subscriber.received
    barn.start_daemon({"username": "barn", "password": "0123"}, pen=PEN)
    subscriber.wait_for_more("pen/faces", 1)


def test_a_clock_that_starts_in_1970_and_jumps_about_stalls_nothing(barn):
    clock = barn.folder / "clock"
    clock.touch()
    subscriber = barn.open_broker()
    first = f"import os, time; time.time = lambda: os.stat({str(clock)!r}).st_size * 1e9 + 99"
    barn.start_daemon(first=first, pen=PEN)
    for size in (2, 1, 0):
        subscriber.wait_for_more("pen/faces", 4)
        clock.write_bytes(bytes(size))
    messages = subscriber.json("pen/faces")
    assert list(dict.fromkeys(m["time"][:4] for m in messages)) == ["1970", "2033", "2001"]
    assert unbroken(messages) and (np.diff([m["uptime"] for m in messages]) > 0).all()
    assert {face["track"] for m in messages for face in m["faces"]} == {1, 2}
    assert len(subscriber.wait_for_more("stats", 1)) == 1 and not subscriber.texts("pen/coverage")


def test_with_a_disk_that_takes_nothing_it_publishes_live_and_says_so(barn, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(barn.folder / "cache"))
    subscriber = barn.open_broker()
    barn.start_daemon(first="import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (0, 0))", pen=PEN)
    subscriber.wait_for_more("pen/faces", 3)
    assert subscriber.wait_for_more("stats", 1)[0]["outbox_fault"]
    assert barn.log.count("The outbox is off") == 1


def test_while_all_is_well_it_writes_nothing(barn):
    subscriber = barn.open_broker()
    barn.start_daemon(pen=PEN)
    subscriber.wait_for_more("pen/faces", 3)
    paths = filter(Path.is_file, (barn.folder / "state").rglob("*"))
    log, files = barn.log, {file: file.read_bytes() for file in paths}
    subscriber.wait_for_more("pen/faces", 20)
    assert files and {file: file.read_bytes() for file in files} == files and barn.log == log


@pytest.fixture
def systemd(monkeypatch):
    """Gives the next thing that the daemon tells its service manager, or None after a silence."""
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as ear,
    ):
        ear.bind(f"{folder}/notify")
        monkeypatch.setenv("NOTIFY_SOCKET", f"{folder}/notify")

        def hear(seconds=60):
            ear.settimeout(seconds)
            with suppress(TimeoutError):
                return ear.recv(99).decode()

        yield hear


def test_the_watchdog_is_fed_though_camera_and_broker_are_dead(barn, systemd):
    barn.broker = Mosquitto(barn.folder)
    daemon = barn.start_daemon(pen={"url": f"rtsp://127.0.0.1:{free_port()}/"})
    assert [systemd() for _ in range(4)] == ["READY=1", *["WATCHDOG=1"] * 3]
    daemon.terminate()
    wait_until(lambda: systemd() == "STOPPING=1")
    assert daemon.wait(30) == 0


def test_the_watchdog_starves_when_inference_hangs(barn, systemd):
    hang = barn.folder / "hang"
    first = f"""
import os, time
from barnsight.backends.cpu import OnnxNet
run = OnnxNet.__call__
OnnxNet.__call__ = lambda *call: time.sleep(999) if os.path.exists({str(hang)!r}) else run(*call)
"""
    barn.broker = Mosquitto(barn.folder)
    daemon = barn.start_daemon(first=first, pen=PEN)
    assert [systemd(), systemd()] == ["READY=1", "WATCHDOG=1"]
    hang.touch()
    wait_until(lambda: systemd(4) is None, seconds=15)
    assert daemon.poll() is None
