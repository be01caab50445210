"""Networks. A backbone takes `(width, classes, **options)` and maps `(rows, groups, mix)` to float32 logits."""

from collections.abc import Mapping
from typing import Any

from torch import nn

from datamodules.errors import check_arguments, check_choice
from lightning_modules.backbones.cnn import CNN
from lightning_modules.backbones.encoder import Encoder
from lightning_modules.backbones.malconv import MalConv
from lightning_modules.backbones.mlp import MLP
from lightning_modules.backbones.pictures import VGG16, ResNet50
from lightning_modules.backbones.ridge import WithRidge

# Saved models name their backbone, and hold no import path.
_BY_NAME: dict[str, type[nn.Module]] = {
    "mlp": MLP,
    "cnn": CNN,
    "encoder": Encoder,
    "malconv": MalConv,
    "vgg16": VGG16,
    "resnet50": ResNet50,
}


def build(spec: Mapping[str, Any], width: int, classes: int) -> nn.Module:
    """A new network from a `backbone` config: its `name`, and that class's options."""
    options = dict(spec)
    if ridge := options.pop("ridge", None):
        return WithRidge(build(options, width, classes), width, classes, ridge == "raw")
    check_choice("backbone.name", name := options.pop("name"), _BY_NAME)
    check_arguments("backbone", _BY_NAME[name], options)
    return _BY_NAME[name](width, classes, **options)
