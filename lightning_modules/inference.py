"""The half of a neural method that takes raw features: `forward`, and Lightning's steps other than training."""

from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torch.nn.functional import nll_loss

from datamodules.errors import InputError
from datamodules.metrics.class_scores import ClassScores
from datamodules.samples import UNSAVED_TRANSFORM, compact
from datamodules.tables.frames import frame_rows
from datamodules.tables.in_memory import dense
from datamodules.transforms.scaling import CLIP
from lightning_modules.task import Task


class Inference(LightningModule):
    """Batches are `(features, labels)`, or for prediction the features alone. Labels are class numbers.

    Attributes:
        opinion: Training rows x classes. The sum of the probabilities that each row has been given.
    """

    task: Task
    backbone: nn.Module
    opinion: Tensor
    _loader_data: Any = None

    def forward(self, features: Any, transformed: bool = False) -> Tensor:
        """Logits for rows x columns of raw features, which are scaled as the training rows were.

        A frame's columns are found by name. Outside of training the network is in evaluation mode. After a DataModule's
        `transform`, the rows must be `transformed` already, as its loaders give them.
        """
        rows, training = self._scaled(features, transformed).to(self.device), self.backbone.training
        try:
            return self.backbone.train(training and self._trainer is not None and self.trainer.training)(rows)
        finally:
            self.backbone.train(training)

    def _scaled(self, features: Any, transformed: bool) -> Tensor:
        scaler, space = self.task.scaler, self.task.space
        if scaler is None or space is None:
            return torch.as_tensor(features)
        if (space.transform or space.name == UNSAVED_TRANSFORM) and not transformed:
            raise InputError(
                "This model was trained on transformed features. Give it such rows as model(rows, transformed=True), "
                "or save it, and give raw ones to malfit.load(folder).predict."
            )
        if not isinstance(features, Tensor):
            features = torch.tensor(
                frame_rows(features, space, None) if hasattr(features, "columns") else dense(features)
            )
        if features.shape[1:] != scaler.used.shape:
            shape = tuple(features.shape)
            raise InputError(f"This model takes rows of {len(scaler.used)} features, but the input has shape {shape}.")
        if scaler.is_raw:
            return features
        if features.requires_grad or torch.jit.is_tracing() or torch.compiler.is_compiling():  # NumPy cuts a graph.
            used, shift, scale = (features.new_tensor(own) for own in (scaler.used, scaler.shift, scaler.scale))
            values = features[:, used.bool()]
            logarithms = torch.where(values < 0, -(-values).clamp(min=0).log1p(), values.clamp(min=0).log1p())
            return ((logarithms - shift) / scale).nan_to_num().clamp(-CLIP, CLIP).float()
        return torch.from_numpy(scaler(compact(features.float().cpu().numpy(), "The input", gaps=space.gaps)))

    def _data_of(self, loader: Any) -> Any:
        """The malfit DataModule that made this loader, if one did. It must have the model's classes and columns."""
        data = getattr(getattr(loader, "dataset", None), "datamodule", None)
        if data and (data.splits.space != self.task.space or not np.array_equal(data.classes, self.task.classes)):  # type: ignore[arg-type]
            raise InputError("This DataModule has other classes or columns than the model. Use a loader of your own.")
        return data

    def _logits(self, features: Tensor) -> Tensor:
        return self(features, transformed=bool(self._loader_data)).float()

    def on_predict_epoch_start(self) -> None:
        self._loader_data = self._data_of(self.trainer.predict_dataloaders)

    def predict_step(self, batch: Any, batch_idx: int = 0, dataloader_idx: int = 0) -> Tensor:
        """Rows x classes probabilities."""
        return self._logits(batch[0] if isinstance(batch, tuple | list) else batch).softmax(1)

    def on_validation_epoch_start(self) -> None:
        self._scored: list[tuple[Tensor, Tensor]] = []
        self._loader_data = self._data_of(
            self.trainer.test_dataloaders if self.trainer.testing else self.trainer.val_dataloaders
        )

    def validation_step(self, batch: Any, batch_idx: int = 0, dataloader_idx: int = 0) -> None:
        if dataloader_idx:
            raise InputError("The scores of several loaders would be mixed. Give one at a time.")
        self._scored.append((self._logits(batch[0]).log_softmax(1).cpu(), batch[1].long().cpu()))

    def on_validation_epoch_end(self) -> None:
        metrics = self._metrics("validation")
        if self.trainer.state.fn == "fit":
            metrics["step"] = self.current_epoch  # Lightning takes this as the x-axis.
        self.log_dict({name: float(value) for name, value in metrics.items()}, sync_dist=True)

    def on_test_epoch_start(self) -> None:
        self.on_validation_epoch_start()

    def test_step(self, batch: Any, batch_idx: int = 0, dataloader_idx: int = 0) -> None:
        self.validation_step(batch, batch_idx, dataloader_idx)

    def on_test_epoch_end(self) -> None:
        """A malfit DataModule knows more of its test rows, such as which classes are rare, and scores them itself."""
        data, log_p = self._loader_data, torch.cat([scored for scored, _ in self._scored])
        dataset = getattr(self.trainer.test_dataloaders, "dataset", ())
        if data and dataset.is_test and len(dataset) == len(log_p):  # type: ignore[union-attr]
            opinion = self.opinion.cpu().numpy() if data.prepared.checksum == self.task.checksum else None
            metrics = data.test_metrics(log_p.exp().numpy(), opinion)
        else:
            metrics = self._metrics("test")
        self.log_dict(metrics, sync_dist=True)

    def teardown(self, stage: str) -> None:
        self._scored, self._loader_data = [], None  # Else a pickled model would hold the data.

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
