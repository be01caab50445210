"""Training curves that need answers which a method may not see."""

from typing import cast

import numpy as np
import torch
from pytorch_lightning import Callback, LightningModule, Trainer

from datamodules.constraints import Count, check_fields, configurable
from datamodules.metrics.class_scores import ClassScores
from lightning_modules.backbones.scoring import score
from lightning_modules.base import Method


@configurable
class Curves(Callback):
    """Logs the kept rows' purity each epoch, and recall on a sample of test rows now and then.

    The curves are for looking at. Nothing in a run depends on them.
    """

    every_n_epochs: Count = 10
    rows: Count = 1000

    def __post_init__(self) -> None:
        check_fields(self, "callbacks.curves")

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        prepared = trainer.datamodule.prepared  # type: ignore[attr-defined]
        self.splits = splits = prepared.splits
        sample = np.random.default_rng(0).permutation(len(splits.test.labels))[: self.rows]
        self.features = torch.from_numpy(prepared.scaler(splits.test.select(sample).features))
        self.labels = splits.test.labels[sample]

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not trainer.is_global_zero:
            return
        method, splits, values = cast(Method, pl_module), self.splits, {}
        if method.kept is not None and splits.clean is not None:
            values["train/kept_purity"] = (splits.clean == splits.train.labels)[method.kept.cpu().numpy()].mean()
        if (trainer.current_epoch + 1) % self.every_n_epochs == 0:
            predicted = score(method.backbone, self.features).argmax(1).cpu().numpy()
            scores = ClassScores.count(self.labels, predicted, len(splits.names))
            values["curves/accuracy"] = (predicted == self.labels).mean()
            values |= {f"curves_recall/{splits.names[c]}": scores.recall[c] for c in np.flatnonzero(scores.rows)}
        for logger in trainer.loggers:
            logger.log_metrics(values, trainer.current_epoch)
