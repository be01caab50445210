"""A network that goes on training, with one `Trainer.fit` for each update."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from datamodules.constraints import NonNegative, Whole, configurable
from datamodules.errors import InputError
from datamodules.oracle import Labelled, Month
from datamodules.training_rows import TrainingRows
from lightning_modules.backbones.classifier import network_arrays
from lightning_modules.backbones.scoring import score
from lightning_modules.base import BatchSize, Method
from lightning_modules.drift.static import Arrays, Static


@configurable
class Network(Method):
    """A `Detector`, with the defaults of `conf/recipe/shared/monthly.yaml`. Under DDP the ranks work together.

    Attributes:
        update_lr: While `learn_from` runs, its learning rate.
        fit_update: Trains the module for its `max_epochs`, with a fresh optimiser. By default it is `fit_alone`.
    """

    batch_size: BatchSize = 256
    lr_milestones: Sequence[Whole] = (8,)
    weight_decay: NonNegative = 1e-5
    reweight_from: Whole = 5

    kind = "network"
    default_backbone: ClassVar[Mapping[str, Any]] = {
        "name": "mlp",
        "hidden": [512, 384, 256, 128],
        "batch_norm": False,
        "dropout": 0.2,
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        self.update_lr: float | None = None
        self.fit_update: Callable[[Method], None] | None = None

    @property
    def is_updating(self) -> bool:
        return self.update_lr is not None

    @property
    def arrays(self) -> Arrays:
        return {name: array.copy() for name, array in network_arrays(self.backbone).items()}

    @arrays.setter
    def arrays(self, arrays: Arrays) -> None:
        self.backbone.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})

    def outputs(self, features: np.ndarray, part: nn.Module | None = None) -> Tensor:
        """What the backbone, or a part of it that takes scaled features, gives in evaluation mode."""
        return self.replicas.divided(lambda rows: score(part or self.backbone, rows), torch.from_numpy(features))

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        return self.outputs(features).softmax(1).cpu().numpy()

    def learn_from(self, rows: Labelled, rng: np.random.Generator, lr: float, epochs: int) -> None:
        """Go on from the present weights, with the first training's batch size and weight decay."""
        device, first = self.device, (self.data, self.opinion, self.seed, self.max_epochs, self.reweight)
        self.data = TrainingRows(rows.features, rows.labels, self.data.class_count, rows.families)
        self.opinion, self.seed = torch.zeros(len(rows), self.data.class_count), int(rng.integers(2**32))
        self.max_epochs, self.reweight, self.update_lr = epochs, False, lr
        try:
            (self.fit_update or self.fit_alone)(self)
        finally:
            self.data, self.opinion, self.seed, self.max_epochs, self.reweight = first
            self.update_lr = None
        self.to(device).zero_grad()  # Lightning leaves a module on the CPU.

    def lr_at(self, epoch: int) -> float:
        return super().lr_at(epoch) if self.update_lr is None else self.update_lr * self.decay_at(epoch)

    def decay_at(self, epoch: int) -> float:
        return 1.0 if self.is_updating else super().decay_at(epoch)


@configurable
class Adaptive(Network, Static):
    """A monthly method that is its own network: `trainer.fit` is its first training, and `adapt` each later one.

    `first_lr` is the first training's learning rate, as `lr` is that of the monthly updates.
    """

    first_lr: NonNegative = 1e-3

    needs: ClassVar[tuple[str, ...]] = ("network",)
    detects: ClassVar[bool] = True

    @property  # type: ignore[misc]
    def model(self) -> Self:
        return self

    def lr_at(self, epoch: int) -> float:
        return super().lr_at(epoch) if self.is_updating else self.first_lr * self.decay_at(epoch)

    def setup(self, stage: str) -> None:
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        if stage == "fit" and not self.is_updating and not (hasattr(data, "months") and data.splits.detection):
            raise InputError(f"{type(self).__name__} needs a TemporalDataModule whose classes are benign and malware.")
        super().setup(stage)

    def score(self, month: Month) -> np.ndarray:
        """The first month starts the method, from the weights that it has by then: trained, loaded or the best."""
        if "initial" not in vars(self):
            initial, trusted = month.training_rows()
            self.start(initial, self.seed, trusted)
        return super().score(month)
