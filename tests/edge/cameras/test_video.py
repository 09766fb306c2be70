import av
import pytest

from barnsight.cameras.video import VideoError, read_video


@pytest.mark.parametrize("tag", ["colormatrix=YCgCo", "colormatrix=bt2020c", "transfer=log100"])
def test_odd_colour_tags_do_not_stop_a_frame(tmp_path, two_sheep, tag):
    with av.open(tmp_path / "a.h264", "w") as clip:
        stream = clip.add_stream("libx264", 10, {"x264-params": tag})
        stream.height, stream.width = two_sheep.shape[:2]
        clip.mux(stream.encode(av.VideoFrame.from_ndarray(two_sheep, format="bgr24")))
        clip.mux(stream.encode())
    assert abs(next(read_video(tmp_path / "a.h264")).image().astype(int) - two_sheep).mean() < 5


def test_text_is_not_video(tmp_path):
    (tmp_path / "notes.txt").write_text("Ewe 12 lambed at four.\n" * 200)
    with pytest.raises(VideoError):
        next(read_video(tmp_path / "notes.txt"))
