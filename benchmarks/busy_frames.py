"""Measures what a frame of busy footage costs, decoding aside, at 5 frames a second.

python -m benchmarks.busy_frames peer CLIP PEER_ONNX
python -m benchmarks.busy_frames gpu CLIP
"""

import math
import statistics
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import cv2
import onnxruntime
import typer
from onnxruntime import quantization

from barnsight import Analyzer
from barnsight.arrays import Array
from barnsight.backends.backend import worker_count
from barnsight.bundle.nets import Net
from barnsight.cameras.frame import Frame
from barnsight.cameras.video import read_video
from barnsight.commands.app import configure_opencv
from barnsight.messages.device import Model
from barnsight.messages.factory import MessageFactory
from barnsight.observing.observer import Observer
from barnsight.observing.zones import Zones
from barnsight.settings.camera import ViewSettings
from barnsight.system.clock import Moment
from barnsight.system.pace import Pace
from barnsight_calibration.cpu_quantising import Batches
from benchmarks.timing import cpu_seconds, report

FPS, STARTS = 5, 6
STAND_IN_SECONDS, STAND_IN_CAMERAS, STAND_IN_ROUNDS = 0.001, 2 * STARTS, 5

app = typer.Typer(add_completion=False)


def decoded(clip: Path, size: tuple[int, int] | None = None, first: int = 0) -> list[Frame]:
    """Return the frames that the daemon would analyse from the `first` on, scaled to that size."""
    frames: list[Frame] = []
    pace = Pace(FPS, due=-math.inf)
    for frame in islice(read_video(clip), first, None):
        if pace.is_nearly_due(frame.seconds):
            pace.advance(frame.seconds)
            frames.append(replace(frame, decoded=frame.decoded.reformat(*size or ())))
    return frames


def every_start(clip: Path, size: tuple[int, int] | None = None) -> list[list[Frame]]:
    """Return the clip from each of its first frames. The work depends on which ones are taken."""
    return [decoded(clip, size, first) for first in range(STARTS)]


def analyse(analyzer: Analyzer, frames: list[Frame]) -> list[str]:
    """Take the frames from one new camera to its encoded messages, and return those."""
    view, follower = ViewSettings(fps=FPS), analyzer.follower()
    model = Model.of(analyzer.bundle.manifest, analyzer.backend, smoothing=True)
    zones, observer = Zones.of(view), Observer(view, 0)
    messages, encoded = MessageFactory("barn", model, started=0), []
    for frame in map(replace, frames):  # copies, in which nothing is converted yet
        found = follower.update(frame, frame.seconds, zones.is_masked)
        heads = zones.assign_and_filter(found, frame.shape)
        events = observer.update(frame, heads, Moment(frame.seconds, frame.seconds))
        encoded += [messages.message("pen", view, event).encode() for event in events]
    return encoded


def frame_seconds(analyzer: Analyzer, frames: list[Frame]) -> float:
    return cpu_seconds(lambda _: analyse(analyzer, frames), [0]) / len(frames)


def with_nets(analyzer: Analyzer, wrap: Callable[[str, Net], Net]) -> Analyzer:
    wrapped = copy(analyzer)
    wrapped.pipeline = analyzer.pipeline.with_nets(
        {name: wrap(name, net) for name, net in analyzer.backend.nets.items()}
    )
    return wrapped


def report_stages(analyzer: Analyzer, runs: list[list[Frame]]) -> None:
    """Print a frame's CPU time in each net, and outside them."""
    seconds, inputs = dict.fromkeys(analyzer.backend.nets, 0.0), Counter[str]()
    count = sum(map(len, runs))

    def timed(name: str, net: Net) -> Net:
        def run(images: Array) -> Mapping[str, Array]:
            began, outputs = time.process_time(), net(images)
            seconds[name] += (time.process_time() - began) / count
            inputs[name] += len(images)
            return outputs

        return run

    whole = sum(frame_seconds(with_nets(analyzer, timed), run) * len(run) for run in runs) / count
    for name, spent in seconds.items():
        print(f"  {name}: {1e3 * spent:.1f} ms for {inputs[name] / count:.2f} inputs")
    print(f"  outside the nets: {1e3 * (whole - sum(seconds.values())):.1f} ms")


def peer_net(file: Path) -> Callable[[Array], object]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options)
    return lambda images: session.run(None, {"images": images})


def quantised(file: Path, inputs: list[Array], folder: Path) -> Path:
    """Write the peer in INT8, as ONNX Runtime's own quantiser makes it for this kind of CPU."""
    quantization.quant_pre_process(file, folder / "folded.onnx", skip_symbolic_shape=True)
    quantization.quantize_static(
        folder / "folded.onnx", folder / "int8.onnx", Batches(inputs[:4]),
        quantization.QuantFormat.QOperator, per_channel=True, reduce_range=True,
        activation_type=quantization.QuantType.QUInt8,
    )  # fmt: skip
    return folder / "int8.onnx"


@app.command()
def peer(clip: Path, peer_onnx: Path) -> None:
    analyzer, runs = Analyzer(backend="cpu", threads=1), every_start(clip)
    inputs = [cv2.dnn.blobFromImage(replace(f).image(), 1 / 255, (640, 384)) for f in runs[0][::2]]
    with tempfile.TemporaryDirectory() as folder:
        int8 = peer_net(quantised(peer_onnx, inputs, Path(folder)))
    peers = [peer_net(peer_onnx), int8]
    rounds = [
        (*(cpu_seconds(net, inputs) for net in peers), frame_seconds(analyzer, frames))
        for frames in [runs[0], *runs]
    ][1:]
    report("The peer's net in FP32, against all our work", [(a, c) for a, _, c in rounds])
    report("The peer's net in INT8, against the same", [(b, c) for _, b, c in rounds])
    report_stages(analyzer, runs)


class StandInCamera:
    """Replays what the nets gave for some frames. Each call waits its turn, and then 1 ms."""

    _gpu = threading.Lock()

    def __init__(self, analyzer: Analyzer, frames: list[Frame]) -> None:
        self._analyzer, self.frames = analyzer, frames
        self.outputs: list[Any] = []
        analyse(with_nets(analyzer, self._recording), frames)

    def _recording(self, _: str, net: Net) -> Net:
        def run(images: Array) -> Mapping[str, Array]:
            self.outputs.append(outputs := net(images))
            return outputs

        return run

    def play(self) -> int:
        """Analyse the frames again, and return their number."""
        outputs = iter(self.outputs)

        def run(_: Array) -> Any:
            with self._gpu:
                time.sleep(STAND_IN_SECONDS)
                return next(outputs)

        analyse(with_nets(self._analyzer, lambda *_: run), self.frames)
        return len(self.frames)


@app.command()
def gpu(clip: Path) -> None:
    analyzer = Analyzer(backend="cpu", threads=1)
    cameras = [StandInCamera(analyzer, frames) for frames in every_start(clip, (1920, 1080))]
    count = statistics.mean(len(camera.frames) for camera in cameras)
    spent = cpu_seconds(StandInCamera.play, cameras) / count
    calls = statistics.mean(len(camera.outputs) for camera in cameras) / count
    print(f"A 1080p frame takes {1e3 * spent:.1f} ms outside the nets, with {calls:.1f} calls")
    for workers in (1, worker_count(on_gpu=True)):
        rates = []
        for _ in range(STAND_IN_ROUNDS):
            began = time.perf_counter()
            with ThreadPoolExecutor(workers) as pool:
                played = sum(pool.map(StandInCamera.play, islice(cycle(cameras), STAND_IN_CAMERAS)))
            rates.append(f"{played / (time.perf_counter() - began):.0f}")
        print(f"Frames a second with {workers} workers and the stand-in: {', '.join(rates)}")


if __name__ == "__main__":
    configure_opencv()
    app()
