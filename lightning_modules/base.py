"""The base class of every neural method."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torchmetrics import MeanMetric

from datamodules.training_rows import TrainingRows
from lightning_modules.backbones.scoring import score
from lightning_modules.cpu.adam import Adam
from lightning_modules.replicas import Replicas
from lightning_modules.reweighting import class_weights
from lightning_modules.settings import Settings


@dataclass(frozen=True)
class Task:
    """What a method is given. `new_backbone` returns a freshly initialised network at each call."""

    data: TrainingRows
    new_backbone: Callable[[], nn.Module]
    settings: Settings
    epochs: int
    seed: int


class Method(LightningModule):
    """Cross-entropy on shuffled batches. A method overrides `loss`, or `batches` and `step`.

    An epoch's randomness comes from the seed and the epoch's number, and all state is in parameters
    and buffers. So a resumed run equals an unbroken one. Under DDP, buffers are made equal on all
    ranks after each epoch: per-row ones are merged, and other real-valued ones averaged.

    Attributes:
        class_weight: This epoch's weight for each given label.
        opinion: Rows x classes. The sum of the probabilities that each training row has been given.
        kept: For a method that selects rows, those whose labels it trusts this epoch.
        idle_parameters: Whether some steps leave a parameter without gradient, which DDP must be told.
        estimates_noise: Whether `opinion` is each row's probability of each true class.
        relabels: Whether it resists wrong labels, so that a monthly run should take its predictions for the given ones.
    """

    class_weight: Tensor
    opinion: Tensor
    kept: Tensor | None = None
    idle_parameters = estimates_noise = relabels = False

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.data, self.settings, self.epochs, self.seed = task.data, task.settings, task.epochs, task.seed
        self.backbone = task.new_backbone()
        self.replicas = Replicas()
        self._tracked: dict[str, MeanMetric] = {}
        self._row_state: list[str] = []
        self._before_epoch: dict[str, Tensor] = {}
        self.register_row_state("opinion", self.data.class_count)

    # To override.

    def loss(self, logits: Tensor, given: Tensor, rows: Tensor) -> Tensor:
        """One loss for each row of a batch. `rows` are row numbers, for methods with per-row state."""
        return cross_entropy(logits, given, reduction="none")

    def batches(self) -> Sequence[Any]:
        """This epoch's batches: every row once."""
        return self.in_batches(torch.arange(len(self.data), device=self.device))

    def step(self, batch: Any) -> Tensor:
        """The loss of this rank's share of one batch from `batches`."""
        features, given = self.data.gather(batch)
        logits = self.backbone(features)
        self.remember(batch, logits)
        return self.balanced(self.loss(logits, given, batch), given)

    def after_epoch(self) -> None:
        """Update state once all ranks agree on it, before any checkpoint."""

    def before_training(self, fit: Callable[["Method"], None]) -> None:
        """Runs once, on the first rank, and not on resuming. `fit` trains a throwaway method for its epochs."""

    def saved_spec(self, backbone: dict[str, Any]) -> dict[str, Any]:
        """What `backbones.build` needs to make `self.backbone` again, given the `backbone` config."""
        return backbone

    # To call.

    def in_batches(self, rows: Tensor, size: int | None = None) -> Sequence[Tensor]:
        """`rows` shuffled, in near-equal parts so that none is tiny. `size` stands for the batch size."""
        count = -(-len(rows) // (size or self.settings.batch_size))
        return rows[torch.randperm(len(rows), device=self.device)].tensor_split(count)

    def balanced(self, losses: Tensor, given: Tensor, used: Tensor | None = None) -> Tensor:
        """The mean of the `used` rows' losses, weighted by class once re-weighting has begun."""
        return self.weighted_mean(losses, self.class_weight[given] if used is None else self.class_weight[given] * used)

    def weighted_mean(self, losses: Tensor, weights: Tensor) -> Tensor:
        """sum(w l) / sum(w) over the global batch, so that weighting leaves the size of the loss alone."""
        return (losses * weights).sum() / self.replicas.mean(weights.sum())

    def weights_for(self, labels: Tensor, counted: Tensor | None = None) -> Tensor:
        """This epoch's class weights for a set of labels, or for those flagged in `counted`."""
        counts = (labels if counted is None else labels[counted]).bincount(minlength=self.data.class_count)
        return class_weights(counts.double(), self.settings.beta_at(self.current_epoch)).float()

    def register_row_state(self, name: str, *shape: int) -> None:
        """Add a buffer of zeros, `shape` for each training row, in which steps change their own rows."""
        self.register_buffer(name, torch.zeros(len(self.data), *shape))
        self._row_state.append(name)

    def score_rows(self) -> Tensor:
        """Logits of all training rows in evaluation mode."""
        return self.replicas.divided(lambda rows: score(self.backbone, rows), self.data.features)

    def remember(self, rows: Tensor, logits: Tensor) -> None:
        """Add predictions for distinct rows to `opinion`, from which `suspects.csv` is ranked.

        A network fits right labels before it memorises wrong ones, so the sum over training tells
        them apart where the last epoch cannot.
        """
        self.opinion.index_add_(0, rows, logits.detach().softmax(1))

    def track(self, name: str, value: Tensor) -> None:
        """Log the epoch's mean of `value` as `train/NAME`."""
        if name not in self._tracked:
            self._tracked[name] = MeanMetric(nan_strategy="disable", sync_on_compute=False).to(self.device)
        self._tracked[name].update(value.detach())

    def steps_taken(self) -> tuple[int, int]:
        """Steps so far and in all, for a method whose epochs are of one length."""
        return self.global_step, self.epochs * len(self.data.plan)

    # Lightning's hooks.

    def on_fit_start(self) -> None:
        self.replicas = Replicas(self.global_rank, self.trainer.world_size)
        self.data.place(self.device, next(self.backbone.parameters()).dtype)

    def on_train_epoch_start(self) -> None:
        seeds = np.random.SeedSequence([self.seed, self.current_epoch + 1]).generate_state(1 + self.replicas.count)
        torch.manual_seed(int(seeds[0]))
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = self.settings.lr_at(self.current_epoch)
        self.class_weight = self.weights_for(self.data.labels)
        self.data.plan = self.batches()
        if self.replicas.count > 1:
            torch.manual_seed(int(seeds[1 + self.replicas.rank]))  # Each rank augments differently.
            self._before_epoch = {name: self.get_buffer(name).clone() for name in self._row_state}

    def training_step(self, number: int) -> Tensor:
        loss = self.step(self.replicas.share(self.data.plan[number]))
        self.track("loss", loss)
        return loss

    def on_train_epoch_end(self) -> None:
        if self.replicas.count > 1:
            for name, buffer in self.named_buffers():
                if name in self._row_state:
                    buffer.copy_(self.replicas.merge_rows(self._before_epoch[name], buffer))
                elif buffer.is_floating_point():
                    buffer.copy_(self.replicas.mean(buffer))
        self.after_epoch()
        for name, metric in self._tracked.items():
            if metric.update_called:
                self.log(f"train/{name}", metric.compute(), sync_dist=True)
                metric.reset()
        self.log("step", float(self.current_epoch), sync_dist=True)  # Lightning takes this as the x-axis.

    def configure_optimizers(self) -> torch.optim.Optimizer:
        """Adam. Parameters of the method itself, such as a transition matrix, form a second group with no decay."""
        groups: list[dict[str, Any]] = [
            {"params": [parameter for network in self.children() for parameter in network.parameters()]},
            {"params": list(self.parameters(recurse=False)), "weight_decay": 0.0},
        ]
        return Adam(groups, self.settings.lr, weight_decay=self.settings.weight_decay, fused=True)
