"""Lightning Trainers from the `trainer` config."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.strategies import DDPStrategy
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from callbacks.checkpoint import AtomicCheckpointIO
from callbacks.progress import Progress
from datamodules.errors import InputError, check_choice
from lightning_modules.base import Method
from lightning_modules.precision import CpuPrecision, choose_precision
from malfit.training.launching.ranks import RankInfo

LIGHTNING_LOGS = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric")]


class Trainers:
    """Settles the device and precision once, and makes a job's Trainers.

    Attributes:
        gpu: The GPU of a job that has one process.
    """

    def __init__(self, options: dict[str, Any]) -> None:
        for log in LIGHTNING_LOGS:
            log.setLevel(logging.WARNING)
        warnings.filterwarnings("ignore", ".*LeafSpec.*")  # Lightning's use of a deprecated torch class.
        warnings.filterwarnings("ignore", ".*does not have many workers.*")  # A batch is one slice of an array.
        self.options, self.gpu, self.ranks = dict(options), 0, options["devices"] * options["num_nodes"]
        check_choice("trainer.accelerator", wanted := options["accelerator"], ["auto", "cpu", "gpu", "cuda"])
        self.on_cpu = wanted == "cpu" or (wanted == "auto" and not torch.cuda.is_available())
        if not self.on_cpu and options["devices"] > torch.cuda.device_count():
            raise InputError(
                f"trainer.devices={options['devices']}, but this process sees {torch.cuda.device_count()} GPUs. "
                "Lower it, or set trainer.accelerator=cpu."
            )
        self.precision = choose_precision(options["precision"], self.on_cpu)
        self.options["accelerator"] = "cpu" if self.on_cpu else "cuda"
        self.plugins = [CpuPrecision(str(options["precision"]))] if self.on_cpu else []
        self.options["precision"] = None if self.on_cpu else "bf16-mixed" if self.precision == "bf16" else "32-true"
        # Lightning reads this older switch, and torch raises if the newer `fp32_precision` has been set.
        torch.backends.cuda.matmul.allow_tf32 = self.precision == "tf32"

    def main(
        self, callbacks: Sequence[Callback], loggers: Sequence[Logger], folder: Path, rank_info: RankInfo
    ) -> Trainer:
        """The Trainer of the job's method, on this rank."""
        bar = [Progress()] if self.options["enable_progress_bar"] else []
        return self._trainer(
            {"callbacks": [*callbacks, *bar], "logger": loggers or False, "default_root_dir": folder}, rank_info
        )

    def fit_update(self, method: Method, rank_info: RankInfo, callbacks: list[Callback]) -> None:
        """Train for the method's epochs, leaving no files."""
        options = {
            "logger": False,
            "enable_checkpointing": False,
            "max_epochs": method.max_epochs,
            "callbacks": callbacks,
        }
        self._trainer(options | {"limit_val_batches": 0}, rank_info).fit(method)

    def device(self, rank_info: RankInfo) -> torch.device:
        """Where this rank trains. On a GPU it becomes the current one, which collectives need."""
        if self.on_cpu:
            return torch.device("cpu")
        torch.cuda.set_device(index := rank_info.local_rank if rank_info.count > 1 else self.gpu)
        return torch.device("cuda", index)

    def _trainer(self, options: dict[str, Any], rank_info: RankInfo) -> Trainer:
        if rank_info.count > 1:
            options["strategy"] = DDPStrategy(gradient_as_bucket_view=True)
        fixed = {"enable_progress_bar": False, "enable_model_summary": False, "use_distributed_sampler": False}
        lone = {"devices": 1 if self.on_cpu else [self.gpu], "num_nodes": 1} if rank_info.count == 1 else {}
        options = {"num_sanity_val_steps": 0} | self.options | fixed | lone | options
        plugins: list[Any] = [AtomicCheckpointIO(), _Given(rank_info, self.options["devices"]), *self.plugins]
        try:
            return Trainer(**options, plugins=plugins)
        except (MisconfigurationException, ValueError, TypeError) as error:
            raise InputError(f"trainer: {error}") from error


class _Given(LightningEnvironment):
    """Tells Lightning that the ranks exist, so that it launches nothing and ignores SLURM's variables."""

    def __init__(self, rank_info: RankInfo, per_node: int) -> None:
        super().__init__()
        self.rank_info, self.per_node = rank_info, per_node

    @property
    def creates_processes_externally(self) -> bool:
        return True

    def global_rank(self) -> int:
        return self.rank_info.rank

    def local_rank(self) -> int:
        return self.rank_info.local_rank

    def world_size(self) -> int:
        return self.rank_info.count

    def node_rank(self) -> int:
        return self.rank_info.rank // self.per_node

    def teardown(self) -> None:
        """Keeps WORLD_SIZE, which the next job of a sweep needs."""


@contextmanager
def claim_gpu(folder: Path, gpus: int) -> Iterator[int]:
    """Hold the lowest free slot in `folder`, and yield its GPU. Jobs that run side by side thus spread evenly."""
    for slot in count():
        try:
            lock = FileLock(folder / f"slot{slot}").acquire(blocking=False)
        except Timeout:
            continue
        with lock:
            yield slot % gpus
        return
