"""The result of training, before it is saved."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from datamodules.errors import InputError


@dataclass(frozen=True)
class FitResult:
    """What training leaves.

    Attributes:
        kind, spec: The sort of classifier, and the plain values that rebuild it around `arrays`.
        opinion: Training rows x classes. What the method believes of each row, in any positive scale.
        timing: `train_seconds`, unless the run was resumed; and for a network `epoch_seconds`.
        estimates_noise: Whether `opinion` is each row's probability of each true class.
        adapted: Whether a monthly method has changed the first model, which outdates what that calibrated.
    """

    kind: str
    spec: dict[str, Any]
    arrays: dict[str, np.ndarray]
    opinion: np.ndarray
    timing: dict[str, float]
    estimates_noise: bool = False
    adapted: bool = False

    def check_finite(self) -> None:
        if not all(np.isfinite(array).all() for array in self.arrays.values()):
            raise InputError("Training diverged: the weights are not finite. Lower the learning rate.")
