"""Work that releases the interpreter's lock, spread over threads."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

_MOST_AHEAD, _LEAST_ROWS, _MOST_CELLS = 8, 128, 2**19
Item = TypeVar("Item")
Result = TypeVar("Result")


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map(work, items)`. Only a few are done ahead, so memory does not grow with their number."""
    count, running = min(_thread_count(), _MOST_AHEAD), deque[Future[Result]]()
    with ThreadPoolExecutor(count) as threads:
        for item in items:
            running.append(threads.submit(work, item))
            if len(running) > count:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def for_rows(work: Callable[[slice], object], rows: int, width: int = 128) -> None:
    """Call `work` on slices that cover these rows. With `width` cells a row, each fits in a core's cache."""
    step = max(_LEAST_ROWS, min(-(-rows // _thread_count()), _MOST_CELLS // width))
    parts = [slice(start, start + step) for start in range(0, rows, step)]
    with ThreadPoolExecutor(_thread_count()) as threads:
        list((threads.map if len(parts) > 1 else map)(work, parts))


def _thread_count() -> int:
    """Parallel jobs divide the cores with `OMP_NUM_THREADS`."""
    given = os.environ.get("OMP_NUM_THREADS", "")
    return (given.isdecimal() and int(given)) or core_count()
