"""Times `barnsight analyze` and the Python interface, at a usual size and at ten times that.

python -m benchmarks.interfaces photos FOLDER...
python -m benchmarks.interfaces clip CLIP
"""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import typer

from barnsight import Analyzer
from barnsight.cameras.photos import PHOTO_SUFFIXES, files_in, read_photo
from barnsight.cameras.video import read_video

PHOTOS, LOOPS = (100, 1000), (1, 10)

app = typer.Typer(add_completion=False)


def analyze(paths: list[Path], cores: int) -> tuple[float, float]:
    """Run the command on that many cores. Return its seconds, and its peak memory in MB."""
    allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    command = ["taskset", "-c", allowed, sys.executable, "-m", "barnsight", "analyze", *paths]
    began = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)  # type: ignore[arg-type]
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"analyze failed with the status {status}")
    return time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e6


def report_cores(what: str, paths: list[Path]) -> None:
    (one, _), (two, megabytes) = analyze(paths, 1), analyze(paths, 2)
    print(
        f"{what}: {one:.1f} s on one core and {two:.1f} s on two, {one / two:.2f} times as fast; "
        f"{megabytes:.0f} MB"
    )


@app.command()
def photos(folders: list[Path]) -> None:
    files = [file for folder in folders for file in files_in(folder, PHOTO_SUFFIXES)]
    chosen = {n: [files[index * len(files) // n] for index in range(n)] for n in PHOTOS}
    for count, paths in chosen.items():
        report_cores(f"{count} photos", paths)
    analyzer, images = Analyzer(), list(map(read_photo, chosen[PHOTOS[0]]))
    began = time.perf_counter()
    heads = sum(len(analyzer.heads(image)) for image in images) / len(images)
    milliseconds = 1e3 * (time.perf_counter() - began) / len(images)
    print(f"Analyzer.heads: {milliseconds:.0f} ms a photo, for {heads:.1f} heads")


def looped(clip: Path, times: int, path: Path) -> Path:
    """Write the clip's video that many times over, without encoding it again."""
    with av.open(clip) as source, av.open(path, "w") as target:
        video = source.streams.video[0]
        stream, length = target.add_stream_from_template(video), video.duration or 0
        for loop in range(times):
            source.seek(0)
            for packet in itertools.takewhile(lambda packet: packet.size, source.demux(video)):
                assert packet.pts is not None and packet.dts is not None
                packet.pts, packet.dts = packet.pts + loop * length, packet.dts + loop * length
                packet.stream = stream
                target.mux(packet)
    return path


@app.command()
def clip(file: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for times in LOOPS:
            report_cores(f"The clip {times} times", [looped(file, times, Path(folder, "c.mp4"))])
    follower, began = Analyzer().follower(), time.perf_counter()
    frames = len([follower.heads(frame.image(), frame.seconds) for frame in read_video(file)])
    print(f"Follower.heads: {1e3 * (time.perf_counter() - began) / frames:.1f} ms a frame")


if __name__ == "__main__":
    app()
