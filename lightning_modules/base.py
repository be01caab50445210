"""The base class of every neural method."""

import inspect
import zipfile
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import field, fields, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import torch
from pytorch_lightning import Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities import rank_zero_only
from pytorch_lightning.utilities.exceptions import SIGTERMException
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torchmetrics import MeanMetric

from datamodules.constraints import NonNegative, Range, Whole, check_fields, configurable
from datamodules.errors import InputError
from datamodules.samples import UNSAVED_TRANSFORM
from datamodules.training_rows import PlannedSteps
from lightning_modules.backbones.classifier import network_arrays
from lightning_modules.backbones.scoring import score
from lightning_modules.inference import Inference
from lightning_modules.kernels.adam import Adam
from lightning_modules.replicas import Replicas
from lightning_modules.reweighting import Beta, class_weights
from lightning_modules.saved.fit_result import FitResult
from lightning_modules.saved.store import save_model
from lightning_modules.task import Task

__all__ = ["Method", "Task"]
BatchSize = Annotated[int, Range(2)]


@configurable
class Method(Inference):
    """Cross-entropy on shuffled batches. A method overrides `loss`, or `batches` and `step`.

    An epoch's randomness comes from the seed and the epoch's number, and all state is in parameters
    and buffers. So a resumed run equals an unbroken one. Under DDP, buffers are made equal on all
    ranks after each epoch: per-row ones are merged, and other real-valued ones averaged.
    `conf/method/shared/neural.yaml` describes the arguments, which every method takes.

    Attributes:
        class_weight: This epoch's weight for each given label.
        kept: For a method that selects rows, those whose labels it trusts this epoch.
        idle_parameters: Whether some steps leave a parameter without gradient.
        estimates_noise: Whether `opinion` is each row's probability of each true class.
        relabels: Whether it resists wrong labels, so that a monthly run should take its predictions for the given ones.
    """

    task: Task = field(kw_only=False)
    batch_size: BatchSize = 128
    lr: NonNegative = 1e-3
    lr_milestones: Sequence[Whole] = (30, 60)
    lr_factor: NonNegative = 0.3
    weight_decay: NonNegative = 2e-4
    reweight: bool = False
    reweight_from: Whole = 30
    beta: Beta = 0.9999

    provides: ClassVar[str] = "network"
    config_group: ClassVar[str] = "method"
    default_backbone: ClassVar[Mapping[str, Any]] = {"name": "mlp", "hidden": [1024, 1024]}
    plans_its_batches = True
    idle_parameters = estimates_noise = relabels = False

    def __post_init__(self) -> None:
        super().__init__()
        if not isinstance(self.task, Task):
            raise InputError(f"{type(self).__name__} takes a task, as from malfit.Task.of(data).")
        vars(self).update(self.task.settings)
        check_fields(self, self.config_group)
        # Its own view of the rows: training moves them to its device, and may replace their labels.
        self.task = replace(self.task.with_defaults(self.default_backbone), data=copy(self.task.data))
        self.data, self.seed, self.max_epochs = self.task.data, self.task.seed, self.task.max_epochs
        if self.task.reseeds:
            torch.manual_seed(self.seed)
        self.backbone = self.task.new_backbone()
        self.replicas, self.class_weight = Replicas(), torch.ones(self.data.class_count)
        self.kept: Tensor | None = None
        self._random_state: Tensor | None = torch.get_rng_state()  # For `before_training`; None once that has run.
        self._tracked: dict[str, MeanMetric] = {}
        self._row_state: list[str] = []
        self._before_epoch: dict[str, Tensor] = {}
        self._trainer_options: dict[str, Any] = {}  # Those of the last Trainer that `fit_alone` takes over.
        self.register_row_state("opinion", self.data.class_count)

    # To override.

    def loss(self, logits: Tensor, given: Tensor, rows: Tensor) -> Tensor:
        """One loss for each row of a batch. `rows` are row numbers, for methods with per-row state."""
        return cross_entropy(logits, given, reduction="none")

    def batches(self) -> Sequence[Any]:
        """This epoch's batches: every row once."""
        return self.in_batches(torch.arange(len(self.data), device=self.device))

    def step(self, batch: Any) -> Tensor:
        """The loss of this rank's share of one batch from `batches`."""
        features, given = self.data.gather(batch)
        logits = self.backbone(features)
        self.remember(batch, logits)
        return self.balanced(self.loss(logits, given, batch), given)

    def after_epoch(self) -> None:
        """Update state once all ranks agree on it, before any checkpoint."""

    def before_training(self, fit: Callable[["Method"], None]) -> None:
        """A first stage. It runs once, on the CPU, and not on resuming. `fit` trains a throwaway method."""

    def lr_at(self, epoch: int) -> float:
        """The learning rate of an epoch, counted from 0. It applies unless you bring an optimiser or a scheduler."""
        return self.lr * self.decay_at(epoch)

    def decay_at(self, epoch: int) -> float:
        return self.lr_factor ** sum(epoch >= milestone for milestone in self.lr_milestones)

    @classmethod
    def saved_spec(cls, task: Task) -> dict[str, Any]:
        """What `backbones.build` needs to make `self.backbone` again."""
        return dict(task.backbone)

    # To call.

    def in_batches(self, rows: Tensor, size: int | None = None) -> Sequence[Tensor]:
        """`rows` shuffled, in near-equal parts so that none is tiny. `size` stands for the batch size."""
        count = min(-(-len(rows) // (size or self.batch_size)), max(1, len(rows) // 2))  # BatchNorm needs two rows.
        return rows[torch.randperm(len(rows), device=self.device)].tensor_split(count)

    def balanced(self, losses: Tensor, given: Tensor, used: Tensor | None = None) -> Tensor:
        """The mean of the `used` rows' losses, weighted by class once re-weighting has begun."""
        return self.weighted_mean(losses, self.class_weight[given] if used is None else self.class_weight[given] * used)

    def weighted_mean(self, losses: Tensor, weights: Tensor) -> Tensor:
        """sum(w l) / sum(w) over the global batch, so that weighting leaves the size of the loss alone."""
        return (losses * weights).sum() / self.replicas.mean(weights.sum())

    def weights_for(self, labels: Tensor, counted: Tensor | None = None) -> Tensor:
        """This epoch's class weights for a set of labels, or for those flagged in `counted`."""
        counts = (labels if counted is None else labels[counted]).bincount(minlength=self.data.class_count)
        is_on = self.reweight and self.current_epoch >= self.reweight_from
        return class_weights(counts.double(), self.beta if is_on else 0.0).float()

    def register_row_state(self, name: str, *shape: int) -> None:
        """Add a buffer of zeros, `shape` for each training row, in which steps change their own rows."""
        self.register_buffer(name, torch.zeros(len(self.data), *shape))
        self._row_state.append(name)

    def score_rows(self) -> Tensor:
        """Logits of all training rows in evaluation mode."""
        return self.replicas.divided(lambda rows: score(self.backbone, rows), self.data.features)

    def remember(self, rows: Tensor, logits: Tensor) -> None:
        """Add predictions for distinct rows to `opinion`, from which `suspects.csv` is ranked.

        A network fits right labels before it memorises wrong ones, so the sum over training tells
        them apart where the last epoch cannot.
        """
        self.opinion.index_add_(0, rows, logits.detach().float().softmax(1))

    def track(self, name: str, value: Tensor) -> None:
        """Log the epoch's mean of `value` as `train/NAME`."""
        if name not in self._tracked:
            self._tracked[name] = MeanMetric(nan_strategy="disable", sync_on_compute=False).to(self.device)
        self._tracked[name].update(value.detach())

    def steps_taken(self) -> tuple[int, int]:
        """Steps so far and in all, for a method whose epochs are of one length."""
        return self.global_step, self.max_epochs * len(self.data.plan)

    def shared_settings(self) -> dict[str, Any]:
        """The values of the arguments that every method takes."""
        return {name: getattr(self, name) for name in SHARED_SETTINGS}

    def fit_alone(self, method: "Method", device: torch.device | None = None) -> None:
        """Train `method` for its `max_epochs` in this process, by default on this device, and leave no files."""
        device, rank = device or self.device, getattr(rank_zero_only, "rank", 0)
        try:
            Trainer(
                **self._trainer_options,
                accelerator=device.type,
                devices=[device.index] if device.index else 1,
                max_epochs=method.max_epochs,
                limit_val_batches=0,
                logger=False,
                enable_checkpointing=False,
                enable_progress_bar=False,
                enable_model_summary=False,
            ).fit(method)
        except SIGTERMException:  # Lightning would exit with 0.
            raise SystemExit(143) from None
        finally:
            rank_zero_only.rank = rank  # type: ignore[attr-defined]

    # Saving and loading.

    def result(self) -> FitResult:
        """The trained network, as arrays."""
        spec, arrays, opinion = self.saved_spec(self.task), network_arrays(self.backbone), self.opinion.cpu().numpy()
        return FitResult("network", spec, arrays, opinion, {}, self.estimates_noise, backbone=self.task.custom_backbone)

    def save(self, folder: str | Path) -> None:
        """Write a model that `malfit.load` and `malfit predict` open."""
        assert self.task.scaler and self.task.space and self.task.classes is not None
        if self.task.space.name == UNSAVED_TRANSFORM:
            raise InputError("A model cannot hold a scikit-learn transformer. Use a Pipeline with malfit.Classifier.")
        save_model(Path(folder), self.result(), self.task.scaler, self.task.classes, self.task.space)

    @classmethod
    def load_from_checkpoint(  # type: ignore[override]
        cls,
        checkpoint_path: str | Path,
        *arguments: Any,
        backbone: Callable[..., nn.Module] | None = None,
        **options: Any,
    ) -> Self:
        """As Lightning's, with no data needed and no code run from the file. `backbone` is your own class, if any."""
        if not zipfile.is_zipfile(checkpoint_path):
            raise InputError(f"{checkpoint_path} is no Lightning checkpoint. Open a monthly run with malfit.load(RUN).")
        saved = torch.load(checkpoint_path, "cpu", weights_only=True, mmap=True).get("malfit_task")
        if saved is None and "task" not in options:
            raise InputError(f"{checkpoint_path} does not describe its data. Pass task=malfit.Task.of(data).")
        options |= {"task": options.get("task") or Task.restored(saved, backbone), "weights_only": True}
        return super().load_from_checkpoint(checkpoint_path, *arguments, **options)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if self.task.scaler:
            checkpoint["malfit_task"] = self.task.saved()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if checkpoint.get("malfit_task", {}).get("plain", {}).get("checksum") not in (None, self.task.checksum):
            raise InputError("This checkpoint is of other training rows or labels than the method's task.")
        self._random_state = None

    # Lightning's hooks for training.

    def setup(self, stage: str) -> None:
        names = [name for name in inspect.signature(type(self)).parameters if name != "task" and hasattr(self, name)]
        values = {name: getattr(self, name) for name in names}
        self.save_hyperparameters({name: list(own) if isinstance(own, tuple) else own for name, own in values.items()})
        if self.trainer.precision in ("64-true", "16-true", "bf16-true"):
            raise InputError(f"precision={self.trainer.precision} does not apply. Use 32-true or bf16-mixed.")
        if stage != "fit":
            return
        clipping = {name: getattr(self.trainer, name) for name in ("gradient_clip_val", "gradient_clip_algorithm")}
        self._trainer_options = clipping | {"plugins": [self.trainer.precision_plugin, LightningEnvironment()]}
        self.max_epochs = max(self.trainer.max_epochs or 0, 0) or self.max_epochs
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        if hasattr(data, "prepared") and data.prepared.checksum != self.task.checksum:
            raise InputError("This method was made for other training rows. Make it from malfit.Task.of(data).")
        if not self.data.features.stride(0):  # A checkpoint's placeholder, whose rows are all one cell.
            if not hasattr(data, "prepared"):
                raise InputError("A method from a checkpoint has no rows. Call trainer.fit(model, datamodule=data).")
            self.data = data.training_rows()

    def train_dataloader(self) -> PlannedSteps:
        return PlannedSteps(self)

    def val_dataloader(self) -> list[Any]:
        """Without a DataModule there is none, which Lightning would warn of."""
        return []

    def on_fit_start(self) -> None:
        if any(getattr(own.scheduler, "T_max", 0) < 0 for own in self.trainer.lr_scheduler_configs):
            raise InputError("An epoch's steps can vary, so estimated_stepping_batches needs the Trainer's max_steps.")
        if self._random_state is not None and type(self).before_training is not Method.before_training:
            device = self.device
            torch.set_rng_state(self._random_state)
            self.cpu().before_training(partial(self.fit_alone, device=device))
            for buffer in self.to(device).buffers():
                buffer.copy_(Replicas(self.global_rank, self.trainer.world_size).of_first(buffer))
        self._random_state, self.replicas = None, Replicas(self.global_rank, self.trainer.world_size)
        if self.replicas.count > 1:  # DDP would overwrite each rank's per-row state with rank 0's, at every step.
            self.trainer.strategy.model.broadcast_buffers = False  # type: ignore[union-attr]
        self.train().data.place(self.device, next(self.backbone.parameters()).dtype)

    def on_train_epoch_start(self) -> None:
        seeds = np.random.SeedSequence([self.seed, self.current_epoch + 1]).generate_state(1 + self.replicas.count)
        torch.manual_seed(int(seeds[0]))
        self._set_lr(self.current_epoch)
        self.class_weight = self.weights_for(self.data.labels)
        self.data.plan = self.batches()
        if self.replicas.count > 1:
            torch.manual_seed(int(seeds[1 + self.replicas.rank]))  # Each rank augments differently.
            self._before_epoch = {name: self.get_buffer(name).clone() for name in self._row_state}

    def training_step(self, number: int) -> Tensor:
        if not isinstance(number, int):
            raise InputError("A method draws its own batches from its Task. Call trainer.fit(model, datamodule=data).")
        if not len(self.data.plan):  # Lightning has resumed in mid-epoch, without that hook.
            self.on_train_epoch_start()
        loss = self.step(self.replicas.share(self.data.plan[number]))
        self.track("loss", loss)
        if self.idle_parameters and self.replicas.count > 1:  # DDP waits for a gradient of every parameter.
            return loss + 0 * sum(parameter.sum() for parameter in self.parameters(recurse=False))
        return loss

    def on_train_epoch_end(self) -> None:
        if self.replicas.count > 1:
            for name, buffer in self.named_buffers():
                if name in self._row_state:
                    buffer.copy_(self.replicas.merge_rows(self._before_epoch[name], buffer))
                elif buffer.is_floating_point():
                    buffer.copy_(self.replicas.mean(buffer))
        self.after_epoch()
        for name, metric in self._tracked.items():
            if metric.update_called:
                self.log(f"train/{name}", metric.compute(), sync_dist=True)
                metric.reset()
        self.log("step", float(self.current_epoch), sync_dist=True)  # Lightning takes this as the x-axis.
        self._set_lr(self.current_epoch + 1)  # Callbacks that watch it run before the next epoch's own hook.

    def configure_optimizers(self) -> Any:
        """Adam. Parameters of the method itself, such as a transition matrix, form a second group with no decay."""
        groups: list[dict[str, Any]] = [
            {"params": [parameter for network in self.children() for parameter in network.parameters()]},
            {"params": list(self.parameters(recurse=False)), "weight_decay": 0.0},
        ]
        return self.scheduled(Adam(groups, self.lr_at(0), weight_decay=self.weight_decay, fused=True))

    def scheduled(self, optimizer: torch.optim.Optimizer) -> torch.optim.Optimizer:
        """Mark an optimiser as one whose learning rate follows `lr_at`."""
        optimizer.defaults["follows_lr_at"] = True
        return optimizer

    @property
    def keeps_master_weights(self) -> bool:
        """Whether its optimiser can train bfloat16 weights, to which small steps would otherwise be lost."""
        return type(self).configure_optimizers is Method.configure_optimizers

    @property
    def owns_schedule(self) -> bool:
        """Whether the method sets the learning rate, and not a user's optimiser or scheduler."""
        return "follows_lr_at" in self.trainer.optimizers[0].defaults and not self.trainer.lr_scheduler_configs

    def _set_lr(self, epoch: int) -> None:
        for group in self.trainer.optimizers[0].param_groups if self.owns_schedule else ():
            group["lr"] = self.lr_at(epoch)


SHARED_SETTINGS = [own.name for own in fields(Method) if own.name != "task"]
