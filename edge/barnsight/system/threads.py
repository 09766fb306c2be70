"""Shares work among threads, while its results keep their order."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")


@contextmanager
def thread_pool(workers: int) -> Iterator[Executor]:
    """Yield a pool that drops the tasks which have not begun when the block ends, as on Ctrl-C."""
    pool = ThreadPoolExecutor(workers)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def looking_ahead(items: Iterable[Item], count: int) -> Iterator[Item]:
    """Yield the items, each only once that many more have been made, or all."""
    waiting: deque[Item] = deque()
    for item in items:
        waiting.append(item)
        if len(waiting) > count:
            yield waiting.popleft()
    yield from waiting
