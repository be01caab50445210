"""MentorMix: Jiang et al., "Beyond Synthetic Noise: Deep Learning on Controlled Noisy Labels" (2020)."""

from typing import Annotated

import torch
from torch import Tensor, nn
from torch.distributions import Beta
from torch.nn.functional import cross_entropy, one_hot

from datamodules.constraints import Range, Share, configurable
from lightning_modules.backbones.scoring import score
from lightning_modules.base import Method


def draw_mixture(trusted: Tensor, alpha: float) -> tuple[Tensor, Tensor]:
    """Each row's partner, from softmax(trusted); and its own share, which is the larger side if it is trusted."""
    partners = torch.multinomial(trusted.float().softmax(0), len(trusted), replacement=True)
    shape = torch.full(trusted.shape, float(alpha), device=trusted.device)
    larger = 0.5 + (Beta(shape, shape, validate_args=False).sample() - 0.5).abs()
    return partners, torch.where(trusted, larger, 1 - larger)


@configurable
class MentorMix(Method):
    """Mixup that leans towards rows whose loss is under a running percentile.

    That threshold stands in for the authors' pre-trained LSTM mentor, as they suggest. Every row is
    trusted in the first `burn_in` of the steps. `second_weighting` also drops mixed rows with a large loss.
    """

    percentile: Share = 0.8
    alpha: Annotated[float, Range(1e-3)] = 2.0
    burn_in: Share = 0.09
    second_weighting: bool = False

    relabels = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.limits = nn.Buffer(torch.zeros(2))

    def trust(self, losses: Tensor, stage: int) -> Tensor:
        """Move the limit of this stage, 0 or 1, halfway to the batch's percentile, and flag the rows under it."""
        self.limits[stage].lerp_(losses.quantile(self.percentile), 0.5)
        step, steps = self.steps_taken()
        return (losses < self.limits[stage]) | (step < self.burn_in * steps)

    def step(self, batch: Tensor) -> Tensor:
        features, given = self.data.gather(batch)
        plain = score(self.backbone, features)  # In evaluation mode, so BatchNorm's statistics stay put.
        self.remember(batch, plain)
        trusted = self.trust(self.loss(plain, given, batch), 0)
        self.track("trusted", trusted.float().mean())
        partners, shares = draw_mixture(trusted, self.alpha)

        def mix(rows: Tensor) -> Tensor:
            return rows.index_select(0, partners).lerp(rows, shares[:, None].to(rows.dtype))

        targets = mix(one_hot(given, self.data.class_count).float())
        losses = cross_entropy(self.backbone(features, mix=mix), targets, reduction="none")
        if self.second_weighting:
            losses = losses * self.trust(losses.detach(), 1)
        return self.weighted_mean(losses, (targets * self.class_weight).sum(1))
