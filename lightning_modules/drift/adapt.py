"""ADAPT (RAID 2025, arXiv 2507.08597), MORPH's successor."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from datamodules.constraints import NonNegative, Range, Share, configurable
from datamodules.oracle import Labelled, Month
from lightning_modules.augment import Marginals
from lightning_modules.backbones.scoring import score
from lightning_modules.drift.network import Adaptive, Network
from lightning_modules.drift.static import Update

_ROWS_AT_ONCE = 4096


def pseudo_labels(
    probability: np.ndarray, benign_threshold: float, malware_threshold: float, blend: float
) -> np.ndarray:
    """0, 1, or -1 for none. Each side's threshold is blended with the mean probability of malware on that side."""
    labels, low = np.full(len(probability), -1), probability < 0.5
    if low.any():
        labels[probability <= blend * probability[low].mean() + (1 - blend) * (1 - benign_threshold)] = 0
    if not low.all():
        labels[probability >= blend * probability[~low].mean() + (1 - blend) * malware_threshold] = 1
    return labels


@configurable
class Expanded(Network):
    """Cross-entropy on the rows, one altered copy of each, and one mixture of each with a random partner.

    A copy has `mask_share` of its cells from rows of its class. With `filtered`, and in updates, it is kept
    only if the network at the start predicts its label. Copies and mixtures are drawn once, and made from
    those draws in each step.
    """

    mask_share: Share = 0.1
    alpha: Annotated[float, Range(1e-6)] = 0.2
    filtered: bool = False

    @cached_property
    def marginals(self) -> Marginals:
        return Marginals(self.data.features, self.seed, self.data.labels)

    @cached_property
    def draws(self) -> tuple[Tensor, Tensor, Tensor]:
        """For each row: how its copy is made, its partner, and its own weight in the mixture."""
        rng, count = np.random.default_rng(self.seed), len(self.data)
        random = torch.Generator(self.device).manual_seed(self.seed + 1)
        copies = self.marginals.picks(torch.arange(count, device=self.device), random)
        partners, weights = rng.integers(count, size=count), rng.beta(self.alpha, self.alpha, count).astype(np.float32)
        return copies, torch.from_numpy(partners).to(self.device), torch.from_numpy(weights).to(self.device)

    @cached_property
    def copied(self) -> Tensor:
        """The rows whose copies are kept."""
        if not self.filtered and not self.is_updating:
            return torch.arange(len(self.data), device=self.device)

        def predicted(picks: Tensor) -> Tensor:
            copies = (self.marginals.made((part, self.mask_share)) for part in picks.split(_ROWS_AT_ONCE))
            return torch.cat([score(self.backbone, rows).argmax(1) for rows in copies])

        return (self.replicas.divided(predicted, self.draws[0]) == self.data.labels).nonzero().ravel()

    def teardown(self, stage: str) -> None:
        """The next training has other rows."""
        super().teardown(stage)
        for name in ("marginals", "draws", "copied"):
            vars(self).pop(name, None)

    def batches(self) -> Sequence[Any]:
        """Each batch has its share of the rows, of the copies and of the mixtures."""
        rows = torch.arange(len(self.data), device=self.device)
        kinds = [kind[torch.randperm(len(kind), device=self.device)] for kind in (rows, self.copied, rows)]
        steps = min(len(rows), -(-sum(map(len, kinds)) // self.batch_size))
        return list(zip(*(kind.tensor_split(steps) for kind in kinds), strict=True))

    def step(self, batch: Any) -> Tensor:
        (plain, copied, mixed), (copies, partners, weights) = batch, self.draws
        features, labels = self.data.gather(torch.cat([plain, copied, mixed, partners[mixed]]))
        features[len(plain) : len(plain) + len(copied)] = self.marginals.made((copies[copied], self.mask_share))

        def mix(values: Tensor) -> Tensor:
            whole, own, other = values.split([len(plain) + len(copied), len(mixed), len(mixed)])
            return torch.cat([whole, other.lerp(own, weights[mixed, None].to(values.dtype))])

        logits = self.backbone(features, [len(features) - len(mixed)], mix)
        self.remember(plain, logits[: len(plain)])
        return cross_entropy(logits, mix(one_hot(labels, self.data.class_count).float()))


@configurable
class Adapt(Expanded, Adaptive):
    """Each month, train by `Expanded` on the initial rows and this month's `pseudo_labels`.

    Departures from the authors' code: a copy has each cell replaced with probability `mask_share`, not an exact
    count of them; and the scaling stays that of the initial rows, for which the network's weights were learnt.
    """

    benign_threshold: Share = 0.95
    malware_threshold: Share = 0.95
    blend: Share = 0.5
    lr: NonNegative = 1e-4
    epoch_share: Share = 0.2

    def adapt(self, month: Month, probabilities: np.ndarray) -> Update:
        labels = pseudo_labels(probabilities[:, 1], self.benign_threshold, self.malware_threshold, self.blend)
        pool = self.initial + Labelled(month.features, labels, labels)[labels >= 0]
        self.learn_from(pool, month.rng, self.lr, max(1, round(self.epoch_share * self.max_epochs)))
        return Update(len(pool) - len(self.initial))
