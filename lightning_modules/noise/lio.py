"""LIO: Zhang, Niu and Sugiyama, "Learning Noise Transition Matrix ... via Total Variation Regularization" (2021)."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.distributions import Dirichlet

from datamodules.constraints import NonNegative, configurable
from lightning_modules.base import Method
from lightning_modules.transitions import channel_loss, pair_counts

_RAMP_STEPS = 400


def total_variation(p: Tensor, q: Tensor) -> Tensor:
    """The mean of ||p - q||_1 / 2 over rows."""
    return (p - q).abs().sum(1).mean() / 2


def updated_concentrations(concentrations: Tensor, counts: Tensor) -> Tensor:
    """The Dirichlet posterior after one step, which slowly forgets."""
    return 0.999 * concentrations + 0.01 * counts


def ramp(step: int, steps: int) -> float:
    """Rises from 0 to 1 over 400 steps (half the run, if it is shorter than 800), then falls to 0."""
    peak = min(_RAMP_STEPS, steps / 2)
    return min(step / peak, (steps - step) / (steps - peak))


@configurable
class LIO(Method):
    """-ln (p T)_y minus `gamma` times the total variation between random pairs of predictions.

    With `estimator` dirichlet, each step draws T from a posterior that counts sampled predictions
    against given labels. With gradient, T is a softmax of parameters with their own learning rate.
    """

    estimator: Literal["dirichlet", "gradient"] = "dirichlet"
    gamma: NonNegative = 0.1
    concentration: NonNegative = 10.0
    transition_lr: NonNegative = 5e-3

    relabels = True

    def __post_init__(self) -> None:
        super().__post_init__()
        same = torch.eye(self.data.class_count)
        if self.estimator == "dirichlet":
            self.concentrations = nn.Buffer(self.concentration * same)
        else:
            self.transition = nn.Parameter((0.5 * same + 0.5 * (1 - same) / (len(same) - 1)).log())

    def on_train_batch_start(self, batch: int, batch_idx: int) -> None:
        if self.owns_schedule:
            self.trainer.optimizers[0].param_groups[1]["lr"] = self.transition_lr * ramp(*self.steps_taken())

    def loss(self, logits: Tensor, given: Tensor, rows: Tensor) -> Tensor:
        p = logits.softmax(1)
        if self.estimator == "gradient":
            log_transition = self.transition.log_softmax(1)
        else:
            drawn = Dirichlet(self.concentrations.clamp(min=1e-6), validate_args=False).sample()
            log_transition = (drawn + 1e-32).log()
            guesses = (p.detach() / torch.empty_like(p).exponential_()).argmax(1)  # One draw from each row of p.
            counts = self.replicas.total(pair_counts(guesses, given, self.data.class_count))
            self.concentrations.copy_(updated_concentrations(self.concentrations, counts))
        pairs = (p.index_select(0, side) for side in torch.randint(len(p), (2, len(p)), device=p.device))
        return channel_loss(logits, log_transition, given) - self.gamma * total_variation(*pairs)
