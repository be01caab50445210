"""Differential Training: Xu, Li and Deng (NDSS 2021). A re-creation from its description: no code is published."""

import logging
import warnings
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors
from sklearn.svm import OneClassSVM
from torch import Tensor
from torch.nn.functional import cross_entropy

from datamodules.constraints import Count, Share, configurable
from datamodules.errors import InputError
from datamodules.training_rows import TrainingRows
from lightning_modules.backbones.scoring import score
from lightning_modules.base import Method, Task
from lightning_modules.relabelling import Relabelling

log = logging.getLogger(__name__)

_FOLDS, _FEWEST_ROWS = 5, 10
_CALM_CHANGE, _CALM_ROUNDS = 0.005, 3


def outliers(vectors: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Flag the rows that at least three of five detectors put in their top `share`."""
    neighbours = min(20, len(vectors) // 2)
    with warnings.catch_warnings(action="ignore"):  # Duplicate rows are normal here.
        components = PCA(1, random_state=seed).fit(vectors)
        oddness = [
            -IsolationForest(random_state=seed).fit(vectors).score_samples(vectors),
            -LocalOutlierFactor(neighbours).fit(vectors).negative_outlier_factor_,
            -OneClassSVM().fit(vectors).score_samples(vectors),
            NearestNeighbors(n_neighbors=neighbours).fit(vectors).kneighbors()[0][:, -1],
            np.square(vectors - components.inverse_transform(components.transform(vectors))).sum(1),
        ]
    ranks = np.argsort(np.argsort(-np.array(oddness), kind="stable"))
    return (ranks < round(share * len(vectors))).sum(0) >= 3


class _Watcher(Method):
    """A throwaway network that records its logits on some rows, after each of its last `records` epochs."""

    def __init__(self, task: Task, watched: Tensor, records: int) -> None:
        super().__init__(task)
        self.watched, self.records = watched, records
        self.logits: list[Tensor] = []

    def after_epoch(self) -> None:
        if self.current_epoch >= self.max_epochs - self.records:
            self.logits.append(score(self.backbone, self.watched).cpu())


@configurable
class DifferentialTraining(Relabelling):
    """Flips binary labels whose losses look odd under one network trained on all rows and one on a subset.

    Each round draws the subset, estimates the noise rate by cross-validation, lets outlier detectors
    flag that share of the subset's loss histories, and flips some of the flagged labels. That is seven
    trainings. It stops when the estimate has settled. The constants and the five detectors (the paper
    has 13) are this project's choices.
    """

    subset_share: Share = 0.1
    round_epochs: Count = 20
    flip_chance: Share = 0.5
    rounds: Count = 30

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.data.class_count != 2 or len(self.data) < _FEWEST_ROWS:
            raise InputError(
                f"method=differential_training flips binary labels: it needs 2 classes and {_FEWEST_ROWS} rows, "
                f"and the data has {self.data.class_count} and {len(self.data)}."
            )

    def clean(self, fit: Callable[[Method], None]) -> Tensor:
        rng, labels, rates = np.random.default_rng([self.seed, 2]), self.data.labels.clone(), []
        task = replace(self.task, max_epochs=min(self.round_epochs, self.max_epochs), settings=self.shared_settings())

        def history(trained: Tensor, watched: Tensor, records: int) -> Tensor:
            """Watched rows x classes x epochs."""
            data = TrainingRows(self.data.features[trained], labels[trained], 2)
            own = replace(task, data=data, seed=int(rng.integers(2**31)))
            fit(watcher := _Watcher(own, self.data.features[watched], records))
            return torch.stack(watcher.logits, 2)

        for number in range(self.rounds):
            order = torch.from_numpy(rng.permutation(len(labels)))
            subset, folds = order[: max(_FEWEST_ROWS, int(self.subset_share * len(order)))], order.tensor_split(_FOLDS)
            logits = torch.cat([history(rows, subset, task.max_epochs) for rows in (order, subset)], 2)
            losses = cross_entropy(logits, labels[subset, None].expand(-1, logits.shape[2]), reduction="none")
            held_out = [history(order[~torch.isin(order, fold)], fold, 1) for fold in folds]
            rates.append(float((torch.cat(held_out).argmax(1)[:, 0] != labels[order]).float().mean()))
            flagged = outliers(losses.nan_to_num().numpy(), min(max(rates[-1], 0.01), 0.5), int(rng.integers(2**31)))
            flipped = subset[flagged & (rng.random(len(subset)) < self.flip_chance)]
            labels[flipped] = 1 - labels[flipped]
            log.info("Round %d: noise rate about %.3f, %d labels flipped", number + 1, rates[-1], len(flipped))
            if len(rates) > _CALM_ROUNDS and np.abs(np.diff(rates[-_CALM_ROUNDS - 1 :])).max() < _CALM_CHANGE:
                break
        return labels
