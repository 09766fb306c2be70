import struct

import av
import cv2
import numpy as np
import pytest

from barnsight.cameras.video import read_video
from barnsight.commands.analyze import frame_interval
from barnsight.errors import SettingsError
from testbed.commands import json_lines, run
from tests.support.footage import write_clip
from tests.support.numbered_clips import write_numbered


def test_a_folder_gives_a_line_for_every_photo_and_frame(tmp_path, two_sheep):
    (tmp_path / "in/day 2").mkdir(parents=True)
    cv2.imwrite(str(tmp_path / "in/a.JPG"), two_sheep)
    cv2.imwrite(str(tmp_path / "in/day 2/a.png"), np.zeros_like(two_sheep))
    write_clip(tmp_path / "in/12:30.mp4", [two_sheep] * 3)
    for junk in ("notes.txt", "._a.JPG"):
        (tmp_path / "in" / junk).write_text("not a photo")

    result = run("barnsight", "analyze", "in", "--draw", "out", cwd=tmp_path)

    assert result.returncode == 0 and "Back end: " in result.stderr
    *frames, photo, empty = json_lines(result)
    assert set(photo) == {"schema", "source", "frame", "model", "faces", "heads"}
    assert (photo["source"], photo["frame"]) == ("in/a.JPG", {"width": 704, "height": 400})
    assert [face["track"] for face in photo["faces"]] == [None, None] and empty["faces"] == []
    for line in (*frames, photo, empty):
        heads, faces = ([(x["track"], x["box"]) for x in line[key]] for key in ("heads", "faces"))
        assert heads == faces
    assert [line["frame"]["index"] for line in frames] == [0, 1, 2]
    assert all({face["track"] for face in line["faces"]} == {1, 2} for line in frames)
    drawings = sorted(path.name for path in (tmp_path / "out").iterdir())
    assert drawings == ["12:30-faces.mp4", "a-faces-2.jpg", "a-faces.jpg"]
    assert len(list(read_video(tmp_path / "out/12:30-faces.mp4"))) == 3
    x, y, _ = photo["faces"][0]["landmarks"]["left_eye"]
    blue, green, red = cv2.imread(str(tmp_path / "out/a-faces.jpg"))[round(y), round(x)].tolist()
    assert green > 50 + max(blue, red)


def test_unreadable_files_are_named_and_the_rest_analysed(tmp_path, two_sheep):
    cv2.imwrite(str(tmp_path / "good.jpg"), two_sheep)
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "good.jpg").read_bytes()[:9000])
    (tmp_path / "empty.png").touch()
    (tmp_path / "text.mp4").write_text("baa")
    bad = ["cut.jpg", "empty.png", "text.mp4", "none.jpg", "none.mp4"]

    result = run("barnsight", "analyze", *bad, "good.jpg", cwd=tmp_path)

    assert result.returncode == 1
    assert [line["source"] for line in json_lines(result)] == ["good.jpg"]
    complaints = result.stderr.splitlines()[1:]
    assert [line.split(":")[0] for line in complaints] == [f"Cannot read {name}" for name in bad]


def test_a_clip_that_breaks_off_gives_its_frames_and_fails(tmp_path, two_sheep):
    whole = write_clip(tmp_path / "whole.mp4", [np.roll(two_sheep, 9 * i) for i in range(60)])
    with (
        av.open(whole) as source,
        av.open(tmp_path / "cut.mp4", "w", options={"movflags": "faststart"}) as copy,
    ):
        stream = copy.add_stream_from_template(source.streams.video[0])
        for packet in source.demux():
            if packet.size:
                packet.stream = stream
                copy.mux(packet)
    content = (tmp_path / "cut.mp4").read_bytes()
    (tmp_path / "cut.mp4").write_bytes(content[: len(content) * 3 // 4])
    result = run("barnsight", "analyze", tmp_path / "cut.mp4")
    assert result.returncode == 1 and "cut.mp4" in result.stderr
    assert 0 < len(json_lines(result)) < 60


def test_sideways_files_from_a_phone_are_analysed_upright(tmp_path, two_sheep):
    sideways = cv2.rotate(two_sheep, cv2.ROTATE_90_COUNTERCLOCKWISE)
    exif = b"Exif\0\0MM\0*" + struct.pack(">IHHHIHHI", 8, 1, 0x112, 3, 1, 6, 0, 0)
    jpeg = cv2.imencode(".jpg", sideways)[1].tobytes()
    tag = b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif
    (tmp_path / "a.jpg").write_bytes(jpeg[:2] + tag + jpeg[2:])
    clip = bytearray(write_clip(tmp_path / "b.mp4", [sideways]).read_bytes())
    quarter_turn = (0, 1 << 16, 0, -1 << 16, 0, 0, 0, 0, 1 << 30)
    struct.pack_into(">9i", clip, clip.rindex(b"tkhd") + 44, *quarter_turn)
    (tmp_path / "b.mp4").write_bytes(clip)
    cv2.imwrite(str(tmp_path / "c.png"), two_sheep.astype(np.uint16) * 257)

    lines = json_lines(run("barnsight", "analyze", tmp_path))

    *sideways_noses, upright = (
        sorted(f["landmarks"]["nose"][:2] for f in line["faces"]) for line in lines
    )
    assert np.array(sideways_noses) == pytest.approx(np.array([upright] * 2), abs=2)


def test_the_cameras_turn_and_shape_apply_to_its_clips_and_photos(tmp_path, two_sheep):
    hung = cv2.resize(two_sheep, (528, 400))[::-1, ::-1]
    write_clip(tmp_path / "a.mp4", [hung])
    cv2.imwrite(str(tmp_path / "b.png"), hung)
    view = "rotate: 180, aspect: '704:400', zones: {left: [[0, 0], [0.5, 1]]}"
    (tmp_path / "barn.yaml").write_text(f"cameras: {{pen: {{url: 'rtsp://c/', {view}}}}}")
    lines = json_lines(run("barnsight", "analyze", ".", "--config", "barn.yaml", cwd=tmp_path))
    assert [line["frame"]["width"] for line in lines] == [704, 704]
    for line in lines:
        faces = sorted(line["faces"], key=lambda face: face["box"])
        assert [face["zones"] for face in faces] == [["left"], []]


def test_a_clip_that_tells_no_rate_asks_for_it(tmp_path):
    clip = write_numbered(tmp_path / "a.mjpeg", range(3), codec="mjpeg")
    refused = run("barnsight", "analyze", clip)
    assert refused.returncode == 1 and "--frame-rate" in refused.stderr and not refused.stdout
    lines = json_lines(run("barnsight", "analyze", clip, "--frame-rate", 4))
    assert [line["frame"]["seconds"] for line in lines] == [0, 0.25, 0.5]


@pytest.mark.parametrize("options", [(0, None), (None, 0), (-1, None), (np.nan, None), (1, 1)])
def test_an_impossible_interval_is_refused(options):
    with pytest.raises(SettingsError, match="--interval"):
        frame_interval(*options)


def test_a_drawing_never_replaces_an_input(tmp_path, two_sheep):
    for name in ("a.jpg", "a-faces.jpg"):
        cv2.imwrite(str(tmp_path / name), two_sheep)
    assert run("barnsight", "analyze", tmp_path, "--draw", tmp_path).returncode == 0
    assert (tmp_path / "a-faces.jpg").read_bytes() == (tmp_path / "a.jpg").read_bytes()


def test_a_torn_kernel_cache_is_made_again(tmp_path, two_sheep, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    cv2.imwrite(str(tmp_path / "a.png"), two_sheep)
    first = run("barnsight", "analyze", tmp_path / "a.png")
    cached = list((tmp_path / "cache").rglob("*.nb?"))
    for file in cached:
        file.write_bytes(b"")
    assert cached and run("barnsight", "analyze", tmp_path / "a.png").stdout == first.stdout


def test_photos_that_share_the_cores_keep_their_order_and_their_results(tmp_path, two_sheep):
    images = [two_sheep, two_sheep[:8, :8], two_sheep[:, :360]]
    for number in range(40):
        cv2.imwrite(str(tmp_path / f"{number:02}.png"), images[number % 3])
    (tmp_path / "20.png").write_text("baa")
    result = run("barnsight", "analyze", ".", cwd=tmp_path)
    found = [(line["source"], len(line["faces"])) for line in json_lines(result)]
    assert found == [(f"{n:02}.png", (2, 0, 1)[n % 3]) for n in range(40) if n != 20]
    assert result.returncode == 1 and "20.png" in result.stderr
