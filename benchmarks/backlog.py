"""Measures what messages weigh, and how backlogs drain into Mosquitto and on to a recorder.

python -m benchmarks.backlog CLIP
"""

import itertools
import logging
import multiprocessing
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import psutil

from barnsight import Analyzer
from barnsight.backends.backend import Backend
from barnsight.bundle.bundle import Bundle
from barnsight.cameras.video import read_video
from barnsight.messages.device import Model
from barnsight.messages.factory import MessageFactory
from barnsight.mqtt.outbox.queue import Outbox, outbox_path
from barnsight.mqtt.publisher import Publisher
from barnsight.observing.events import FacesSeen
from barnsight.settings.camera import ViewSettings
from barnsight.settings.mqtt import MqttSettings
from barnsight.system.clock import Moment
from barnsight_research.recording.writer import open_recording
from testbed.barn import Barn
from testbed.publishing import Link, start_publisher
from testbed.servers import unbroken, wait_until

FPS, CAP_BYTES, VIEW = 5, 10**9, ViewSettings()


def frames_of(clip: Path) -> list[FacesSeen]:
    """Return the clip's frames with faces, five a second."""
    follower, frames, due = Analyzer().follower(), [], 0.0
    for frame in read_video(clip):
        if frame.seconds >= due:
            due += 1 / FPS
            heads = [head for head in follower.update(frame, frame.seconds) if head.face]
            frames.append(FacesSeen(Moment.now(), frame.shape, heads))
    return [frame for frame in frames if frame.heads]


def factory_of(device: str) -> MessageFactory:
    runtime = Model.of(Bundle.open().manifest, Backend("cpu", "fp32", "", {}), smoothing=True)
    return MessageFactory(device, runtime, started=0, clock_synced=lambda: True)


def fill(
    path: Path, frames: list[FacesSeen], count: int, device: str = "shed"
) -> tuple[float, float]:
    """Fill an outbox, as an outage does. Return a message's bytes as sent, and as stored."""
    outbox, factory, sent_bytes = Outbox(path, CAP_BYTES), factory_of(device), 0
    for index, frame in enumerate(itertools.islice(itertools.cycle(frames), count)):
        event = replace(frame, moment=Moment(now := index / FPS, time.time()))
        payload = factory.message("pen", VIEW, event).encode().encode()
        sent_bytes += len(payload)
        outbox.add(f"barnsight/{device}/pen/faces", payload, now)
        outbox.flush(now + 0.1)
    outbox.close(now + 1)
    return sent_bytes / count, path.stat().st_size / count


def drain(path: Path, port: int) -> tuple[float, float, float]:
    """Send a backlog. Return the seconds, the CPU seconds, and memory's peak growth in MB."""
    outbox, process = Outbox(path, CAP_BYTES), psutil.Process()
    broker = MqttSettings(port=port, drain_per_second=1000)
    publisher = Publisher(broker, "shed", outbox, None)
    began, cpu_began, memory = time.monotonic(), time.process_time(), [process.memory_info().rss]
    publisher.start()
    wait_until(lambda: outbox.state.backlog)
    while outbox.state.backlog:
        memory.append(process.memory_info().rss)
        time.sleep(0.05)
    seconds, cpu_seconds = time.monotonic() - began, time.process_time() - cpu_began
    publisher.close()
    return seconds, cpu_seconds, (max(memory) - memory[0]) / 1e6


def report_sizes(frames: list[FacesSeen]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for faces in (1, 4):
            cut = [replace(f, heads=f.heads[:faces]) for f in frames if len(f.heads) >= faces]
            sent, stored = fill(Path(folder, f"{faces}.sqlite"), cut, 2000)
            hours = CAP_BYTES / stored / FPS / 3600
            print(
                f"{faces} faces: {sent:.0f} bytes sent, {stored:.0f} stored; 1 GB is {hours:.0f} h"
            )


def report_drain(frames: list[FacesSeen], count: int) -> None:
    with tempfile.TemporaryDirectory() as folder, Barn(Path(folder)) as barn:
        fill(path := Path(folder, "outbox.sqlite"), frames, count)
        subscriber = barn.open_broker()
        with multiprocessing.get_context("spawn").Pool(1) as apart:
            seconds, cpu_seconds, megabytes = apart.apply(drain, (path, barn.broker.port))
        subscriber.wait_for_state("status", "offline")
        messages = subscriber.json("pen/faces")
    print(
        f"{count} messages at 1,000 a second: {seconds:.1f} s, {cpu_seconds:.1f} s of CPU, memory "
        f"up by {megabytes:.1f} MB; {len(messages)} arrived, in order: {unbroken(messages)}"
    )


def report_three_devices(frames: list[FacesSeen], count: int) -> None:
    """Drain three backlogs into a running recorder, with default settings everywhere."""
    with tempfile.TemporaryDirectory() as folder, Barn(Path(folder)) as barn:
        barn.open_default_broker()
        recorder, devices = barn.start_recorder(), ("shed", "yard", "field")
        for device in devices:
            fill(outbox_path(Path(folder, device), device), frames, count, device)
        began = time.monotonic()
        running = [start_publisher(Path(folder, d), d, port=barn.broker.port) for d in devices]
        for publisher, outbox in running:
            while publisher.fault or outbox.busy_topics():
                time.sleep(0.1)
        seconds = time.monotonic() - began
        for publisher, _ in running:
            publisher.close()
        time.sleep(5)
        recorder.terminate()
        recorder.wait()
        written, gaps = barn.recorded_rows("faces"), barn.recorded_rows("gaps")
        print(f"3 devices of {count}: {seconds:.0f} s, {written} written, {gaps} gaps")


def report_slow_link(frames: list[FacesSeen]) -> None:
    with tempfile.TemporaryDirectory() as folder, Barn(Path(folder)) as barn:
        fill(outbox_path(Path(folder), "shed"), frames, 1000)
        subscriber, waits = barn.open_broker(), []
        link = barn.keep(Link(barn.broker.port, bytes_per_second=4000))
        publisher, _ = start_publisher(Path(folder), port=link.port)
        for number in range(15):
            time.sleep(1.3)
            began = time.monotonic()
            publisher.publish_latest("stats", stats := f"{number:>500}")
            subscriber.wait_for_state("stats", stats)
            waits.append(time.monotonic() - began)
        publisher.close()
    print(f"Behind a backlog on 32 kbit/s, stats waited at most {max(waits):.1f} s")


def report_recorder_rate(frames: list[FacesSeen]) -> None:
    """Print how fast the recorder writes, when every second message is lost."""
    message, rates = factory_of("shed").message("pen", VIEW, frames[0]), []
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder, open_recording(Path(folder)) as recording:
        for start in range(2, 22_000, 2000):
            began = time.process_time()
            for seq in range(start, start + 2000, 2):
                recording.add(message.model_copy(update={"seq": seq}), time.time())
                if seq % 200 == 0:
                    recording.commit(time.time())
            rates.append(1000 / (time.process_time() - began))
    print(f"Recorded a CPU second: {rates[0]:.0f} at first, {rates[-1]:.0f} after 10,000 gaps")


def main(clip: Path) -> None:
    frames = frames_of(clip)
    one_face = [replace(frame, heads=frame.heads[:1]) for frame in frames]
    report_sizes(frames)
    report_three_devices(one_face, 10_000)
    report_slow_link(frames)
    report_recorder_rate(one_face)
    for count in (10_000, 100_000):
        report_drain(one_face, count)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
