"""Work spread over the machine's cores, with results in order."""

import multiprocessing
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from itertools import islice
from typing import Any, TypeVar

from pebble import ProcessPool

Item = TypeVar("Item")


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_workers(
    work: Callable[[Item], Any],
    items: Iterable[Item],
    jobs: int | None = None,
    seconds: float | None = None,
    set_up: Callable[[], None] | None = None,
) -> Iterator[tuple[Item, Future[Any]]]:
    """Each item with its result. Only a few are under way at once, so memory does not grow with their number.

    A worker that takes more than `seconds` for an item, or dies, is replaced, and that item's future raises.
    """
    jobs, waiting = jobs or core_count(), iter(items)
    # A fork needs no imports, and no `__main__` guard in the caller's script. It is safe on Linux alone.
    context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    pool, running = ProcessPool(jobs, initializer=set_up, context=context), deque[tuple[Item, Future[Any]]]()
    try:
        while True:
            more = islice(waiting, 3 * jobs - len(running))
            running.extend((item, pool.schedule(work, [item], timeout=seconds)) for item in more)
            if not running:
                return
            yield running.popleft()
    finally:
        pool.stop()
        pool.join()
