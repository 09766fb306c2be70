import threading
import time

from barnsight.cameras.camera import Camera
from tests.support.footage import write_clip


def test_a_clip_loops_and_only_its_newest_frame_is_held(tmp_path, two_sheep):
    clip = write_clip(tmp_path / "c.mp4", [two_sheep] * 5, fps=50)
    statuses, came = [], threading.Semaphore(0)
    camera = Camera("pen", clip, came.release, statuses.append)
    camera.start()
    for _ in range(12):
        assert came.acquire(timeout=30)
    late = time.monotonic()
    while came.acquire(blocking=False):
        pass
    assert came.acquire(timeout=30) and came.acquire(timeout=30)
    camera.stop()
    camera.join(time.monotonic() + 30)
    assert camera.take().monotonic > late and camera.take() is None
    assert statuses == [False, True]
