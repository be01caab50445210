"""A setting of the C allocator."""

import ctypes
import sys


def reuse_freed_memory(largest: int | None = None) -> None:
    """Stop glibc from returning blocks to the system, only to fault them in again for the next step or file.

    Blocks above `largest` bytes are still returned: where their sizes keep changing, the gaps would add up.
    """
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        trim_threshold, mmap_threshold, mmap_max = -1, -3, -4  # From malloc.h.
        libc.mallopt(mmap_max, 2**16 if largest else 0)
        libc.mallopt(mmap_threshold, largest or 0)
        libc.mallopt(trim_threshold, 4 * largest if largest else 2**30)
        if largest and hasattr(libc, "malloc_trim"):
            libc.malloc_trim(0)
