"""Early-learning regularisation: Liu et al. (NeurIPS 2020)."""

from torch import Tensor

from datamodules.constraints import NonNegative, Share, configurable
from lightning_modules.base import Method


@configurable
class ELR(Method):
    """CE + strength x ln(1 - <t, p>), where a row's target t is a running mean of its predictions.

    As in the authors' code, t starts at 0 with no bias correction, and is updated before it is used.
    The loss can be negative.
    """

    strength: NonNegative = 1.0
    momentum: Share = 0.7

    relabels = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.targets: Tensor
        self.register_row_state("targets", self.data.class_count)

    def loss(self, logits: Tensor, given: Tensor, rows: Tensor) -> Tensor:
        p = logits.softmax(1).clamp(1e-4, 1 - 1e-4)
        targets = self.targets[rows].lerp((p / p.sum(1, keepdim=True)).detach(), 1 - self.momentum)
        self.targets[rows] = targets
        return super().loss(logits, given, rows) + self.strength * (-(targets * p).sum(1)).log1p()
