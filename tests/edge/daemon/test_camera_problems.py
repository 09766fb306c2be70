"""What the real daemon says of a camera that is frozen, turned, too fast or too crowded."""

import json
import signal
from urllib.request import urlopen

import numpy as np

from barnsight.cameras.geometry import turned
from testbed.pictures import noisy
from testbed.servers import wait_until

SOONER = """
from barnsight.daemon import loop
from barnsight.observing import liveness, overload
loop.STATS_SECONDS = loop.HEALTH_SECONDS = overload._WINDOW_SECONDS = 0.5
"""
SLOW_DEVICE = """
import time
from barnsight.analyzer import Follower
update = Follower.update
Follower.update = lambda *frame: time.sleep(1) or update(*frame)
"""


def wait_for_problem(subscriber, words):
    wait_until(lambda: words in "".join(subscriber.texts("health")[-1:]))


def page(barn):
    with urlopen(f"http://127.0.0.1:{barn.web_port}/state") as answer:
        return json.load(answer)["cameras"][0]


def test_a_frozen_or_black_stream_is_a_fault_and_is_not_observed(barn, two_sheep):
    subscriber = barn.open_broker()
    sooner = f"{SOONER}liveness.FROZEN_SECONDS, liveness._SETTLING_SECONDS = 3, 1e9"
    daemon = barn.start_daemon(first=sooner, pen=barn.open_camera(two_sheep))
    wait_for_problem(subscriber, "Camera pen is offline: its picture has been frozen")
    subscriber.wait_for_state("pen/status", "offline")
    stats = subscriber.wait_for_more("stats", 1)[-1]["cameras"]["pen"]
    assert not stats["online"] and "frozen" in stats["fault"] and "frozen" in page(barn)["fault"]
    assert subscriber.json("pen/faces")[-1]["faces"] == [] and "been frozen" in barn.log

    barn.feed.image = np.zeros_like(two_sheep)
    wait_for_problem(subscriber, "Camera pen is offline: its picture has been black")
    daemon.send_signal(signal.SIGTERM)
    assert daemon.wait() == 0
    wait_until(lambda: subscriber.texts("pen/coverage"))
    assert {minute["seconds_analysed"] for minute in subscriber.json("pen/coverage")} == {0}
    assert not subscriber.texts("pen/visits")


def test_the_fault_clears_when_a_dark_still_pen_shows_its_noise(barn, two_sheep):
    subscriber, dark = barn.open_broker(), two_sheep // 8
    sooner = f"{SOONER}liveness.FROZEN_SECONDS, liveness._SETTLING_SECONDS = 3, 0"
    barn.start_daemon(first=sooner, pen=barn.open_camera(dark))
    wait_for_problem(subscriber, "frozen")
    before = {face["track"] for m in subscriber.json("pen/faces") for face in m["faces"]}
    barn.feed.image = lambda index: noisy(dark, index)
    subscriber.wait_for_state("pen/status", "online")
    wait_until(lambda: "frozen" not in subscriber.texts("health")[-1])
    after = {face["track"] for face in subscriber.wait_for_more("pen/faces", 1)[-1]["faces"]}
    assert before and after and not before & after


def test_overload_and_too_many_faces_are_problems_in_health(barn, two_sheep):
    subscriber = barn.open_broker()
    low_limit = (
        "from barnsight.daemon import counters, status\ncounters.MAX_HEADS = status.MAX_HEADS = 2"
    )
    barn.start_daemon(first=SOONER + SLOW_DEVICE + low_limit, pen=barn.open_camera(two_sheep))
    wait_for_problem(subscriber, "Camera pen is analysed too seldom: the device is overloaded")
    wait_for_problem(subscriber, "Camera pen has reached the limit of 2 heads")
    assert any("cannot keep up" in line for line in page(barn)["advice"])


def test_the_live_view_names_the_turn_instead_of_saying_move_closer(barn, two_sheep):
    subscriber = barn.open_broker()
    barn.start_daemon(pen=barn.open_camera(turned(two_sheep, 90)) | {"rotate": 90})
    subscriber.wait_for_state("pen/status", "online")
    wait_until(lambda: "upside down. Set rotate: 270 " in "".join(page(barn)["advice"]))
    assert not any("closer" in line for line in page(barn)["advice"])
