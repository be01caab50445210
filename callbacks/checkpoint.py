"""`checkpoints/last.ckpt`: when it is written, and what it may resume."""

import os
import pickle
import signal
import time
import zipfile
from collections.abc import Mapping
from pathlib import Path
from types import FrameType
from typing import Any

import torch
from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.callbacks import Checkpoint
from pytorch_lightning.plugins import TorchCheckpointIO

from datamodules.errors import InputError, check_number
from datamodules.files import atomic

FORMAT_VERSION = 1
_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class LastCheckpoint(Checkpoint):
    """Saves between epochs: on a timer, at the end, and before stopping for Ctrl-C or SIGTERM.

    Args:
        identity: The settings and data digest that a resumed run must share with this one.

    Attributes:
        stopped_by: The signal that ended training early, or 0.
    """

    def __init__(self, path: Path, identity: Mapping[str, Any], every_seconds: float) -> None:
        check_number("callbacks.checkpoint.every_seconds", every_seconds, 0)
        self.path, self.identity, self.every_seconds = path, dict(identity), every_seconds
        self.stopped_by = self._signal = 0
        self._saved_at = time.monotonic()
        self._handlers: dict[signal.Signals, Any] = {}

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._handlers = {number: signal.signal(number, self._on_signal) for number in _SIGNALS}

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        # `make`, `timeout` and torchrun pass a signal on, so one request can arrive twice at once.
        if not self._signal:
            self._signal, self._signalled_at = number, time.monotonic()
            os.write(2, b"\nSaving a checkpoint at the end of this epoch. Ctrl-C stops at once, without it.\n")
        elif number == signal.SIGINT and time.monotonic() > self._signalled_at + 1:
            raise SystemExit(128 + number)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        due = time.monotonic() - self._saved_at >= self.every_seconds
        wishes = torch.tensor([self._signal, due], device=pl_module.device)
        stop, due = trainer.strategy.reduce(wishes, reduce_op="max").tolist()
        last = trainer.current_epoch + 1 == trainer.max_epochs
        if stop or due or last:
            trainer.save_checkpoint(self.path, weights_only=False)
            self._saved_at = time.monotonic()
        if stop and not last:
            self.stopped_by, trainer.should_stop = stop, True

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def on_save_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        checkpoint["malfit"] = {"format_version": FORMAT_VERSION, "identity": self.identity}

    def check_resumable(self, file: Path, max_epochs: int) -> None:
        """Refuse a file that is no checkpoint of this very run."""
        try:
            if not zipfile.is_zipfile(file):
                raise RuntimeError
            checkpoint = torch.load(file, "cpu", weights_only=True, mmap=True)
            saved = checkpoint["malfit"]
        except (pickle.UnpicklingError, RuntimeError, LookupError, TypeError) as error:
            raise InputError(f"ckpt_path: {file} is not a malfit checkpoint, or is damaged.") from error
        if saved["format_version"] > FORMAT_VERSION:
            raise InputError(f"ckpt_path: {file} has format version {saved['format_version']}. Upgrade malfit.")
        changed = [(key, old) for key, old in saved["identity"].items() if self.identity.get(key, old) != old]
        if changed:
            differences = "; ".join(f"{key} was {old} and is now {self.identity[key]}" for key, old in changed[:4])
            raise InputError(f"ckpt_path: {file} is from another run: {differences}. Repeat that run's arguments.")
        if checkpoint["epoch"] + 1 > max_epochs:
            raise InputError(f"ckpt_path: {file} has had {checkpoint['epoch'] + 1} epochs. Raise trainer.max_epochs.")


class AtomicCheckpointIO(TorchCheckpointIO):
    """Renames a finished file into place. Lightning's own copies it from the system's temporary folder."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None) -> None:
        with atomic(Path(path)) as draft:
            torch.save(checkpoint, draft)
