"""A setting of the C allocator."""

import ctypes
import sys


def reuse_freed_memory() -> None:
    """Stop glibc from returning large blocks to the system, only to fault them in again for the next step or file."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        trim_threshold, mmap_max = -1, -4  # From malloc.h.
        libc.mallopt(mmap_max, 0)
        libc.mallopt(trim_threshold, 2**30)
