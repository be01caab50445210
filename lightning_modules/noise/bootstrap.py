"""Bootstrapping: Reed et al., "Training Deep Neural Networks on Noisy Labels with Bootstrapping" (2014)."""

from torch import Tensor
from torch.nn.functional import nll_loss

from datamodules.constraints import Share, configurable
from lightning_modules.base import Method


def bootstrap_loss(logits: Tensor, given: Tensor, prediction_weight: float, hard: bool) -> Tensor:
    """(1 - w) CE + w H(p) for each row; the hard variant has -ln max p for the entropy H."""
    log_p = logits.log_softmax(1)
    # The gradient has to flow through both factors: with a detached target this is only scaled CE.
    own = -log_p.amax(1) if hard else -(log_p.exp() * log_p).sum(1)
    return (1 - prediction_weight) * nll_loss(log_p, given, reduction="none") + prediction_weight * own


@configurable
class Bootstrap(Method):
    """Trains on a blend of the given label and the network's own prediction.

    MORSE does not say which variant it ran. The default is the soft one.
    """

    prediction_weight: Share = 0.25
    hard: bool = False

    relabels = True

    def loss(self, logits: Tensor, given: Tensor, rows: Tensor) -> Tensor:
        return bootstrap_loss(logits, given, self.prediction_weight, self.hard)
