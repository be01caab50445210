"""Arrays as the bytes of a safetensors file."""

from collections.abc import Mapping

import numpy as np
from safetensors.numpy import save


def packed(arrays: Mapping[str, np.ndarray], metadata: dict[str, str] | None = None) -> bytes:
    """safetensors copies an array's memory as it lies, which would scramble a transposed or sliced one."""
    return save({name: np.asarray(array, order="C") for name, array in arrays.items()}, metadata)
