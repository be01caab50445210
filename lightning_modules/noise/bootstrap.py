"""Bootstrapping: Reed et al., "Training Deep Neural Networks on Noisy Labels with Bootstrapping" (2014)."""

from torch import Tensor
from torch.nn.functional import nll_loss

from datamodules.errors import check_choice, check_number
from lightning_modules.base import Method, Task


def bootstrap_loss(logits: Tensor, given: Tensor, prediction_weight: float, hard: bool) -> Tensor:
    """(1 - w) CE + w H(p) for each row; the hard variant has -ln max p for the entropy H."""
    log_p = logits.log_softmax(1)
    # The gradient has to flow through both factors: with a detached target this is only scaled CE.
    own = -log_p.amax(1) if hard else -(log_p.exp() * log_p).sum(1)
    return (1 - prediction_weight) * nll_loss(log_p, given, reduction="none") + prediction_weight * own


class Bootstrap(Method):
    """Trains on a blend of the given label and the network's own prediction.

    MORSE does not say which variant it ran. The default is the soft one.
    """

    relabels = True

    def __init__(self, task: Task, prediction_weight: float, hard: bool) -> None:
        super().__init__(task)
        check_number("method.prediction_weight", prediction_weight, 0, 1)
        check_choice("method.hard", hard, [True, False])
        self.prediction_weight, self.hard = prediction_weight, hard

    def loss(self, logits: Tensor, given: Tensor, rows: Tensor) -> Tensor:
        return bootstrap_loss(logits, given, self.prediction_weight, self.hard)
