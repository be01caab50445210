"""MORPH: Alam et al., "MORPH: Towards Automated Concept Drift Adaptation for Malware Detection" (2024)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from datamodules.constraints import Count, NonNegative, Share, configurable
from datamodules.oracle import Labelled, Month
from lightning_modules.drift.active import Active
from lightning_modules.drift.network import Adaptive
from lightning_modules.drift.static import Update


def select(
    logits: np.ndarray, malware_threshold: float, benign_threshold: float, cap: int | None, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Algorithm 1, on each row's logit of malware: the rows to call benign, and as many to call malware.

    Malware is drawn at random above its threshold, so that drifted rows are among it. Benign rows are the
    most confident above theirs. Logits keep the order of rows whose probabilities round to 0.
    """
    probability = torch.from_numpy(logits).double().sigmoid().numpy()
    malware = rng.permutation(np.flatnonzero((logits > 0) & (probability > malware_threshold)))[:cap]
    benign = np.flatnonzero((logits <= 0) & (1 - probability > benign_threshold))
    benign = benign[np.argsort(logits[benign], kind="stable")[: len(malware)]]
    return benign, malware[: len(benign)]


@configurable
class MorphPaper(Active, Adaptive):
    """Each month, fine-tune on pseudo-labels from `select` beside the labelled rows, with no check on the result.

    With `labels_per_month`, active learning comes first, and the rows left over are pseudo-labelled
    (Figure 9). With `alternate` the two take turns (Figure 8). An earlier month's pseudo-labels are not
    kept. `conf/method/morph_paper.yaml` describes each field.
    """

    malware_threshold: Share = 0.6
    benign_threshold: Share = 0.0
    cap: Count | None = None
    pseudo_weight: NonNegative = 1.0
    pseudo_lr: NonNegative = 1e-4
    pseudo_epochs: Count = 1
    paired_rows: Count | None = None
    alternate: bool = False

    needs_labels = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._labelled = 0  # During an update on pseudo-labels, how many of the first rows have real ones.

    def batches(self) -> Sequence[Any]:
        """Every labelled row once, each with a pseudo-labelled one. Those repeat only once all have been used."""
        if not (count := self._labelled):
            return super().batches()
        others = len(self.data) - count
        passes = [torch.randperm(others, device=self.device) for _ in range(-(-count // others))]
        sides = torch.randperm(count, device=self.device), count + torch.cat(passes)[:count]
        return list(zip(*(side.tensor_split(-(-count // self.batch_size)) for side in sides), strict=True))

    def step(self, batch: Any) -> Tensor:
        """L = L_s + lambda L_u, or without pseudo-labels L_s alone."""
        if not self._labelled:
            return super().step(batch)
        features, labels = self.data.gather(torch.cat(batch))
        labelled, pseudo = cross_entropy(self.backbone(features), labels, reduction="none").chunk(2)
        return labelled.mean() + self.pseudo_weight * pseudo.mean()

    def adapt(self, month: Month, probabilities: np.ndarray) -> Update:
        if month.labels_left and not (self.alternate and month.number % 2):
            super().adapt(month, probabilities)
            if self.alternate:
                return Update()
        return self.self_train(month, self.logits(month.features))

    def logits(self, features: np.ndarray) -> np.ndarray:
        """Each row's logit of malware."""
        return np.asarray(self.outputs(features).diff().ravel().cpu().numpy())

    def replayable(self) -> np.ndarray:
        """The initial rows that pseudo-labelled ones may be paired with."""
        return np.arange(len(self.initial))

    def self_train(self, month: Month, logits: np.ndarray) -> Update:
        """Fine-tune on pseudo-labels for the rows that the oracle has not labelled."""
        unknown, rng = np.flatnonzero(~month.asked), month.rng
        sides = select(logits[unknown], self.malware_threshold, self.benign_threshold, self.cap, rng)
        if not len(sides[0]):
            return Update(note="no rows of both kinds pass the thresholds")
        replayed = rng.permutation(self.replayable())[: self.paired_rows]
        labelled = len(replayed) + len(self.queried)
        used = rng.permutation(2 * len(sides[0]))[: labelled * self.pseudo_epochs]
        labels = (used >= len(sides[0])).astype(np.int64)
        pseudo = Labelled(month.features[unknown[np.concatenate(sides)[used]]], labels, labels)
        rows = self.initial[replayed] + (self.queried + pseudo)
        del pseudo  # Up to half a gigabyte at EMBER's size.
        self._labelled = labelled
        try:
            self.learn_from(rows, rng, self.pseudo_lr, self.pseudo_epochs)
        finally:
            self._labelled = 0
        return Update(len(used))
