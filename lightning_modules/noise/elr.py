"""Early-learning regularisation: Liu et al. (NeurIPS 2020)."""

from torch import Tensor

from datamodules.errors import check_number
from lightning_modules.base import Method, Task


class ELR(Method):
    """CE + strength x ln(1 - <t, p>), where a row's target t is a running mean of its predictions.

    As in the authors' code, t starts at 0 with no bias correction, and is updated before it is used.
    The loss can be negative.
    """

    relabels = True
    targets: Tensor

    def __init__(self, task: Task, strength: float, momentum: float) -> None:
        super().__init__(task)
        check_number("method.strength", strength, 0)
        check_number("method.momentum", momentum, 0, 1)
        self.strength, self.momentum = strength, momentum
        self.register_row_state("targets", self.data.class_count)

    def loss(self, logits: Tensor, given: Tensor, rows: Tensor) -> Tensor:
        p = logits.softmax(1).clamp(1e-4, 1 - 1e-4)
        targets = self.targets[rows].lerp((p / p.sum(1, keepdim=True)).detach(), 1 - self.momentum)
        self.targets[rows] = targets
        return super().loss(logits, given, rows) + self.strength * (-(targets * p).sum(1)).log1p()
