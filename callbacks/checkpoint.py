"""`checkpoints/last.ckpt`: when it is written, and what it may resume."""

import pickle
import time
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.callbacks import Checkpoint
from pytorch_lightning.plugins import TorchCheckpointIO

from datamodules.errors import InputError, check_number
from datamodules.files import atomic
from datamodules.runtime.stopping import StopRequest
from lightning_modules.saved.resuming import check_same_run

FORMAT_VERSION = 1


class LastCheckpoint(Checkpoint):
    """Saves between epochs: on a timer, at the end, and before stopping for Ctrl-C or SIGTERM.

    Attributes:
        path: By default `checkpoints/last.ckpt` in the Trainer's `default_root_dir`.
        identity: The settings and data digest that a resumed run must share with this one.
        before_saving: Called each time.
        stopped_by: The signal that ended training early, or 0.
    """

    def __init__(self, every_seconds: float = 60) -> None:
        check_number("callbacks.checkpoint.every_seconds", every_seconds, 0)
        self.every_seconds, self.request, self.stopped_by = every_seconds, StopRequest(), 0
        self.path: Path | None = None
        self.identity: Mapping[str, Any] = {}
        self.before_saving: Callable[[], None] = lambda: None
        self._saved_at = time.monotonic()

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.request.listen()

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        due = time.monotonic() - self._saved_at >= self.every_seconds
        wishes = torch.tensor([self.request.number, due], device=pl_module.device)
        self.stopped_by, due = trainer.strategy.reduce(wishes, reduce_op="max").tolist()
        trainer.should_stop |= bool(self.stopped_by)
        last = trainer.current_epoch + 1 == trainer.max_epochs or trainer.global_step == trainer.max_steps
        if due or last or trainer.should_stop:
            self.before_saving()
            trainer.save_checkpoint(
                self.path or Path(trainer.default_root_dir, "checkpoints", "last.ckpt"), weights_only=False
            )
            self._saved_at = time.monotonic()

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.request.release()

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        self.request.release()

    def on_save_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        checkpoint["malfit"] = {"format_version": FORMAT_VERSION, "identity": self.identity}

    def check_resumable(self, file: Path, max_epochs: int) -> None:
        """Refuse a file that is no checkpoint of this very run."""
        checkpoint = read_checkpoint(file)
        check_same_run(file, checkpoint["malfit"], self.identity, FORMAT_VERSION)
        if checkpoint["epoch"] + 1 > max_epochs:
            raise InputError(f"ckpt_path: {file} has had {checkpoint['epoch'] + 1} epochs. Raise trainer.max_epochs.")


def read_checkpoint(file: Path) -> dict[str, Any]:
    """With its tensors mapped. No code in it is run."""
    try:
        if not zipfile.is_zipfile(file):
            raise RuntimeError
        checkpoint: dict[str, Any] = torch.load(file, "cpu", weights_only=True, mmap=True)
        checkpoint["malfit"]["identity"]
    except (pickle.UnpicklingError, RuntimeError, LookupError, TypeError) as error:
        raise InputError(f"ckpt_path: {file} is not a malfit checkpoint, or is damaged.") from error
    return checkpoint


class AtomicCheckpointIO(TorchCheckpointIO):
    """Renames a finished file into place. Lightning's own copies it from the system's temporary folder."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None) -> None:
        with atomic(Path(path)) as draft:
            torch.save(checkpoint, draft)
