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
from lightning_modules.cpu.adam import Adam
from lightning_modules.reweighting import class_counts, class_weights, weighted_mean
from lightning_modules.settings import Settings


@dataclass(frozen=True)
class Task:
    """What a method is given. `new_backbone` returns a freshly initialised network at each call."""

    data: TrainingRows
    new_backbone: Callable[[], nn.Module]
    settings: Settings
    seed: int


class Method(LightningModule):
    """Cross-entropy on shuffled batches. A method overrides `loss`, or `batches` and `step`.

    An epoch's randomness comes from the seed and the epoch's number, and all state is in parameters
    and buffers. So a resumed run equals an unbroken one.

    Attributes:
        class_weight: This epoch's weight for each given label.
        opinion: Rows x classes. The sum of the probabilities that each training row has been given.
        kept: For a method that selects rows, those whose labels it trusts this epoch.
    """

    class_weight: Tensor
    opinion: Tensor
    kept: Tensor | None = None

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.data, self.settings, self.seed = task.data, task.settings, task.seed
        self.backbone = task.new_backbone()
        self.register_buffer("opinion", torch.zeros(len(self.data), self.data.class_count))
        self._tracked: dict[str, MeanMetric] = {}

    def loss(self, logits: Tensor, given: Tensor, rows: Tensor) -> Tensor:
        """One loss for each row of a batch. `rows` are row numbers, for methods with per-row state."""
        return cross_entropy(logits, given, reduction="none")

    def batches(self) -> Sequence[Any]:
        """This epoch's batches: every row once, in near-equal parts so that none is tiny."""
        order = torch.randperm(len(self.data), device=self.device)
        return order.tensor_split(-(-len(order) // self.settings.batch_size))

    def step(self, batch: Any) -> Tensor:
        """The loss of one batch from `batches`."""
        features, given = self.data.gather(batch)
        logits = self.backbone(features)
        self.remember(batch, logits)
        return self.balanced(self.loss(logits, given, batch), given)

    def balanced(self, losses: Tensor, given: Tensor) -> Tensor:
        """The mean of per-row losses, weighted by class once re-weighting has begun."""
        return weighted_mean(losses, self.class_weight[given])

    def weights_for(self, labels: Tensor, counted: Tensor | None = None) -> Tensor:
        """This epoch's class weights for a set of labels, or for those flagged in `counted`."""
        counts = class_counts(labels, self.data.class_count, counted)
        return class_weights(counts, self.settings.beta_at(self.current_epoch))

    def remember(self, rows: Tensor, logits: Tensor) -> None:
        """Add predictions for distinct rows to `opinion`, from which `suspects.csv` is ranked.

        A network fits right labels before it memorises wrong ones, so the sum over training tells
        them apart where the last epoch cannot.
        """
        self.opinion.index_add_(0, rows, logits.detach().softmax(1))

    def track(self, name: str, value: Tensor) -> None:
        """Log the epoch's mean of `value` as `train/NAME`."""
        if name not in self._tracked:
            self._tracked[name] = MeanMetric(nan_strategy="disable").to(self.device)
        self._tracked[name].update(value.detach())

    def on_fit_start(self) -> None:
        self.data.place(self.device, next(self.backbone.parameters()).dtype)

    def on_train_epoch_start(self) -> None:
        torch.manual_seed(int(np.random.SeedSequence([self.seed, self.current_epoch + 1]).generate_state(1)[0]))
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = self.settings.lr_at(self.current_epoch)
        self.class_weight = self.weights_for(self.data.labels)
        self.data.plan = self.batches()

    def training_step(self, number: int) -> Tensor:
        loss = self.step(self.data.plan[number])
        self.track("loss", loss)
        return loss

    def on_train_epoch_end(self) -> None:
        for name, metric in self._tracked.items():
            if metric.update_called:
                self.log(f"train/{name}", metric.compute())
                metric.reset()
        self.log("step", float(self.current_epoch))  # Lightning takes this as the x-axis.

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return Adam(self.parameters(), self.settings.lr, weight_decay=self.settings.weight_decay, fused=True)
