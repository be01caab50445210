"""How far a run has come, and how long its epochs take."""

import time
from statistics import fmean

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from tqdm import tqdm

from datamodules.runtime.progress import progress


class Progress(Callback):
    """Counts epochs. Lightning's bar counts steps, and would restart several times a second."""

    bar: tqdm | None = None

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.bar is not None:
            return
        self.bar = progress(
            trainer.max_epochs, "epoch", initial=trainer.current_epoch, disable=not trainer.is_global_zero
        )

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert self.bar is not None
        if (loss := trainer.callback_metrics.get("train/loss")) is not None:
            self.bar.set_postfix(loss=f"{loss:.3f}", refresh=False)
        self.bar.update()

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.bar is not None:
            self.bar.close()

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        self.on_train_end(trainer, pl_module)


class Stopwatch(Callback):
    """Times epochs, each from its start to its last step. Checkpoints and curves are not counted."""

    def __init__(self) -> None:
        self.seconds: list[float] = []

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.start = time.perf_counter()

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if pl_module.device.type == "cuda":
            torch.cuda.synchronize(pl_module.device)
        self.seconds.append(time.perf_counter() - self.start)

    def timing(self) -> dict[str, float]:
        """The mean epoch, without the first if there are more: that one loads the compiled kernels."""
        return {"epoch_seconds": fmean(self.seconds[1:] or self.seconds)} if self.seconds else {}
