"""Running a network over many rows."""

import numpy as np
import torch
from torch import Tensor, nn

_ROWS_AT_ONCE, _CELLS_AT_ONCE = 1024, 2**25


@torch.no_grad()
def score(network: nn.Module, features: Tensor) -> Tensor:
    """Logits in evaluation mode, computed a slice at a time and returned on the network's device."""
    training, device = network.training, next(network.parameters()).device
    network.eval()
    parts = features.tensor_split(
        max(1, -(-len(features) // _ROWS_AT_ONCE), min(len(features), features.numel() // _CELLS_AT_ONCE))
    )
    logits = torch.cat([network(part.to(device)) for part in parts])
    network.train(training)
    return logits


def probabilities(network: nn.Module, features: np.ndarray) -> np.ndarray:
    """Rows x classes, from a network on the CPU."""
    return score(network, torch.from_numpy(features)).softmax(1).numpy()
