"""Fills the cores with work that is mostly Arrow, NumPy or TensorFlow, which release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 8
"""Each holds a shard in memory, and past this they mostly wait for Python's lock."""


def thread_count() -> int:
    return min(len(os.sched_getaffinity(0)), _MOST_THREADS)


def in_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """As `map`. Unlike an executor's, it takes only a few items ahead, so memory is bounded."""
    threads, running = thread_count(), deque[Future[Result]]()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def ahead(items: Iterator[Item]) -> Iterator[Item]:
    """Another thread makes each item while the one before is in use."""
    with ThreadPoolExecutor(1, "ahead") as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item
