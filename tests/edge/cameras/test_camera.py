"""The camera's thread against real streams."""

import time

import cv2
import numpy as np
import pytest

from barnsight.cameras import camera as camera_module
from barnsight.cameras.camera import Camera
from barnsight.cameras.source import Source
from barnsight.commands.demo_broker import free_port
from barnsight.system.files import replacing
from testbed.feeds import Feed, HttpCamera, LossyLink
from testbed.secure_servers import FileCamera, UdpMediaMtx
from testbed.servers import wait_until
from tests.support.footage import alike, write_clip
from tests.support.numbered_clips import write_numbered


def test_a_clip_loops_and_only_its_newest_frame_is_held(tmp_path, two_sheep):
    clip = write_clip(tmp_path / "c.mp4", [two_sheep] * 5, fps=50)
    camera = Camera("pen", Source(clip), lambda: None)
    camera.start()
    wait_until(lambda: camera.received > 12)
    late, before = time.monotonic(), camera.received
    wait_until(lambda: camera.received > before + 2)
    camera.stop()
    camera.join(time.monotonic() + 30)
    assert camera.take().moment.monotonic > late and camera.take() is None
    assert camera.skipped == camera.received - 1


@pytest.mark.parametrize(("codec", "digest"), [("h264", True), ("hevc", False)])
def test_rtsp_joined_between_key_frames_gives_only_whole_pictures(
    barn, watch, two_sheep, codec, digest
):
    settings = barn.open_camera(two_sheep, digest, codec=codec, key_seconds=3)
    wait_until(lambda: barn.feed.sent > 5)
    _, images = watch(settings)
    wait_until(lambda: len(images) > 5)
    assert all(alike(image, two_sheep) for image in images)


@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_waiting_long_for_a_key_frame_is_no_stall(barn, watch, two_sheep, caplog, codec):
    settings = barn.open_camera(two_sheep[:128, :128].copy(), codec=codec, key_seconds=14)
    wait_until(lambda: barn.feed.sent > 10)
    camera, images = watch(settings)
    wait_until(lambda: "key frame" in (camera.fault or ""))
    wait_until(lambda: images)
    assert camera.fault is None and "offline" not in caplog.text


@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_pictures_that_lost_packets_broke_are_held_back(barn, watch, codec):
    blots = np.random.default_rng(0).integers(255, size=(40, 48, 64, 1), dtype=np.uint8)
    scenes = blots.repeat(8, axis=1).repeat(8, axis=2).repeat(3, axis=3)
    settings = barn.open_camera(lambda index: scenes[index // 3 % 40], codec=codec)
    link = barn.keep(LossyLink(barn.rtsp.port))
    _, images = watch(settings | {"url": f"rtsp://127.0.0.1:{link.port}/pen"})
    for count in (4, 15, 22, 36):
        wait_until(lambda count=count: len(images) > count)
        link.lose()
    wait_until(lambda: len(images) > 50)
    assert all(any(alike(image, scene) for scene in scenes) for image in images)


def test_a_camera_that_only_miscounts_its_packets_loses_no_pictures(barn, watch, two_sheep):
    settings = barn.open_camera(two_sheep)
    link = barn.keep(LossyLink(barn.rtsp.port, miscounting=True))
    _, images = watch(settings | {"url": f"rtsp://127.0.0.1:{link.port}/pen"})
    wait_until(lambda: len(images) > 10)
    sent = barn.feed.sent
    wait_until(lambda: len(images) > 40)
    assert barn.feed.sent - sent < 45


@pytest.mark.parametrize(("path", "fps"), [("mjpeg", 10), ("mjpeg", 1), ("flv?port=1935", 10)])
def test_http_cameras_work_with_an_awkward_password(barn, watch, two_sheep, caplog, path, fps):
    server = barn.keep(HttpCamera(two_sheep, fps, login=("me", "p#ss/w@rd%1")))
    _, images = watch({"url": server.url(path), "username": "me", "password": "p#ss/w@rd%1"})
    wait_until(lambda: len(images) > 2)
    assert alike(images[-1], two_sheep) and "offline" not in caplog.text


def test_mjpeg_is_decoded_only_as_often_as_it_is_analysed(barn, watch, two_sheep):
    server = barn.keep(HttpCamera(two_sheep[:128, :128].copy(), fps=40))
    camera, images = watch({"url": server.url("mjpeg"), "fps": 2})
    wait_until(lambda: len(images) > 6)
    assert camera.received > 3 * len(images) and camera.fault is None


def test_a_camera_that_offers_only_udp_is_read(barn, watch, two_sheep, caplog):
    server = barn.keep(UdpMediaMtx(barn.folder)).start()
    feed = barn.keep(Feed(server.url("pen"), two_sheep, "udp"))
    wait_until(lambda: feed.sent > 2)
    login = {"username": server.USERNAME, "password": server.password}
    _, images = watch({"url": server.url("pen")} | login)
    wait_until(lambda: len(images) > 5)
    assert all(alike(image, two_sheep) for image in images) and "offline" not in caplog.text


@pytest.mark.parametrize("name", ["now.jpg", "snapshot.cgi", "now.png"])
@pytest.mark.parametrize("length", [True, False])
def test_a_url_that_gives_one_picture_is_polled(barn, watch, two_sheep, caplog, name, length):
    def show(image):
        with replacing(barn.folder / name) as file:
            file.write(cv2.imencode(".png" if "png" in name else ".jpg", image)[1].tobytes())

    show(two_sheep)
    server = barn.keep(FileCamera(barn.folder, states_length=length))
    camera, images = watch({"url": server.url(name), "fps": 20, "rotate": 180} | server.LOGIN)
    wait_until(lambda: len(images) > 3)
    show(two_sheep[::-1, ::-1])
    wait_until(lambda: alike(images[-1], two_sheep))
    assert alike(images[0], two_sheep[::-1, ::-1]) and "offline" not in caplog.text
    server.stop()
    wait_until(lambda: camera.fault)


def test_the_wait_between_rare_polls_is_no_silence(barn, watch, two_sheep, monkeypatch):
    monkeypatch.setattr(camera_module, "STALL_SECONDS", 0)
    cv2.imwrite(str(barn.folder / "now.jpg"), two_sheep)
    server, waits = barn.keep(FileCamera(barn.folder)), []
    wait = camera_module.Wakeup.wait
    monkeypatch.setattr(
        camera_module.Wakeup, "wait", lambda wakeup, s: (waits.append(s), wait(wakeup, s))
    )
    camera, images = watch({"url": server.url("now.jpg"), "fps": 0.001} | server.LOGIN)
    wait_until(lambda: waits)
    assert waits == [pytest.approx(1000, abs=60)] and len(images) == 1 and camera.fault is None


def test_a_clips_long_pause_is_cut_when_it_loops(tmp_path, monkeypatch):
    waits = []
    monkeypatch.setattr(camera_module.Wakeup, "wait", lambda _, seconds: waits.append(seconds))
    camera = Camera("pen", Source(write_numbered(tmp_path / "a.mkv", [0, 1, 3000])), lambda: None)
    camera.start()
    wait_until(lambda: camera.received > 6)
    camera.stop()
    camera.join(time.monotonic() + 30)
    assert 1 < max(waits) < 5.3


def test_sound_without_pictures_is_a_stall(barn, watch, two_sheep, caplog):
    server = barn.keep(HttpCamera(two_sheep))
    _, images = watch({"url": server.url("flv")})
    wait_until(lambda: images)
    server.image = None
    wait_until(lambda: "it has gone silent" in caplog.text)
    server.image = two_sheep


def test_an_unplugged_usb_camera_is_waited_for(watch):
    camera, _ = watch({"url": "/dev/v4l/by-id/usb-absent-video-index0"})
    wait_until(lambda: camera.fault == "No such file or directory")
    assert camera.working


@pytest.mark.parametrize(
    ("refusing", "pauses"),
    [(False, [0.5, 1, 2, 4, 8, 10, 10]), (True, [300, 600, 1200, 2400, 2400])],
)
def test_retries_slow_down_and_more_so_for_a_wrong_password(
    barn, watch, two_sheep, monkeypatch, refusing, pauses
):
    waited = []
    monkeypatch.setattr(camera_module.Wakeup, "wait", lambda _, seconds: waited.append(seconds))
    port = barn.keep(HttpCamera(two_sheep, login=("me", "1"))).port if refusing else free_port()
    watch({"url": f"http://me:2@127.0.0.1:{port}/mjpeg"})
    wait_until(lambda: len(waited) >= len(pauses))
    assert waited[: len(pauses)] == pytest.approx(pauses, abs=0.4)
