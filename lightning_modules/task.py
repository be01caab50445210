"""What a neural method is given: its training rows, how they were scaled, and the network to train."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import nn

from datamodules.errors import InputError
from datamodules.samples import FeatureSpace
from datamodules.training_rows import TrainingRows
from datamodules.transforms.scaling import Scaler
from lightning_modules import backbones

Backbone = str | Mapping[str, Any] | Callable[..., nn.Module] | None


@dataclass(frozen=True, eq=False)
class Task:
    """Make one with `Task.of(data)`.

    Attributes:
        backbone: The keys of a file in `conf/backbone/`. Those left out are the method's defaults.
        custom_backbone: A user's own class, or any function of `(width, classes)` that returns a network.
        seed: Decides the initial weights and the order. With `reseeds` off, the weights go on from torch's state.
        scaler, classes, space: What turns raw features into `data`'s, and numbers into class names.
        checksum: Of the training rows, by which a DataModule is known again.
        settings: Values for the settings that all methods share, where a method's own `__init__` does not take them.
    """

    data: TrainingRows
    backbone: Mapping[str, Any] = field(default_factory=dict)
    custom_backbone: Callable[..., nn.Module] | None = None
    seed: int = 0
    reseeds: bool = True
    max_epochs: int = 100
    scaler: Scaler | None = None
    classes: np.ndarray | None = None
    space: FeatureSpace | None = None
    checksum: int | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, data: Any, backbone: Backbone = None, seed: int | None = None) -> "Task":
        """The task of a DataModule, by default with its seed.

        `backbone` is a name such as "cnn", options such as `{"hidden": [256, 256]}`, or your own class.
        """
        if isinstance(backbone, nn.Module):
            raise InputError("backbone must be a class, or a function of (width, classes), and not a network itself.")
        prepared, spec = data.prepared, {"name": backbone} if isinstance(backbone, str) else backbone or {}
        return cls(
            data.training_rows(),
            {"name": getattr(spec, "__name__", "custom"), "custom": True} if callable(spec) else spec,
            spec if callable(spec) else None,
            prepared.seed if seed is None else seed,
            scaler=prepared.scaler,
            classes=data.classes,
            space=prepared.splits.space,
            checksum=prepared.checksum,
        )

    def new_backbone(self) -> nn.Module:
        """A freshly initialised network."""
        spec = {"name": "mlp"} | dict(self.backbone)
        return backbones.build(spec, self.data.features.shape[1], self.data.class_count, self.custom_backbone)

    def with_defaults(self, backbone: Mapping[str, Any]) -> "Task":
        """With a method's usual backbone, or its usual options if the task names that one."""
        is_usual = self.backbone.get("name", backbone["name"]) == backbone["name"] and not self.custom_backbone
        return replace(self, backbone={**backbone, **self.backbone}) if is_usual else self

    def saved(self) -> dict[str, Any]:
        """All but the rows, as tensors and plain values."""
        assert self.scaler and self.space and self.classes is not None
        return {
            "rows": len(self.data),
            "scaler": {name: torch.from_numpy(array) for name, array in asdict(self.scaler).items()},
            "classes": self.classes.tolist(),
            "space": asdict(self.space),
            "plain": {name: getattr(self, name) for name in ("backbone", "seed", "max_epochs", "checksum", "settings")},
        }

    @classmethod
    def restored(cls, saved: Mapping[str, Any], custom_backbone: Callable[..., nn.Module] | None) -> "Task":
        """From `saved()`, with zeros for rows."""
        scaler, classes = (
            Scaler(**{name: own.numpy() for name, own in saved["scaler"].items()}),
            np.array(saved["classes"]),
        )
        data = TrainingRows.placeholder(saved["rows"], scaler.width, scaler.is_raw, len(classes))
        space = FeatureSpace(**saved["space"])
        return cls(data, custom_backbone=custom_backbone, scaler=scaler, classes=classes, space=space, **saved["plain"])
