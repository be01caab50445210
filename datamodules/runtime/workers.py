"""Work spread over the machine's cores, with results in order."""

import multiprocessing
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pebble import CONSTS, ProcessExpired, ProcessPool

from datamodules.runtime.threads import core_count, in_order


def new_pool(jobs: int, set_up: Callable[[], None] | None = None) -> ProcessPool:
    """A started pool. It replaces a worker that dies or overruns a task's timeout, and fails that task alone."""
    CONSTS.sleep_unit = 0.02  # How often it looks at its workers, and so how long closing it takes.
    # A fork needs no imports, and no `__main__` guard in the caller's script. It is safe on Linux alone.
    context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    pool = ProcessPool(jobs, initializer=set_up, context=context)
    if not pool.active:  # Asking starts it.
        raise RuntimeError("No worker process could be started.")
    return pool


def close_pool(pool: ProcessPool) -> None:
    """End the workers, whatever they are doing."""
    pool.stop()
    pool.join()


def in_workers(work: Callable[[Any], Any], items: Iterable[Any], jobs: int | None = None) -> Iterator[Any]:
    """`map(work, items)`, a few ahead."""
    pool = new_pool(jobs := jobs or core_count())
    try:
        yield from in_order(lambda item: pool.schedule(work, [item]), items, 3 * jobs - 1)
    except (ProcessExpired, RuntimeError) as error:  # The second is how a broken pool shows.
        raise OSError(f"A worker process was lost, perhaps for lack of memory: {error}") from error
    finally:
        close_pool(pool)
