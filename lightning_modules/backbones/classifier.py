"""A trained network in its saved form."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import nn

from lightning_modules import backbones


def network_arrays(network: nn.Module) -> dict[str, np.ndarray]:
    """Weights as plain arrays. They are float32 at any training precision, so they run on any machine."""
    state = network.state_dict()
    return {key: (value.float() if value.is_floating_point() else value).cpu().numpy() for key, value in state.items()}


def restore_network(
    spec: Mapping[str, Any], arrays: Mapping[str, np.ndarray], width: int, classes: int, custom: Any = None
) -> nn.Module:
    """Rebuild the network of a `backbone` config from `network_arrays`."""
    # Neither draws initial weights from the caller's random state. A user's network may hold unsaved tensors.
    with torch.random.fork_rng([]) if custom else torch.device("meta"):
        network = backbones.build(spec, width, classes, custom)
    network.load_state_dict({key: torch.from_numpy(array) for key, array in arrays.items()}, assign=True)
    return network.eval()
