"""Fitting a neural method with Lightning's Trainer."""

import logging
import warnings
import zlib
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch
from hydra.utils import instantiate
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.loggers import TensorBoardLogger
from pytorch_lightning.utilities.exceptions import MisconfigurationException
from torch import nn

from callbacks.board import flatten
from callbacks.checkpoint import AtomicCheckpointIO, LastCheckpoint
from callbacks.curves import Curves
from callbacks.progress import Progress
from datamodules.errors import InputError, check_whole
from datamodules.files import existing_file
from datamodules.scaling import Scaler
from datamodules.splits import Splits
from datamodules.training_rows import TrainingRows
from lightning_modules import backbones
from lightning_modules.backbones.classifier import network_arrays
from lightning_modules.base import Method, Task
from lightning_modules.saved_model import Learned
from lightning_modules.settings import Settings
from training.hardware import choose_precision, reuse_freed_memory, set_cpu_precision

log = logging.getLogger(__name__)


def fit(settings: dict[str, Any], splits: Splits, scaler: Scaler, folder: Path) -> Learned:
    """Train to the last epoch. On Ctrl-C or SIGTERM, save a checkpoint and exit."""
    reuse_freed_memory()
    options, epochs = dict(settings["trainer"]), settings["trainer"]["max_epochs"]
    check_whole("trainer.max_epochs", epochs, 1)
    if options["accelerator"] == "auto":
        options["accelerator"] = "cuda" if torch.cuda.is_available() else "cpu"
    on_cpu = options["accelerator"] == "cpu"
    precision = choose_precision(options["precision"], on_cpu)
    options["precision"] = "bf16-mixed" if precision == "bf16" and not on_cpu else "32-true"
    torch.backends.cuda.matmul.fp32_precision = "tf32" if precision == "tf32" else "ieee"

    data = TrainingRows(scaler(splits.train.features), splits.train.labels, splits.class_count)
    method = build_method(settings, data, precision if on_cpu else "32")
    path = folder / "checkpoints" / "last.ckpt"
    checkpoint = LastCheckpoint(path, _identity(settings, splits), **settings["callbacks"]["checkpoint"])
    resume = None if settings["ckpt_path"] is None else existing_file("ckpt_path", settings["ckpt_path"])
    if resume:
        checkpoint.check_resumable(resume, epochs)
    callbacks = [Curves(splits, scaler, **settings["callbacks"]["curves"]), checkpoint]
    trainer = _trainer(options, callbacks, folder)

    log.info("Training on %s with precision %s", trainer.strategy.root_device, precision)
    trainer.fit(method, datamodule=data, ckpt_path=resume, weights_only=True)
    if checkpoint.stopped_by:
        log.warning(
            "Stopped after %d epochs. To go on, repeat the command with ckpt_path=%s", trainer.current_epoch, path
        )
        raise SystemExit(128 + checkpoint.stopped_by)
    return Learned("network", settings["backbone"], network_arrays(method.backbone), method.opinion.cpu().numpy())


def build_method(settings: dict[str, Any], data: TrainingRows, cpu_precision: str = "32") -> Method:
    """The configured method, with initial weights drawn from the seed."""

    def new_backbone() -> nn.Module:
        network = backbones.build(settings["backbone"], data.features.shape[1], data.class_count)
        return set_cpu_precision(network, cpu_precision)

    own = {key: value for key, value in settings["method"].items() if key != "name"}
    shared = Settings(**{field.name: own.pop(field.name) for field in fields(Settings)})
    create = instantiate(own, _partial_=True)
    torch.manual_seed(settings["seed"])
    return create(Task(data, new_backbone, shared, settings["seed"]))


def _trainer(options: dict[str, Any], callbacks: list[Callback], folder: Path) -> Trainer:
    for library in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(library).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", ".*LeafSpec.*")  # Lightning's use of a deprecated torch class.
    progress = [Progress()] if options.pop("enable_progress_bar") else []
    try:
        return Trainer(
            **options,
            callbacks=[*callbacks, *progress],
            logger=TensorBoardLogger(folder, "tensorboard", "", default_hp_metric=False),
            plugins=[AtomicCheckpointIO()],
            default_root_dir=folder,
            enable_progress_bar=False,
            enable_model_summary=False,
            use_distributed_sampler=False,
        )
    except (MisconfigurationException, ValueError, TypeError) as error:
        raise InputError(f"trainer: {error}") from error


def _identity(settings: dict[str, Any], splits: Splits) -> dict[str, Any]:
    """What must match for a checkpoint to resume. The data may move, and its import paths may change."""
    chosen = flatten({key: settings[key] for key in ("method", "backbone", "seed")})
    digest = zlib.crc32(splits.train.features.data, zlib.crc32(splits.train.labels.data))
    return {key: value for key, value in chosen if "_target_" not in key} | {"the data's checksum": digest}
