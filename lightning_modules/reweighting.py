"""Class-balanced weights by effective number of rows (Cui et al., 2019)."""

from typing import Any

from datamodules.errors import InputError, check_number


def class_weights(counts: Any, beta: float) -> Any:
    """w_c = (1 - beta) / (1 - beta^n_c), rescaled to a mean of 1. An empty class counts as one row.

    `counts` is a float64 array or tensor, and so is the result.
    """
    weights = (1 - beta) / (1 - beta ** counts.clip(min=1))
    return weights / weights.mean()


def check_beta(beta: float) -> None:
    """Require 0 <= beta < 1."""
    check_number("method.beta", beta, 0, 1)
    if beta == 1:
        raise InputError("method.beta must be under 1. For inverse-frequency weights use 0.999999.")
