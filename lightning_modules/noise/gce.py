"""Generalised cross-entropy: Zhang and Sabuncu (NeurIPS 2018)."""

from torch import Tensor
from torch.nn.functional import cross_entropy

from datamodules.constraints import Share, configurable
from lightning_modules.base import Method


def gce_loss(logits: Tensor, given: Tensor, q: float) -> Tensor:
    """(1 - p_y^q) / q for each row, through ln p_y: a direct power has an infinite gradient at 0."""
    losses = cross_entropy(logits, given, reduction="none")
    return -(-q * losses).expm1() / q if q else losses


@configurable
class GCE(Method):
    """A loss between cross-entropy (q = 0) and absolute error (q = 1). The paper's truncation is not used."""

    q: Share = 0.1

    relabels = True

    def loss(self, logits: Tensor, given: Tensor, rows: Tensor) -> Tensor:
        return gce_loss(logits, given, self.q)
