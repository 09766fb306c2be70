"""Measures CPU time, and reports ratios of it."""

import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np


def cpu_seconds(work: Callable[[Any], object], items: Iterable[Any]) -> float:
    """Return the mean CPU time that the work takes for an item."""
    began = time.process_time()
    count = sum(1 for _ in map(work, items))
    return (time.process_time() - began) / count


def children_cpu_seconds() -> float:
    """Return the CPU time of all child processes that have been waited for."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_analyze(clip: Path) -> tuple[float, list[bytes]]:
    """Run `barnsight analyze`, and return its whole CPU time and its lines."""
    began = children_cpu_seconds()
    command = [sys.executable, "-m", "barnsight", "analyze", "--backend", "cpu", str(clip)]
    lines = subprocess.check_output(command, stderr=subprocess.DEVNULL).splitlines()
    return children_cpu_seconds() - began, lines


def report(what: str, rounds: Sequence[Sequence[float]]) -> None:
    """Print the medians and ratios of rounds, which are two times in seconds each."""
    first, second = 1e3 * np.median(rounds, axis=0)
    ratios = ", ".join(f"{a / b:.2f}" for a, b in rounds)
    print(f"{what}: {first:.3f} ms and {second:.3f} ms; ratios {ratios}")
