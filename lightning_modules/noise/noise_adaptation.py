"""The noise-adaptation layer, "simple" model: Goldberger and Ben-Reuven (ICLR 2017)."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from datamodules.constraints import Count, configurable
from lightning_modules.base import Method
from lightning_modules.transitions import channel_loss, pair_counts


def confusion_logits(predicted: Tensor, given: Tensor, classes: int) -> Tensor:
    """ln(P(given | predicted) + 1e-8). A class that is never predicted gets the identity's row."""
    counts = pair_counts(predicted, given, classes)
    counts += (counts.sum(1) == 0).diag()
    return (counts / counts.sum(1, keepdim=True) + 1e-8).log()


@configurable
class NoiseAdaptation(Method):
    """Cross-entropy for `warm_up_epochs`, then -ln (p T)_y with T learnt from the warm-up's confusion matrix on.

    Prediction uses p alone, and T is never inverted. The authors end the warm-up by early stopping.
    """

    warm_up_epochs: Count = 10

    relabels = True
    idle_parameters = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.transition = nn.Parameter(torch.zeros(self.data.class_count, self.data.class_count))

    def batches(self) -> Sequence[Any]:
        if self.current_epoch == self.warm_up_epochs:
            predicted = self.score_rows().argmax(1)
            self.transition.data.copy_(confusion_logits(predicted, self.data.labels, self.data.class_count))
        return super().batches()

    def loss(self, logits: Tensor, given: Tensor, rows: Tensor) -> Tensor:
        if self.current_epoch < self.warm_up_epochs:
            return super().loss(logits, given, rows)
        return channel_loss(logits, self.transition.log_softmax(1), given)
