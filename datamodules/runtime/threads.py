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


def in_order(submit: Callable[[Item], Future[Result]], items: Iterable[Item], ahead: int) -> Iterator[Result]:
    """The result of each item's task. At most `ahead` wait to be taken, so memory does not grow with their number."""
    running = deque[Future[Result]]()
    for item in items:
        running.append(submit(item))
        if len(running) > ahead:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


def in_threads(work: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None) -> Iterator[Result]:
    """`map(work, items)`. Name the number of `threads` if the results are small: then they may run further ahead."""
    count = threads or min(_thread_count(), _MOST_AHEAD)
    with ThreadPoolExecutor(count) as pool:
        yield from in_order(lambda item: pool.submit(work, item), items, _MOST_AHEAD * count if threads else count)


def for_rows(work: Callable[[slice], object], rows: int, width: int = 128) -> None:
    """Call `work` on slices that cover these rows. With `width` cells a row, each fits in a core's cache."""
    step = max(_LEAST_ROWS, min(-(-rows // _thread_count()), _MOST_CELLS // width))
    parts = [slice(start, start + step) for start in range(0, rows, step)]
    list(in_threads(work, parts, _thread_count()) if len(parts) > 1 else map(work, parts))


def _thread_count() -> int:
    """Parallel jobs divide the cores with `OMP_NUM_THREADS`."""
    given = os.environ.get("OMP_NUM_THREADS", "")
    return (given.isdecimal() and int(given)) or core_count()
