"""The real daemon between real servers."""

import json
import signal
import subprocess
import time
from contextlib import ExitStack
from datetime import datetime

import cv2
import numpy as np
import pytest
import yaml

from barnsight.daemon import Pace
from barnsight.demo.broker import free_port
from barnsight.demo.show import CLIP
from barnsight.vision.scheme import LANDMARKS
from tests.support.commands import command, run
from tests.support.footage import write_clip
from tests.support.servers import Feed, MediaMtx, Mosquitto, Subscriber, wait_until


class Barn(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        (folder / "log").touch()  # a skipped test starts no daemon

    def keep(self, running):
        self.callback(running.stop)
        return running

    def open_broker(self, login=None):
        self.broker = self.keep(Mosquitto(self.folder, login)).start()
        return self.keep(Subscriber(self.broker.port, login))

    def open_camera(self, image):
        self.rtsp = self.keep(MediaMtx(self.folder)).start()
        self.feed = self.keep(Feed(self.rtsp.url("pen"), image))
        (self.folder / "secret").write_text(MediaMtx.PASSWORD + "\n")
        return {"url": self.feed.url, "username": MediaMtx.USERNAME, "password_file": "secret"}

    def start_daemon(self, mqtt=(), **cameras):
        mqtt = {"port": self.broker.port, **dict(mqtt)}
        config = self.folder / "barn.yaml"
        config.write_text(
            yaml.safe_dump({"device": "shed", "backend": "cpu", "mqtt": mqtt, "cameras": cameras})
        )
        log = self.enter_context((self.folder / "log").open("w"))
        daemon = subprocess.Popen(command("barnsight", "run", "--config", config), stderr=log)
        self.callback(daemon.wait)
        self.callback(daemon.kill)
        return daemon

    @property
    def log(self):
        return (self.folder / "log").read_text()


@pytest.fixture
def barn(tmp_path):
    with Barn(tmp_path) as barn:
        yield barn
    assert "Traceback" not in barn.log


def test_a_real_sheeps_landmarks_reach_a_subscriber(barn, data):
    coco = json.loads((data / "sheep-faces/faces.json").read_text())
    photo = next(image for image in coco["images"] if image["fold"] == 0)
    label = next(entry for entry in coco["annotations"] if entry["image_id"] == photo["id"])
    wanted = np.reshape(label["keypoints"], (-1, 3))[:, :2]
    subscriber = barn.open_broker()
    image = cv2.imread(str(data / "sheep-faces" / photo["file_name"]))
    barn.start_daemon(pen=barn.open_camera(image))

    for message in subscriber.wait_for_more("pen/faces", 5):
        assert message["frame"] == {"width": photo["width"], "height": photo["height"]}
        names = coco["categories"][0]["keypoints"]
        found = np.array([[f["landmarks"][name][:2] for name in names] for f in message["faces"]])
        error = np.linalg.norm(found - wanted, axis=-1).mean(axis=1).min()
        assert error / np.mean(label["bbox"][2:]) < 0.04


def test_messages_keep_the_contract(barn):
    subscriber = barn.open_broker()
    barn.start_daemon(a={"url": str(CLIP)}, b={"url": str(CLIP)})
    a, b = (subscriber.wait_for_more(f"{camera}/faces", 8) for camera in "ab")

    assert list(a[0]) == [
        "schema", "device", "camera", "run", "seq", "time", "clock_synced", "uptime", "model",
        "frame", "faces",
    ]  # fmt: skip
    assert (a[0]["schema"], a[0]["device"], a[0]["camera"]) == (1, "shed", "a")
    sent = datetime.strptime(a[0]["time"], "%Y-%m-%dT%H:%M:%S.%f%z")
    assert abs(sent.timestamp() - time.time()) < 300
    for messages in (a, b):
        assert [message["seq"] for message in messages] == list(range(1, len(messages) + 1))
    tracks = [{face["track"] for m in messages for face in m["faces"]} for messages in (a, b)]
    assert len(tracks[0]) == len(tracks[1]) == 2 and not tracks[0] & tracks[1]
    assert {message.qos for message in subscriber.received if message.topic.endswith("faces")} == {
        1
    }

    latecomer = barn.keep(Subscriber(barn.broker.port))
    for topic in ("status", "a/status", "b/status"):
        latecomer.wait_for_state(topic, "online")
    (model,) = wait_until(lambda: latecomer.json("model"))
    assert (model["model"], model["backend"], model["precision"]) == (a[0]["model"], "cpu", "fp32")
    landmarks = a[0]["faces"][0]["landmarks"]
    assert list(landmarks) == model["landmarks"] == list(LANDMARKS)
    assert [name for name in landmarks if landmarks[name][2] is None] == model["inferred"]
    assert len(model["inferred"]) == 17


def test_one_empty_list_follows_the_last_face(barn, two_sheep):
    clip = write_clip(barn.folder / "c.mp4", [two_sheep] * 10 + [np.zeros_like(two_sheep)] * 15)
    subscriber = barn.open_broker()
    barn.start_daemon(pen={"url": str(clip), "publish_fps": 1})

    def shape():
        return "".join("F" if m["faces"] else "-" for m in subscriber.json("pen/faces"))

    wait_until(lambda: shape().count("-") >= 3)
    assert shape().startswith("F") and "--" not in shape() and "FFFF" not in shape()


@pytest.mark.parametrize(("how", "status"), [(signal.SIGTERM, 0), (signal.SIGKILL, -9)])
def test_a_stopped_daemon_reads_offline(barn, how, status):
    subscriber = barn.open_broker()
    daemon = barn.start_daemon(pen={"url": str(CLIP)})
    subscriber.wait_for_more("pen/faces", 1)
    daemon.send_signal(how)
    assert daemon.wait(30) == status
    subscriber.wait_for_state("status", "offline")
    latecomer = barn.keep(Subscriber(barn.broker.port))
    latecomer.wait_for_state("status", "offline")
    if how == signal.SIGTERM:
        latecomer.wait_for_state("pen/status", "offline")


@pytest.mark.parametrize("fault", ["restart", "silence"])
def test_a_camera_comes_back_and_a_dead_one_disturbs_nothing(barn, two_sheep, fault):
    subscriber = barn.open_broker()
    dead = {"url": f"rtsp://admin:hunter2@127.0.0.1:{free_port()}/"}
    barn.start_daemon(pen=barn.open_camera(two_sheep), dead=dead)
    subscriber.wait_for_more("pen/faces", 2)
    if fault == "restart":
        barn.rtsp.stop()
        subscriber.wait_for_state("pen/status", "offline")
        barn.rtsp.start()
    else:
        barn.rtsp.process.send_signal(signal.SIGSTOP)
        try:
            subscriber.wait_for_state("pen/status", "offline")
        finally:
            barn.rtsp.process.send_signal(signal.SIGCONT)
    subscriber.wait_for_state("pen/status", "online")
    assert len(subscriber.wait_for_more("pen/faces", 2)[-1]["faces"]) == 2
    assert set(subscriber.texts("dead/status")) == {"offline"}
    assert barn.log.count("Camera dead is offline") == 1
    assert "hunter2" not in barn.log and "rd+1" not in barn.log and "p%23ss" not in barn.log


def test_a_wrong_camera_password_is_named_as_such(barn, two_sheep):
    barn.open_broker()
    camera = barn.open_camera(two_sheep)
    (barn.folder / "secret").write_text("not-this-one")
    barn.start_daemon(pen=camera)
    wait_until(lambda: "the login was refused" in barn.log)
    assert "not-this-one" not in barn.log


def test_nothing_is_lost_or_reordered_while_the_broker_restarts(barn):
    subscriber = barn.open_broker()
    barn.start_daemon(pen={"url": str(CLIP), "fps": 15})
    subscriber.wait_for_more("pen/faces", 3)
    barn.broker.stop()
    wait_until(lambda: "cannot be reached" in barn.log)
    barn.broker.start()
    firsts = list(dict.fromkeys(m["seq"] for m in subscriber.wait_for_more("pen/faces", 60)))
    assert firsts == list(range(1, len(firsts) + 1))
    subscriber.wait_for_state("status", "online")


def test_the_broker_login_is_used_and_a_refusal_is_named(barn):
    subscriber = barn.open_broker(login=("barn", "0123"))
    wrong = barn.start_daemon({"username": "barn", "password": "123"}, pen={"url": str(CLIP)})
    wait_until(lambda: "refused the connection" in barn.log)
    wrong.terminate()
    assert wrong.wait(30) == 0 and not subscriber.received
    barn.start_daemon({"username": "barn", "password": "0123"}, pen={"url": str(CLIP)})
    subscriber.wait_for_more("pen/faces", 1)


def test_bad_settings_end_with_status_2_and_one_line(tmp_path):
    (tmp_path / "barn.yaml").write_text(
        "cameras:\n  pen:\n    url: rtsp://127.0.0.1/\n    fsp: 2\n"
    )
    result = run("barnsight", "run", "--config", "barn.yaml", cwd=tmp_path)
    assert result.returncode == 2
    assert (
        result.stderr
        == 'barn.yaml, line 4: cameras.pen.fsp is not a setting. Did you mean "fps"?\n'
    )


@pytest.mark.parametrize("camera_fps", [7, 12, 15, 25])
def test_the_pace_holds_its_rate_whatever_the_cameras(camera_fps):
    pace, taken = Pace(5), 0
    for now in 100 + np.arange(60 * camera_fps) / camera_fps:
        if now >= pace.due:
            pace.count(now)
            taken += 1
    assert taken == pytest.approx(300, abs=1)
