"""What the Numba kernels share: threads, and bfloat16 cells, which Numba sees as uint16."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import torch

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
