"""Fitting a neural method: the DataModule, the LightningModule, the callbacks and the Trainer that a config names."""

import inspect
import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import LambdaCallback

from callbacks.checkpoint import LastCheckpoint
from callbacks.progress import Stopwatch
from datamodules.classification import ClassificationDataModule
from datamodules.errors import InputError, check_whole
from datamodules.preparation import PreparedData
from datamodules.runtime.memory import reuse_freed_memory
from datamodules.runtime.stopping import StopRequest
from datamodules.temporal import TemporalDataModule
from datamodules.training_rows import TrainingRows
from lightning_modules.base import SHARED_SETTINGS, Method, Task
from lightning_modules.drift.network import Network
from lightning_modules.replicas import Replicas
from lightning_modules.saved.fit_result import FitResult
from malfit.training.config.resolving import Config, bound_target, built, custom_backbone, target_of
from malfit.training.launching.ranks import RankInfo, lead_job
from malfit.training.prepared import Prepared
from malfit.training.trainers import Trainers, claim_gpu

log = logging.getLogger(__name__)

_MONTHLY_BLOCKS = 2**25  # The most that glibc takes as a threshold.


def fit(job: Prepared) -> FitResult:
    """On rank 0: train to the last epoch. On Ctrl-C or SIGTERM, save a checkpoint and exit."""
    start, stopwatch = time.perf_counter(), Stopwatch()
    trainers, data, method = _set_up(job)
    checkpoint, callbacks = _callbacks(job)
    if job.resume:
        checkpoint.check_resumable(job.resume, method.max_epochs)
    with ExitStack() as stack:
        _claim_gpu(job, trainers, stack)
        trainer = _trainer(job, trainers, [stopwatch, *callbacks, *_pictures(job)], RankInfo(trainers.ranks))
        processes = f" in {trainers.ranks} processes" if trainers.ranks > 1 else ""
        log.info("Training on %s%s with precision %s", trainer.strategy.root_device, processes, trainers.precision)
        if trainers.ranks > 1:
            stack.enter_context(lead_job(job.message("fit"), trainers.ranks, trainers.on_cpu))
        trainer.fit(method, datamodule=data, ckpt_path=job.resume, weights_only=True)
    if checkpoint.stopped_by:
        job.exit_stopped(f"{trainer.current_epoch} epochs", checkpoint.stopped_by)
    timing = stopwatch.timing() | ({} if job.resume else {"train_seconds": time.perf_counter() - start})
    return replace(method.result(), timing=timing)


def fit_as_follower(job: Prepared, rank_info: RankInfo) -> None:
    """On any other rank: take the same steps as rank 0, and write nothing."""
    trainers, data, method = _set_up(job)
    trainer = _trainer(job, trainers, _callbacks(job)[1], rank_info)
    trainer.fit(method, datamodule=data, ckpt_path=job.resume, weights_only=True)


def build_method(settings: Config, task: Task, options: Config | None = None) -> Method:
    """The configured method on the configured backbone. `options` stand for `settings["method"]`."""
    check_whole("trainer.max_epochs", epochs := settings["trainer"]["max_epochs"], 1)
    own = {key: value for key, value in (options or settings["method"]).items() if key != "name"}
    takes = inspect.signature(target_of("method", own)).parameters
    shared = {key: settings["method"][key] for key in SHARED_SETTINGS if key not in own or key not in takes}
    backbone = {key: value for key, value in settings["backbone"].items() if key != "_target_"}
    custom = custom_backbone(settings) or task.custom_backbone
    spec = backbone | ({"custom": True} if custom else {})
    task = replace(
        task, backbone=spec, custom_backbone=custom, seed=settings["seed"], max_epochs=epochs, settings=shared
    )
    return bound_target("method", {key: own[key] for key in own if key not in shared})(task)


def build_network(job: Prepared, options: Config | None) -> Network:
    """A monthly method that is a network, or without `options` a plain one, in the shape of the job's first model."""
    splits, settings = job.splits, job.settings
    task = Task(TrainingRows.placeholder(1, job.scaler.width, job.scaler.is_raw, splits.class_count))
    backbone = target_of("learner", settings["method"]).saved_spec(replace(task, backbone=settings["backbone"]))
    plain = {"_target_": f"{Network.__module__}.{Network.__name__}"}
    network = build_method(settings | {"backbone": backbone}, task, options or plain)
    assert isinstance(network, Network)
    return network


@contextmanager
def placed(
    network: Network, job: Prepared, message: dict[str, Any], rank_info: RankInfo, request: StopRequest
) -> Iterator[None]:
    """Put it on this rank's device, for further trainings with the other ranks. Rank 0 first sends them `message`."""
    reuse_freed_memory(_MONTHLY_BLOCKS)
    trainers = Trainers(job.settings["trainer"])
    with ExitStack() as stack:
        _claim_gpu(job, trainers, stack)
        if trainers.ranks > 1 and not rank_info.rank:
            rank_info = stack.enter_context(lead_job(message, trainers.ranks, trainers.on_cpu))

        def fit_update(method: Method) -> None:
            trainers.fit_update(method, rank_info, [LambdaCallback(on_train_start=lambda *_: request.reclaim())])

        for plugin in trainers.plugins:
            plugin.convert_module(network)
        network.replicas, network.fit_update = Replicas(rank_info.rank, rank_info.count), fit_update
        network.to(trainers.device(rank_info))
        yield


def _set_up(job: Prepared) -> tuple[Trainers, ClassificationDataModule, Method]:
    reuse_freed_memory(_MONTHLY_BLOCKS if job.splits.months else None)
    data = (TemporalDataModule if job.splits.months else ClassificationDataModule)(job.data)
    return Trainers(job.settings["trainer"]), data, build_method(job.settings, Task.of(data))


def callbacks_of(settings: Config, data: PreparedData) -> dict[str, Callback]:
    """Those of the config and of `+trainer.callbacks`, by their keys."""
    unused = () if data.splits.validation else ("early_stopping", "best")
    named = {f"callbacks.{name}": spec for name, spec in settings["callbacks"].items() if spec and name not in unused}
    more = settings["trainer"].get("callbacks") or []
    named |= {f"trainer.callbacks.{n}": spec for n, spec in enumerate(more if isinstance(more, list) else [more])}
    return {key: built(key, spec) for key, spec in named.items()}


def _callbacks(job: Prepared) -> tuple[LastCheckpoint, list[Callback]]:
    """The checkpoint comes last, so that it has the others' state."""
    callbacks = callbacks_of(job.settings, job.data)
    if not isinstance(checkpoint := callbacks.get("callbacks.checkpoint"), LastCheckpoint):
        raise InputError("callbacks.checkpoint must stay as it is: it saves the run when that is stopped.")
    checkpoint.path, checkpoint.identity = job.checkpoint, job.identity("method", "backbone", "seed")
    checkpoint.request, checkpoint.before_saving = (
        StopRequest(job.sweep_state and job.sweep_state / "stop"),
        job.before_storing,
    )
    return checkpoint, [*(own for own in callbacks.values() if own is not checkpoint), checkpoint]


def _trainer(job: Prepared, trainers: Trainers, callbacks: list[Callback], rank_info: RankInfo) -> Trainer:
    if not job.splits.validation:
        trainers.options["limit_val_batches"] = 0
    return trainers.main(callbacks, job.loggers, job.folder, rank_info)


def _pictures(job: Prepared) -> list[Callback]:
    if not job.scaler.is_raw or "_target_" in job.settings["backbone"]:
        return []
    from callbacks.grad_cam import GradCam

    return [GradCam(job.splits.space.name, *job.data.shown)]


def _claim_gpu(job: Prepared, trainers: Trainers, stack: ExitStack) -> None:
    if job.sweep_state and trainers.ranks == 1 and not trainers.on_cpu:
        trainers.gpu = stack.enter_context(claim_gpu(job.sweep_state, torch.cuda.device_count()))
