"""Fitting a neural method with Lightning's Trainer."""

import logging
import time
from contextlib import ExitStack
from dataclasses import fields
from typing import Any

import torch
from torch import nn

from callbacks.checkpoint import LastCheckpoint
from callbacks.curves import Curves
from callbacks.progress import Stopwatch
from callbacks.stopping import StopRequest
from datamodules.errors import check_whole
from datamodules.flatten import flatten
from datamodules.training_rows import TrainingRows
from lightning_modules import backbones
from lightning_modules.backbones.classifier import network_arrays
from lightning_modules.base import Method, Task
from lightning_modules.saved_model import Learned
from lightning_modules.settings import Settings
from training.config import Config, bound_target
from training.hardware import reuse_freed_memory, set_cpu_precision
from training.prepared import Prepared
from training.ranks import Place, lead_job
from training.trainers import Trainers, claim_gpu

log = logging.getLogger(__name__)


def fit(job: Prepared) -> Learned:
    """On rank 0: train to the last epoch. On Ctrl-C or SIGTERM, save a checkpoint and exit."""
    start, settings = time.perf_counter(), job.settings
    trainers, method, checkpoint = _set_up(job)
    ranks = settings["trainer"]["devices"] * settings["trainer"]["num_nodes"]
    if job.resume:
        checkpoint.check_resumable(job.resume, method.epochs)
    stopwatch, curves = Stopwatch(), Curves(job.splits, job.scaler, **settings["callbacks"]["curves"])
    with ExitStack() as stack:
        if job.books and ranks == 1 and not trainers.on_cpu:
            trainers.gpu = stack.enter_context(claim_gpu(job.books, torch.cuda.device_count()))
        trainer = trainers.main(method, [stopwatch, curves, checkpoint], job.folder, Place(ranks))
        processes = f" in {ranks} processes" if ranks > 1 else ""
        log.info("Training on %s%s with precision %s", trainer.strategy.root_device, processes, trainers.precision)
        if not job.resume:
            method.before_training(trainers.fit_throwaway)
        if ranks > 1:
            stack.enter_context(lead_job(job.message(), ranks, trainers.on_cpu))
        trainer.fit(method, datamodule=method.data, ckpt_path=job.resume, weights_only=True)
    if checkpoint.stopped_by:
        how = f"hydra.sweep.dir={job.books.parent}" if job.books else f"ckpt_path={checkpoint.path}"
        log.warning("Stopped after %d epochs. To go on, repeat the command with %s", trainer.current_epoch, how)
        raise SystemExit(128 + checkpoint.stopped_by)
    timing = stopwatch.timing() | ({} if job.resume else {"train_seconds": time.perf_counter() - start})
    arrays = network_arrays(method.backbone)
    return Learned("network", settings["backbone"], arrays, method.opinion.cpu().numpy(), timing)


def fit_as_follower(message: dict[str, Any], place: Place) -> None:
    """On any other rank: take the same steps as rank 0, and write nothing."""
    job = Prepared.from_message(message)
    trainers, method, checkpoint = _set_up(job)
    trainer = trainers.main(method, [checkpoint], job.folder, place)
    trainer.fit(method, datamodule=method.data, ckpt_path=job.resume, weights_only=True)


def build_method(settings: Config, data: TrainingRows, cpu_precision: str = "32") -> Method:
    """The configured method, with initial weights drawn from the seed."""

    def new_backbone() -> nn.Module:
        network = backbones.build(settings["backbone"], data.features.shape[1], data.class_count)
        return set_cpu_precision(network, cpu_precision)

    check_whole("trainer.max_epochs", epochs := settings["trainer"]["max_epochs"], 1)
    own = {key: value for key, value in settings["method"].items() if key != "name"}
    shared = Settings(**{field.name: own.pop(field.name) for field in fields(Settings)})
    create = bound_target("method", own)
    torch.manual_seed(settings["seed"])
    return create(Task(data, new_backbone, shared, epochs, settings["seed"]))


def _set_up(job: Prepared) -> tuple[Trainers, Method, LastCheckpoint]:
    reuse_freed_memory()
    settings, train = job.settings, job.splits.train
    trainers = Trainers(settings["trainer"])
    data = TrainingRows(job.scaler(train.features), train.labels, job.splits.class_count)
    method = build_method(settings, data, trainers.precision if trainers.on_cpu else "32")
    # What must match for a checkpoint to resume. The data may move, and import paths may change.
    chosen = flatten({key: settings[key] for key in ("method", "backbone", "seed")})
    identity = {key: value for key, value in chosen if "_target_" not in key}
    identity["the data's checksum"] = job.checksum()
    path = job.folder / "checkpoints" / "last.ckpt"
    request = StopRequest(job.books and job.books / "stop")
    return trainers, method, LastCheckpoint(path, identity, request, **settings["callbacks"]["checkpoint"])
