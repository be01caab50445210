"""A network that goes on training, one `Trainer.fit` for each update."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from datamodules.oracle import Labelled
from datamodules.training_rows import TrainingRows
from lightning_modules.backbones.classifier import network_arrays
from lightning_modules.backbones.scoring import score
from lightning_modules.base import Method, Task
from lightning_modules.drift.static import Arrays
from lightning_modules.noise.vanilla import Vanilla
from lightning_modules.replicas import Replicas
from lightning_modules.settings import Settings


@dataclass
class Network:
    """A `Detector`. Under DDP every rank has one, and they score and train together.

    Attributes:
        settings, epochs: Those of the first training.
        fit: Trains a method for its epochs, with a fresh optimiser.
    """

    backbone: nn.Module
    classes: int
    settings: Settings
    epochs: int
    fit: Callable[[Method], None]
    replicas: Replicas
    kind: str = "network"

    @property
    def arrays(self) -> Arrays:
        return {name: array.copy() for name, array in network_arrays(self.backbone).items()}

    @arrays.setter
    def arrays(self, arrays: Arrays) -> None:
        self.backbone.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})

    def outputs(self, features: np.ndarray, part: nn.Module | None = None) -> Tensor:
        """What the backbone, or a part of it that takes features, gives in evaluation mode."""
        return self.replicas.divided(lambda rows: score(part or self.backbone, rows), torch.from_numpy(features))

    def chances(self, features: np.ndarray) -> np.ndarray:
        return self.outputs(features).softmax(1).cpu().numpy()

    def highest(self, number: int) -> int:
        """The highest of the ranks' numbers."""
        own = torch.tensor([number], device=next(self.backbone.parameters()).device)
        return int(self.replicas.divided(lambda _: own, torch.empty(self.replicas.count)).max())

    def train(
        self,
        rows: Labelled,
        rng: np.random.Generator,
        lr: float,
        epochs: int,
        lesson: Callable[[Task], Method] | None,
    ) -> None:
        """Go on from the present weights, with the first training's batch size and weight decay."""
        device = next(self.backbone.parameters()).device
        settings = replace(self.settings, lr=lr, lr_milestones=[], reweight=False)
        data = TrainingRows(rows.features, rows.labels, self.classes, rows.families)
        self.fit((lesson or Vanilla)(Task(data, self.backbone.train, settings, epochs, int(rng.integers(2**32)))))
        self.backbone.to(device).zero_grad()  # Lightning leaves a module on the CPU.
