"""Sift: this project's method for wrong labels and rare families. `docs/sift.md` explains it."""

import logging
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from datamodules.constraints import Count, Range, Share, Whole, configurable
from lightning_modules.backbones.mlp import MLP
from lightning_modules.base import Method, Task
from lightning_modules.noise.sift.posterior import Noise, Ridge, class_balance, fit_ridge
from lightning_modules.noise.sift.ridge import NEVER, WithRidge, novelty_score

log = logging.getLogger(__name__)

_STEPS, _CALIBRATED_CELLS, _HELD_OUT, _ENOUGH_BATCHES = 6, 2**21, 0.1, 32


@configurable
class Sift(Method):
    """Estimate every row's true class, fit a ridge classifier to that, and train the network on it too.

    `opinion` is that estimate. `conf/method/sift.yaml` describes each argument.
    """

    rounds: Whole = 4
    penalty: Annotated[float, Range(0.01)] = 5.0
    sifting_balance: Share = 0.5
    final_penalty: Annotated[float, Range(0.01)] = 30.0
    balance: Share = 1.0
    epoch_share: Share = 0.15
    batch_growth: Count = 8

    relabels = True
    estimates_noise = True

    def __post_init__(self) -> None:
        super().__post_init__()
        width, is_raw = self.data.features.shape[1], self.data.features.dtype == torch.int16
        self.backbone: WithRidge = WithRidge(self.backbone, width, self.data.class_count, is_raw)
        self._row_state.clear()  # No step changes `opinion`.

    @classmethod
    def saved_spec(cls, task: Task) -> dict[str, Any]:
        return {**task.backbone, "ridge": "raw" if task.data.features.dtype == torch.int16 else "features"}

    @torch.no_grad()
    def before_training(self, fit: Callable[[Method], None]) -> None:
        features, given, embedding = self.data.features, self.data.labels, self.backbone.embedding
        order = torch.randperm(len(given))
        held = order[: int(_HELD_OUT * len(order)) or 1]
        embedding.fit(features, order[len(held) :])
        embedded = torch.empty(len(given), embedding.size)
        for rows in embedding.parts(torch.arange(len(given)), features.shape[1]):
            embedded[rows] = embedding(features[rows])

        soft, noise = self.opinion.scatter_(1, given[:, None], 1), Noise.guess(given, self.data.class_count)
        sample, trusted = order[: max(4096, _CALIBRATED_CELLS // soft.shape[1])], self.data.trusted
        for number in range(self.rounds):
            scores = fit_ridge(embedded, soft, self.penalty, self.sifting_balance).scores
            for _ in range(_STEPS if number else 2 * _STEPS):
                noise = noise.improved(scores[sample], given[sample])
            self.opinion = soft = noise.posterior(scores, given)
            soft[trusted] = one_hot(given[trusted], soft.shape[1]).float()
        log.info("About %.1f%% of the labels are wrong.", 100 * (1 - soft.gather(1, given[:, None]).mean()))
        self._keep(fit_ridge(embedded, soft, self.final_penalty, self.balance), sample, held)

    def _keep(self, ridge: Ridge, sample: Tensor, held: Tensor) -> None:
        """Store the classifier, with the temperature and the novelty scores that its left-out scores show."""
        targets, model = self.opinion[sample] * class_balance(self.opinion, self.balance), self.backbone
        temperatures = torch.logspace(0, 2, 21)
        losses = torch.stack([cross_entropy(own * ridge.scores[sample], targets) for own in temperatures])
        model.weights, model.spread, model.temperature = ridge.weights, ridge.spread, temperatures[losses.argmin()]
        found, order = novelty_score(ridge.scores[held], ridge.leverage[held]).sort()
        shares = (self.opinion[held] @ class_balance(self.opinion, self.balance / 2))[order].cumsum(0)
        levels = torch.linspace(0, float(shares[-1]) * (1 + 1 / len(held)), len(model.usual))
        model.usual = torch.cat([found, found.new_tensor([NEVER])])[torch.searchsorted(shares, levels)]

    def batches(self) -> Sequence[Any]:
        """A sample in which the classes are balanced, as rare rows would be too seldom seen for weights to do it."""
        self.class_weight = class_balance(self.opinion, self.balance)
        count = max(self.batch_size, int(self.epoch_share * len(self.data)))
        shares = (self.opinion @ self.class_weight).double().cumsum(0)
        draws = torch.rand(count, dtype=torch.float64, device=self.device) * shares[-1]
        growth = self.batch_growth if isinstance(self.backbone.network, MLP) else 1  # Others would need much memory.
        grown = min(max(self.batch_size, -(-count // _ENOUGH_BATCHES)), growth * self.batch_size)
        return self.in_batches(torch.searchsorted(shares, draws).clamp(max=len(shares) - 1), grown)

    def step(self, batch: Any) -> Tensor:
        targets = self.opinion[batch] * self.class_weight
        logits = self.backbone.network(self.data.gather(batch)[0])
        return cross_entropy(logits, targets / targets.sum(1, keepdim=True))
