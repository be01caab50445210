"""What the Numba kernels share: threads, and bfloat16 cells, which Numba sees as uint16."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import torch
from numba.extending import overload

# With OpenMP, Numba and torch use one pool of threads. Two pools would spin against each other.
numba.config.THREADING_LAYER_PRIORITY = ["omp", "tbb", "workqueue"]  # type: ignore[attr-defined]

# No "nnan" or "ninf": a diverged run has to show as NaN.
_MATH = {"contract", "arcp", "nsz"}
serial: Callable[..., Any] = numba.njit(cache=True, fastmath=_MATH, error_model="numpy")
parallel: Callable[..., Any] = numba.njit(cache=True, fastmath=_MATH, error_model="numpy", parallel=True)


def share_threads() -> int:
    """Give Numba as many threads as torch has, and return that number."""
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    if torch.get_num_threads() != threads:  # Numba's first launch resets OpenMP's count.
        torch.set_num_threads(threads)
    return threads


def cells(tensor: torch.Tensor) -> np.ndarray:
    """A CPU tensor's memory as an array."""
    tensor = tensor.detach()
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def widen(cell: Any) -> Any:
    """In a kernel: a float32 or bfloat16 cell as float32."""


def narrow(value: Any, like: np.ndarray) -> Any:
    """In a kernel: a float32 as a cell of `like`, rounded to the nearest even for bfloat16."""


@overload(widen)
def _widen(cell: Any) -> Callable[..., Any]:
    def from_bfloat16(cell: Any) -> Any:
        return np.uint32(np.uint32(cell) << 16).view(np.float32)

    def unchanged(cell: Any) -> Any:
        return cell

    return from_bfloat16 if cell == numba.uint16 else unchanged


@overload(narrow)
def _narrow(value: Any, like: Any) -> Callable[..., Any]:
    def to_bfloat16(value: Any, like: Any) -> Any:
        bits = np.float32(value).view(np.uint32)
        return np.uint16(np.uint32(bits + 0x7FFF + ((bits >> 16) & 1)) >> 16)

    def unchanged(value: Any, like: Any) -> Any:
        return value

    return to_bfloat16 if like.dtype == numba.uint16 else unchanged
