"""Networks. A backbone takes `(width, classes, **options)` and maps `(rows, groups, mix)` to float32 logits."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from datamodules.errors import InputError, check_arguments, check_choice
from lightning_modules.backbones.cnn import CNN
from lightning_modules.backbones.encoder import Encoder
from lightning_modules.backbones.malconv import MalConv
from lightning_modules.backbones.mlp import MLP, Mix
from lightning_modules.backbones.pictures import VGG16, ResNet50

# Saved models name their backbone, and hold no import path.
_BY_NAME: dict[str, type[nn.Module]] = {
    "mlp": MLP,
    "cnn": CNN,
    "encoder": Encoder,
    "malconv": MalConv,
    "vgg16": VGG16,
    "resnet50": ResNet50,
}


def build(
    spec: Mapping[str, Any], width: int, classes: int, custom: Callable[..., nn.Module] | None = None
) -> nn.Module:
    """A new network from a `backbone` config: its `name`, and that class's options. `custom` is a user's class."""
    options = dict(spec)
    if ridge := options.pop("ridge", None):
        from lightning_modules.noise.sift.ridge import WithRidge  # Late, as it is built from these backbones.

        return WithRidge(build(options, width, classes, custom), width, classes, ridge == "raw")
    name = options.pop("name")
    if not options.pop("custom", False):
        check_choice("backbone.name", name, _BY_NAME)
        check_arguments("backbone", _BY_NAME[name], options)
        return _BY_NAME[name](width, classes, **options)
    if custom is None:
        raise InputError(f"Its backbone, {name}, is not malfit's own. Give its class to malfit.load or malfit predict.")
    check_arguments("backbone", custom, options)
    return Custom(custom(width, classes, **options))


class Custom(nn.Module):
    """Lets any network of `forward(float32 rows) -> logits` serve as a backbone."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, rows: Tensor, groups: Sequence[int] | None = None, mix: Mix | None = None) -> Tensor:
        """The arguments are `MLP.forward`'s."""
        rows = mix(rows.float()) if mix else rows.float()
        return torch.cat([self.network(part) for part in rows.split(list(groups or [len(rows)]))])
