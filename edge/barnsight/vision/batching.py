"""Runs the pose net for several frames at once, while each frame's steps read as if alone.

A job is a generator that yields crops and is sent the net's outputs for them.
"""

from collections.abc import Generator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from barnsight.vision.arrays import Array, Image
from barnsight.vision.detector import Net

MAX_BATCH = 16

Result = TypeVar("Result")
Job = Generator[list[Image], Mapping[str, Array], Result]


def run_together(net: Net, jobs: Sequence[Job[Result]]) -> list[Result]:
    """Each job's result."""
    results: dict[int, Result] = {}
    answers: dict[int, Any] = dict.fromkeys(range(len(jobs)))
    while answers:
        asked = {}
        for index, answer in answers.items():
            try:
                asked[index] = jobs[index].send(answer)
            except StopIteration as end:
                results[index] = end.value
        answers = dict(zip(asked, _answer(net, list(asked.values())), strict=True))
    return [results[index] for index in range(len(jobs))]


def _answer(net: Net, requests: list[list[Image]]) -> list[dict[str, Array]]:
    if not requests:
        return []
    crops = [crop for request in requests for crop in request]
    batches = [net(np.stack(crops[at : at + MAX_BATCH])) for at in range(0, len(crops), MAX_BATCH)]
    outputs = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
    ends = np.cumsum([len(request) for request in requests])
    return [
        {name: values[end - len(request) : end] for name, values in outputs.items()}
        for request, end in zip(requests, ends, strict=True)
    ]
