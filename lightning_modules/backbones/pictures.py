"""VGG-16 (Simonyan and Zisserman, 2014) and ResNet-50 (He et al., 2015), on images or on files drawn as images."""

import math
from bisect import bisect_right
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, pad

from datamodules.errors import check_choice, check_whole
from lightning_modules.backbones.mlp import MLP, Mix

# Nataraj et al. (2011): a file of less than so many kilobytes is drawn so many bytes wide.
_KILOBYTES, _WIDTHS = [10, 30, 60, 100, 200, 500, 1000], [32, 64, 128, 256, 384, 512, 768, 1024]
_SCORED_AT_ONCE = 32


def drawn(values: Tensor, side: int) -> Tensor:
    """One value for each byte of a file, as 1 x `side` x `side`."""
    across = _WIDTHS[bisect_right(_KILOBYTES, len(values) // 1024)]
    lines = pad(values.float(), (0, -len(values) % across)).view(1, 1, -1, across)
    return interpolate(lines, (side, side), mode="area")[0]


def pictures(rows: Tensor, features: str, side: int) -> Tensor:
    """Raw rows as rows x channels x `side` x `side`, from 0 to 1."""
    if features == "bytes":
        cells = torch.stack([drawn(row[: max(1, int(row.count_nonzero()))], side) for row in rows])
    else:
        channels = 3 if features == "rgb" else 1
        cells = rows.view(len(rows), math.isqrt(rows.shape[1] // channels), -1, channels).permute(0, 3, 1, 2).float()
        cells = cells if cells.shape[2] == side else interpolate(cells, (side, side), mode="bilinear", antialias=True)
    return (cells - 1).clamp(min=0) / 255


class PictureNetwork(nn.Module):
    """`body` makes feature maps, `pool` flattens them, and `tail` classifies."""

    body: nn.Module
    pool: nn.Module
    tail: MLP

    def __init__(self, features: str, side: int, channels: int) -> None:
        super().__init__()
        check_choice("backbone.features", features, ["bytes", "grey", "rgb"])
        check_whole("backbone.side", side, 32, 2048)
        check_whole("backbone.channels", channels, 1)
        self.features, self.side, self.colours = features, side, 3 if features == "rgb" else 1

    def forward(self, rows: Tensor, groups: Sequence[int] | None = None, mix: Mix | None = None) -> Tensor:
        """Logits. The arguments are `MLP.forward`'s."""
        images = self._inputs(rows)
        images = mix(images.flatten(1)).view(-1, *images.shape[1:]) if mix else images
        parts = images.split(list(groups or [len(images)]) if self.training else _SCORED_AT_ONCE)
        maps = (self.body(part.contiguous(memory_format=torch.channels_last)) for part in parts)
        return self.tail(torch.cat(list(map(self.pool, maps))), groups)

    def heat(self, row: Tensor) -> Tensor:
        """Grad-CAM of the predicted class on the last convolution, as 1 x side x side."""
        with torch.no_grad():
            maps = self.body(self._inputs(row[None]))
        (gradient,) = torch.autograd.grad(self.tail(self.pool(maps.requires_grad_())).max(), maps)
        heat = (maps.detach() * gradient.mean((2, 3), keepdim=True)).sum(1, keepdim=True).relu()
        return interpolate(heat, (self.side, self.side), mode="bilinear")[0]

    def _inputs(self, rows: Tensor) -> Tensor:
        return 4 * pictures(rows, self.features, self.side) - 2


def _convolution(inputs: int, outputs: int, kernel: int, stride: int = 1) -> list[nn.Module]:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    nn.init.kaiming_normal_(layer.weight, mode="fan_out")
    return [layer, nn.BatchNorm2d(outputs)]


class VGG16(PictureNetwork):
    """With BatchNorm, without which it hardly trains from random weights."""

    def __init__(
        self,
        width: int,
        classes: int,
        features: str = "bytes",
        side: int = 224,
        channels: int = 64,
        hidden: Sequence[int] = (4096, 4096),
        dropout: float = 0.5,
    ) -> None:
        super().__init__(features, side, channels)
        layers, inputs = [], self.colours
        for factor, count in [(1, 2), (2, 2), (4, 3), (8, 3), (8, 3)]:
            for _ in range(count):
                layers += [*_convolution(inputs, inputs := factor * channels, 3), nn.ReLU(inplace=True)]
            layers.append(nn.MaxPool2d(2))
        self.body, self.pool = nn.Sequential(*layers[:-1]), nn.Sequential(layers[-1], nn.Flatten())
        self.tail = MLP(inputs * (side // 32) ** 2, classes, hidden, batch_norm=False, dropout=dropout)


class _Bottleneck(nn.Module):
    def __init__(self, inputs: int, inner: int, stride: int) -> None:
        super().__init__()
        last = _convolution(inner, 4 * inner, 1)
        nn.init.zeros_(last[1].get_parameter("weight"))  # Each block begins as the identity.
        first, second = _convolution(inputs, inner, 1, stride), _convolution(inner, inner, 3)
        self.branch = nn.Sequential(*first, nn.ReLU(inplace=True), *second, nn.ReLU(inplace=True), *last)
        self.shortcut = nn.Sequential(*(_convolution(inputs, 4 * inner, 1, stride) if inputs != 4 * inner else []))

    def forward(self, maps: Tensor) -> Tensor:
        return torch.relu(self.branch(maps) + self.shortcut(maps))


class ResNet50(PictureNetwork):
    """Stages of 3, 4, 6 and 3 bottleneck blocks."""

    def __init__(self, width: int, classes: int, features: str = "bytes", side: int = 224, channels: int = 64) -> None:
        super().__init__(features, side, channels)
        layers = [*_convolution(self.colours, inputs := channels, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
        for stage, count in enumerate([3, 4, 6, 3]):
            for block in range(count):
                layers.append(_Bottleneck(inputs, channels << stage, 2 if stage and not block else 1))
                inputs = 4 * channels << stage
        self.body, self.pool = nn.Sequential(*layers), nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())
        self.tail = MLP(inputs, classes, [])
