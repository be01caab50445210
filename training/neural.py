"""Fitting a neural method with Lightning's Trainer."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from pytorch_lightning import Callback
from pytorch_lightning.callbacks import LambdaCallback
from torch import nn

from callbacks.checkpoint import LastCheckpoint
from callbacks.curves import Curves
from callbacks.progress import Stopwatch
from callbacks.stopping import StopRequest
from datamodules.errors import check_whole
from datamodules.memory import reuse_freed_memory
from datamodules.training_rows import TrainingRows
from lightning_modules import backbones
from lightning_modules.backbones.classifier import network_arrays
from lightning_modules.base import Method, Task
from lightning_modules.drift.network import Network
from lightning_modules.learned import Learned
from lightning_modules.replicas import Replicas
from lightning_modules.settings import Settings
from training.config import Config, bound_target, filled
from training.hardware import set_cpu_precision
from training.prepared import Prepared
from training.ranks import Place, lead_job
from training.trainers import Trainers, claim_gpu

log = logging.getLogger(__name__)

_MONTHLY_BLOCKS = 2**25  # The most that glibc takes as a threshold.


def fit(job: Prepared) -> Learned:
    """On rank 0: train to the last epoch. On Ctrl-C or SIGTERM, save a checkpoint and exit."""
    start, settings = time.perf_counter(), job.settings
    trainers, method, checkpoint = _set_up(job)
    ranks = trainers.ranks
    if job.resume:
        checkpoint.check_resumable(job.resume, method.epochs)
    stopwatch, curves = Stopwatch(), Curves(job.splits, job.scaler, **settings["callbacks"]["curves"])
    with ExitStack() as stack:
        _claim_gpu(job, trainers, stack)
        trainer = trainers.main(method, [stopwatch, curves, checkpoint, *_pictures(job)], job.folder, Place(ranks))
        processes = f" in {ranks} processes" if ranks > 1 else ""
        log.info("Training on %s%s with precision %s", trainer.strategy.root_device, processes, trainers.precision)
        if not job.resume:
            method.before_training(trainers.fit_throwaway)
        if ranks > 1:
            stack.enter_context(lead_job(job.message("fit"), ranks, trainers.on_cpu))
        trainer.fit(method, datamodule=method.data, ckpt_path=job.resume, weights_only=True)
    if checkpoint.stopped_by:
        job.exit_stopped(f"{trainer.current_epoch} epochs", checkpoint.stopped_by)
    timing = stopwatch.timing() | ({} if job.resume else {"train_seconds": time.perf_counter() - start})
    spec, arrays = method.saved_spec(settings["backbone"]), network_arrays(method.backbone)
    return Learned("network", spec, arrays, method.opinion.cpu().numpy(), timing, method.estimates_noise)


def fit_as_follower(job: Prepared, place: Place) -> None:
    """On any other rank: take the same steps as rank 0, and write nothing."""
    trainers, method, checkpoint = _set_up(job)
    trainer = trainers.main(method, [checkpoint], job.folder, place)
    trainer.fit(method, datamodule=method.data, ckpt_path=job.resume, weights_only=True)


@contextmanager
def open_network(
    job: Prepared, spec: Config, message: dict[str, Any], place: Place, request: StopRequest
) -> Iterator[Network]:
    """An untrained network of `spec`, for further trainings. Rank 0 first sends `message` to the others."""
    reuse_freed_memory(_MONTHLY_BLOCKS)
    settings, trainers = job.settings, Trainers(job.settings["trainer"])
    with ExitStack() as stack:
        _claim_gpu(job, trainers, stack)
        if trainers.ranks > 1 and not place.rank:
            place = stack.enter_context(lead_job(message, trainers.ranks, trainers.on_cpu))
        classes, device = job.splits.class_count, trainers.device(place)
        backbone = backbones.build(spec, job.scaler.width, classes)
        set_cpu_precision(backbone, trainers.precision if trainers.on_cpu else "32").to(device)
        shared = filled(Settings, settings["method"])

        def fit(method: Method) -> None:
            """The callback is new each time: Lightning ties it to the method, which would outlive its month."""
            trainers.fit_throwaway(method, place, [LambdaCallback(on_train_start=lambda *_: request.reclaim())])

        epochs = settings["trainer"]["max_epochs"]
        yield Network(backbone, classes, shared, epochs, fit, Replicas(place.rank, place.count))


def _pictures(job: Prepared) -> list[Callback]:
    if not job.scaler.is_raw:
        return []
    from callbacks.grad_cam import GradCam

    return [GradCam(job.splits.space.name, *job.shown)]


def _claim_gpu(job: Prepared, trainers: Trainers, stack: ExitStack) -> None:
    if job.books and trainers.ranks == 1 and not trainers.on_cpu:
        trainers.gpu = stack.enter_context(claim_gpu(job.books, torch.cuda.device_count()))


def build_method(settings: Config, data: TrainingRows, cpu_precision: str = "32") -> Method:
    """The configured method, with initial weights drawn from the seed."""

    def new_backbone() -> nn.Module:
        network = backbones.build(settings["backbone"], data.features.shape[1], data.class_count)
        return set_cpu_precision(network, cpu_precision)

    check_whole("trainer.max_epochs", epochs := settings["trainer"]["max_epochs"], 1)
    shared = filled(Settings, settings["method"])
    own = {key: value for key, value in settings["method"].items() if key not in ("name", *vars(shared))}
    create = bound_target("method", own)
    torch.manual_seed(settings["seed"])
    return create(Task(data, new_backbone, shared, epochs, settings["seed"]))


def _set_up(job: Prepared) -> tuple[Trainers, Method, LastCheckpoint]:
    reuse_freed_memory(_MONTHLY_BLOCKS if job.splits.months else None)
    settings, train = job.settings, job.splits.train
    trainers = Trainers(settings["trainer"])
    data = TrainingRows(
        job.scaler(train.features), train.labels, job.splits.class_count, train.families, job.splits.trusted
    )
    method = build_method(settings, data, trainers.precision if trainers.on_cpu else "32")
    request, identity = StopRequest(job.books and job.books / "stop"), job.identity("method", "backbone", "seed")
    every_seconds = settings["callbacks"]["checkpoint"]["every_seconds"]
    return trainers, method, LastCheckpoint(job.checkpoint, identity, request, job.before_storing, every_seconds)
