"""MORPH: Alam et al., "MORPH: Towards Automated Concept Drift Adaptation for Malware Detection" (2024)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from datamodules.errors import check_choice, check_number, check_whole
from datamodules.oracle import Labelled, Month
from lightning_modules.base import Method, Task
from lightning_modules.drift.active import Active
from lightning_modules.drift.static import Update


def select(
    odds: np.ndarray, malware_threshold: float, benign_threshold: float, cap: int | None, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Algorithm 1, on each row's log-odds of malware: the rows to call benign, and as many to call malware.

    Malware is drawn at random above its threshold, so that drifted rows are among it. Benign rows are the
    most confident above theirs. Log-odds keep the order of rows whose probabilities round to 0.
    """
    chance = torch.from_numpy(odds).double().sigmoid().numpy()
    malware = rng.permutation(np.flatnonzero((odds > 0) & (chance > malware_threshold)))[:cap]
    benign = np.flatnonzero((odds <= 0) & (1 - chance > benign_threshold))
    benign = benign[np.argsort(odds[benign], kind="stable")[: len(malware)]]
    return benign, malware[: len(benign)]


class Paired(Method):
    """L = L_s + lambda L_u, on as many pseudo-labelled rows as labelled ones. The first `labelled` rows are those."""

    def __init__(self, task: Task, labelled: int, pseudo_weight: float) -> None:
        super().__init__(task)
        self.labelled, self.pseudo_weight = labelled, pseudo_weight

    def batches(self) -> Sequence[Any]:
        """Every labelled row once. Pseudo-labelled rows repeat only once all have been used."""
        count, others = self.labelled, len(self.data) - self.labelled
        passes = [torch.randperm(others, device=self.device) for _ in range(-(-count // others))]
        sides = torch.randperm(count, device=self.device), count + torch.cat(passes)[:count]
        return list(zip(*(side.tensor_split(-(-count // self.settings.batch_size)) for side in sides), strict=True))

    def step(self, batch: Any) -> Tensor:
        features, labels = self.data.gather(torch.cat(batch))
        labelled, pseudo = cross_entropy(self.backbone(features), labels, reduction="none").chunk(2)
        return labelled.mean() + self.pseudo_weight * pseudo.mean()


@dataclass(kw_only=True)
class Morph(Active):
    """Each month, fine-tune on pseudo-labels from `select` beside the labelled rows, with no check on the result.

    With `labels_per_month`, active learning comes first, and the rows left over are pseudo-labelled
    (Figure 9). With `alternate` the two take turns (Figure 8). An earlier month's pseudo-labels are not
    kept. `conf/method/morph_paper.yaml` describes each field.
    """

    needs, detects = "network", True

    malware_threshold: float
    benign_threshold: float
    cap: int | None
    pseudo_weight: float
    pseudo_lr: float
    pseudo_epochs: int
    paired_rows: int | None
    alternate: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("method.malware_threshold", self.malware_threshold, 0, 1)
        check_number("method.benign_threshold", self.benign_threshold, 0, 1)
        for key, limit in [("method.cap", self.cap), ("method.paired_rows", self.paired_rows)]:
            if limit is not None:
                check_whole(key, limit, 1)
        check_number("method.pseudo_weight", self.pseudo_weight, 0)
        check_number("method.pseudo_lr", self.pseudo_lr, 0)
        check_whole("method.pseudo_epochs", self.pseudo_epochs, 1)
        check_choice("method.alternate", self.alternate, [True, False])

    def adapt(self, month: Month, chances: np.ndarray) -> Update:
        if month.labels_left and not (self.alternate and month.number % 2):
            super().adapt(month, chances)
            if self.alternate:
                return Update()
        return self.self_train(month, self.odds(month.features))

    def odds(self, features: np.ndarray) -> np.ndarray:
        """Each row's log-odds of malware."""
        return np.asarray(self.model.outputs(features).diff().ravel().cpu().numpy())

    def replayable(self) -> np.ndarray:
        """The initial rows that pseudo-labelled ones may be paired with."""
        return np.arange(len(self.initial))

    def self_train(self, month: Month, odds: np.ndarray) -> Update:
        """Fine-tune on pseudo-labels for the rows that the oracle has not labelled."""
        unknown, rng = np.flatnonzero(~month.asked), month.rng
        sides = select(odds[unknown], self.malware_threshold, self.benign_threshold, self.cap, rng)
        if not len(sides[0]):
            return Update(note="no rows of both kinds pass the thresholds")
        replayed = rng.permutation(self.replayable())[: self.paired_rows]
        labelled = len(replayed) + len(self.bought)
        used = rng.permutation(2 * len(sides[0]))[: labelled * self.pseudo_epochs]
        labels = (used >= len(sides[0])).astype(np.int64)
        pseudo = Labelled(month.features[unknown[np.concatenate(sides)[used]]], labels, labels)
        rows = self.initial[replayed] + (self.bought + pseudo)
        del pseudo  # Up to half a gigabyte at EMBER's size.
        paired = partial(Paired, labelled=labelled, pseudo_weight=self.pseudo_weight)
        self.model.train(rows, rng, self.pseudo_lr, self.pseudo_epochs, paired)
        return Update(len(used))
