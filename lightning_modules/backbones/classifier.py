"""A trained network in its saved form."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from lightning_modules import backbones
from lightning_modules.backbones.scoring import score
from lightning_modules.noise.sift.ridge import WithRidge


def network_arrays(network: nn.Module) -> dict[str, np.ndarray]:
    """Weights as plain arrays. They are float32 at any training precision, so they run on any machine."""
    state = network.state_dict()
    return {key: (value.float() if value.is_floating_point() else value).cpu().numpy() for key, value in state.items()}


@dataclass(frozen=True)
class NetworkClassifier:
    """Scaled features to class probabilities."""

    network: nn.Module

    @classmethod
    def restore(
        cls, spec: Mapping[str, Any], arrays: Mapping[str, np.ndarray], width: int, classes: int, custom: Any = None
    ) -> "NetworkClassifier":
        """Rebuild the network of a `backbone` config from `network_arrays`."""
        # Neither draws initial weights from the caller's random state. A user's network may hold unsaved tensors.
        with torch.random.fork_rng([]) if custom else torch.device("meta"):
            network = backbones.build(spec, width, classes, custom)
        network.load_state_dict({key: torch.from_numpy(array) for key, array in arrays.items()}, assign=True)
        return cls(network.eval())

    def unknown(self, features: np.ndarray, rate: float) -> np.ndarray:
        """`WithRidge.unknown`."""
        assert isinstance(self.network, WithRidge)
        return self.network.unknown(torch.from_numpy(features), rate).numpy()

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return score(self.network, torch.from_numpy(features)).softmax(1).numpy()
