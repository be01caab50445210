"""Class-balanced weights by effective number of rows (Cui et al., 2019)."""

from typing import Annotated, Any

from datamodules.constraints import Range

Beta = Annotated[float, Range(0, 1, "For inverse-frequency weights use 0.999999.")]


def class_weights(counts: Any, beta: float) -> Any:
    """w_c = (1 - beta) / (1 - beta^n_c), rescaled to a mean of 1. An empty class counts as one row.

    `counts` is a float64 array or tensor, and so is the result.
    """
    weights = (1 - beta) / (1 - beta ** counts.clip(min=1))
    return weights / weights.mean()
