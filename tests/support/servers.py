"""Real Mosquitto and MediaMTX on loopback, a feed for the latter, and a subscriber."""

import getpass
import json
import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import suppress

import av
import pytest
import yaml
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from barnsight.demo.broker import LOOPBACK, free_port


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def program(name):
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") or pytest.skip(
        f"needs {name}"
    )


class Server:
    process = None

    def start(self):
        self.process = subprocess.Popen(
            self.command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, cwd=self.folder
        )
        wait_until(self._listens)
        return self

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait()

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, self.port)) == 0


class Mosquitto(Server):
    def __init__(self, folder, login=None):
        self.folder, self.port = folder, free_port()
        self.command = [program("mosquitto"), "-c", "mosquitto.conf"]
        lines = [
            f"listener {self.port} {LOOPBACK}",
            f"user {getpass.getuser()}",
            "persistence true",
        ]
        if login:
            passwords = folder / "passwords"
            subprocess.run([program("mosquitto_passwd"), "-c", "-b", passwords, *login], check=True)
        lines.append(f"password_file {passwords}" if login else "allow_anonymous true")
        (folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")


class MediaMtx(Server):
    """Anyone may publish. Reading takes the login. Version 1.17 opens no other listener."""

    USERNAME, PASSWORD = "viewer", "p#ss@w&rd+1"

    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.command = [program("mediamtx"), "mediamtx.yml"]
        settings = {
            "rtspAddress": f"{LOOPBACK}:{self.port}",
            "rtspTransports": ["tcp"],
            **dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False),
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}]},
                {"user": self.USERNAME, "pass": self.PASSWORD, "permissions": [{"action": "read"}]},
            ],
            "paths": {"all_others": None},
        }
        (folder / "mediamtx.yml").write_text(yaml.safe_dump(settings))

    def url(self, path):
        return f"rtsp://{LOOPBACK}:{self.port}/{path}"


class Feed:
    """Publishes `image` as H.264 over RTSP. Set it to change the scene."""

    FPS = 10

    def __init__(self, url, image):
        self.url, self.image = url, image
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._keep_feeding)
        self._thread.start()

    def stop(self):
        self._stopping.set()
        self._thread.join()

    def _keep_feeding(self):
        while not self._stopping.wait(0.2):
            with suppress(av.FFmpegError):
                self._feed()

    def _feed(self):
        with av.open(self.url, "w", format="rtsp", options={"rtsp_transport": "tcp"}) as output:
            options = {"preset": "ultrafast", "tune": "zerolatency", "g": str(self.FPS)}
            stream = output.add_stream("h264", self.FPS, options)
            stream.height, stream.width = self.image.shape[:2]
            while not self._stopping.wait(1 / self.FPS):
                output.mux(stream.encode(av.VideoFrame.from_ndarray(self.image, format="bgr24")))


class Subscriber:
    """Keeps all that one device publishes, also what comes while the broker restarts."""

    def __init__(self, port, login=None):
        self.received = []
        subscribed = threading.Event()
        self._client = Client(CallbackAPIVersion.VERSION2, f"test-{id(self)}", clean_session=False)
        if login:
            self._client.username_pw_set(*login)
        self._client.on_connect = lambda client, *_: client.subscribe("barnsight/shed/#", qos=1)
        self._client.on_subscribe = lambda *_: subscribed.set()
        self._client.on_message = lambda _, __, message: self.received.append(message)
        self._client.connect(LOOPBACK, port)
        self._client.loop_start()
        assert subscribed.wait(30)

    def stop(self):
        self._client.disconnect()
        self._client.loop_stop()

    def texts(self, topic):
        return [m.payload.decode() for m in self.received if m.topic == f"barnsight/shed/{topic}"]

    def json(self, topic):
        return [json.loads(text) for text in self.texts(topic)]

    def wait_for_state(self, topic, state):
        wait_until(lambda: self.texts(topic)[-1:] == [state])

    def wait_for_more(self, topic, count):
        before = len(self.texts(topic))
        wait_until(lambda: len(self.texts(topic)) >= before + count)
        return self.json(topic)
