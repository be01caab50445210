"""The half of a neural method that takes raw features: `forward`, and Lightning's steps other than training."""

from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torch.nn.functional import nll_loss

from datamodules.errors import InputError
from datamodules.metrics.class_scores import ClassScores
from datamodules.samples import compact
from lightning_modules.task import Task


class Inference(LightningModule):
    """Batches are `(features, labels)`, or for prediction the features alone. Labels are class numbers.

    Attributes:
        opinion: Training rows x classes. The sum of the probabilities that each row has been given.
    """

    task: Task
    backbone: nn.Module
    opinion: Tensor

    def forward(self, features: Tensor | np.ndarray) -> Tensor:
        """Logits for rows x columns of raw features, which are scaled as the training rows were."""
        if (scaler := self.task.scaler) is None:
            return self.backbone(torch.as_tensor(features, device=self.device))
        rows = features.detach().cpu().numpy() if isinstance(features, Tensor) else np.asarray(features)
        if rows.shape[1:] != scaler.used.shape:
            raise InputError(
                f"This model takes rows of {len(scaler.used)} features, but the input has shape {rows.shape}."
            )
        rows = (
            rows if scaler.is_raw else compact(rows, "The input", gaps=bool(self.task.space and self.task.space.gaps))
        )
        return self.backbone(torch.from_numpy(scaler(rows)).to(self.device))

    def predict_step(self, batch: Any) -> Tensor:
        """Rows x classes probabilities."""
        return self(batch[0] if isinstance(batch, tuple | list) else batch).float().softmax(1)

    def on_validation_epoch_start(self) -> None:
        self._scored: list[tuple[Tensor, Tensor]] = []

    def validation_step(self, batch: Any) -> None:
        self._scored.append((self(batch[0]).float().log_softmax(1).cpu(), batch[1].long().cpu()))

    def on_validation_epoch_end(self) -> None:
        metrics = self._metrics("validation")
        if self.trainer.state.fn == "fit":
            metrics["step"] = self.current_epoch  # Lightning takes this as the x-axis.
        self.log_dict({name: float(value) for name, value in metrics.items()}, sync_dist=True)

    def on_test_epoch_start(self) -> None:
        self.on_validation_epoch_start()

    def test_step(self, batch: Any) -> None:
        self.validation_step(batch)

    def on_test_epoch_end(self) -> None:
        """A malfit DataModule knows more of its test rows, such as which classes are rare, and scores them itself."""
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        if hasattr(data, "test_metrics") and hasattr(self.trainer.test_dataloaders.dataset, "rows"):  # type: ignore[union-attr]
            opinion = self.opinion.cpu().numpy() if data.prepared.checksum == self.task.checksum else None
            metrics = data.test_metrics(torch.cat([own for own, _ in self._scored]).exp().numpy(), opinion)
        else:
            metrics = self._metrics("test")
        self.log_dict(metrics, sync_dist=True)

    def _metrics(self, prefix: str) -> dict[str, float]:
        """From sums over all ranks. Where each has scored every row, the ratios stay the same."""
        log_p, labels = map(torch.cat, zip(*self._scored, strict=True))
        if not 0 <= labels.min() <= labels.max() < (classes := log_p.shape[1]):
            raise InputError(f"A batch's labels must be class numbers from 0 to {classes - 1}, as in data.classes.")
        counts = ClassScores.count(labels.numpy(), log_p.argmax(1).numpy(), classes)
        sums = torch.tensor(np.r_[*vars(counts).values(), nll_loss(log_p, labels, reduction="sum")], device=self.device)
        total = self.trainer.strategy.reduce(sums, reduce_op="sum").cpu().numpy()
        counts = ClassScores(*total[:-1].reshape(3, -1))
        return {f"{prefix}/loss": total[-1] / counts.rows.sum()} | counts.summary(prefix)
