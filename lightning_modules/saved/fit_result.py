"""A trained model of any kind, on scaled features."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from datamodules.errors import InputError
from datamodules.oracle import Labelled

Arrays = dict[str, np.ndarray]


@dataclass
class FitResult:
    """What training leaves and `load_model` opens. It is also the `Detector` of a monthly method without a network.

    Attributes:
        kind, spec: The sort of model, and the plain values that rebuild it around `arrays`.
        opinion: Training rows x classes: predicted probabilities, in any positive scale. A loaded model has no rows.
        timing: `train_seconds`, unless the run was resumed; and for a network `epoch_seconds`.
        estimates_noise: Whether `opinion` is each row's probability of each true class.
        adapted: Whether a monthly method has changed the first model, which outdates what that calibrated.
        memory: What a monthly method needs of the first training. It is not saved with the model.
        backbone: The class of a network that is the user's own.
        learner: What `refit` fits with.
    """

    kind: str
    spec: dict[str, Any]
    arrays: Arrays
    opinion: np.ndarray
    timing: dict[str, float] = field(default_factory=dict)
    estimates_noise: bool = False
    adapted: bool = False
    memory: Arrays = field(default_factory=dict)
    backbone: Any = None
    learner: Any = None
    _network: Any = field(default=None, init=False)

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        """Rows x classes."""
        if self.kind == "network":
            from lightning_modules.backbones.scoring import probabilities

            return probabilities(self.network(features.shape[1]), features)
        from lightning_modules.classical.predictors import predict

        return predict(self.kind, self.arrays, self.opinion.shape[1], features)

    def network(self, width: int) -> Any:
        """The torch module of a model of that kind, for rows of `width` scaled features."""
        from lightning_modules.backbones.classifier import restore_network

        if self._network is None:
            self._network = restore_network(self.spec, self.arrays, width, self.opinion.shape[1], self.backbone)
        return self._network

    def refit(self, rows: Labelled, rng: np.random.Generator) -> None:
        """Fit a classical model from the start, on these rows."""
        seed = int(rng.integers(2**31))
        self.kind, self.arrays = self.learner.refit(rows.features, rows.labels, self.opinion.shape[1], seed)

    def check_finite(self) -> None:
        if not all(np.isfinite(array).all() for array in self.arrays.values()):
            raise InputError("Training diverged: the weights are not finite. Lower the learning rate.")
