"""Ending a training with the weights of its best epoch."""

import logging
from typing import Any, Literal

from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.callbacks import Callback

from datamodules.constraints import check_fields, configurable
from datamodules.errors import InputError

log = logging.getLogger(__name__)


@configurable
class BestWeights(Callback):
    """Keeps the backbone's weights from the epoch with the best `monitor`, and puts them back when training ends.

    They are part of every checkpoint, so a resumed run chooses as an unbroken one does. Of equal epochs the last wins.
    """

    monitor: str = "validation/accuracy"
    mode: Literal["max", "min"] = "max"

    def __post_init__(self) -> None:
        check_fields(self, "callbacks.best")
        self.best: dict[str, Any] = {}

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.monitor not in trainer.callback_metrics or not self.monitor.startswith("validation/"):
            known = ", ".join(name for name in trainer.callback_metrics if name.startswith("validation/"))
            raise InputError(f"callbacks.best.monitor={self.monitor} is not known. Choose from: {known}.")
        value, sign = float(trainer.callback_metrics[self.monitor]), 1 if self.mode == "max" else -1
        if not self.best or sign * value >= sign * self.best["value"]:
            weights = {
                name: own.to("cpu", copy=True) for name, own in pl_module.get_submodule("backbone").state_dict().items()
            }
            self.best = {"value": value, "epoch": trainer.current_epoch, "weights": weights}

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.best:
            pl_module.get_submodule("backbone").load_state_dict(self.best["weights"])
            log.info(
                "The model is that of epoch %d, with %s %.3f.", self.best["epoch"], self.monitor, self.best["value"]
            )

    def state_dict(self) -> dict[str, Any]:
        return self.best

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best = state_dict
