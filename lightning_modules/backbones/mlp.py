"""The multi-layer perceptron that all methods share."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from datamodules.errors import InputError, check_choice, check_number, check_whole
from lightning_modules.kernels.norm import norm_relu
from lightning_modules.kernels.products import product

Mix = Callable[[Tensor], Tensor]


def dropped(rows: Tensor, share: float) -> Tensor:
    """Dropout. On a CPU it draws 16 bits a cell, which takes a fifth of the time of torch's."""
    if not rows.is_cpu or share == 1:
        return nn.functional.dropout(rows, share)
    draws = torch.empty(rows.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None).view(torch.int16)
    kept = draws[: rows.numel()].view(rows.shape).float().ge_((share - 0.5) * 2**16)
    return rows * kept.div_(1 - share).to(rows.dtype)


class Linear(nn.Module):
    """A Xavier-initialised layer. Its weight is inputs x outputs, so a 0/1 row reads whole rows of it."""

    in_int16 = False

    def __init__(self, inputs: int, outputs: int, bias: bool = True) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(inputs, outputs)))
        self.bias = nn.Parameter(torch.zeros(outputs)) if bias else None

    def forward(self, rows: Tensor) -> Tensor:
        outputs = product(rows, self.weight, self.in_int16) if rows.is_cpu else rows.float() @ self.weight
        return outputs if self.bias is None else outputs + self.bias


class Hidden(nn.Module):
    """Linear, optional BatchNorm, ReLU, dropout."""

    def __init__(self, inputs: int, outputs: int, batch_norm: bool, dropout: float) -> None:
        super().__init__()
        self.linear = Linear(inputs, outputs, bias=not batch_norm)
        self.norm = nn.BatchNorm1d(outputs) if batch_norm else None
        self.dropout = dropout

    def forward(self, rows: Tensor, groups: Sequence[int], mix: Mix | None) -> Tensor:
        rows = mix(self.linear(rows)) if mix else self.linear(rows)
        if self.norm is None:
            rows = rows.relu_()
        elif rows.is_cpu:
            rows = norm_relu(rows, self.norm, groups)
        else:
            rows = torch.cat([self.norm(part) for part in rows.split(list(groups))]).relu_()
        return dropped(rows, self.dropout) if self.training and self.dropout else rows


class MLP(nn.Module):
    """ReLU layers of the sizes in `hidden`, then a linear head."""

    def __init__(
        self,
        width: int,
        classes: int,
        hidden: Sequence[int] = (1024, 1024),
        batch_norm: bool = True,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        if not isinstance(hidden, Sequence):
            raise InputError(f"backbone.hidden={hidden} must be a list, such as 'backbone.hidden=[512,512]'.")
        for size in hidden:
            check_whole("backbone.hidden", size, 1)
        check_choice("backbone.batch_norm", batch_norm, [True, False])
        check_number("backbone.dropout", dropout, 0, 1)
        sizes = [width, *hidden]
        self.layers = nn.ModuleList(Hidden(a, b, batch_norm, dropout) for a, b in pairwise(sizes))
        self.head = Linear(sizes[-1], classes)

    def forward(self, rows: Tensor, groups: Sequence[int] | None = None, mix: Mix | None = None) -> Tensor:
        """Logits.

        Args:
            groups: Splits the rows into batches that share the products but not BatchNorm's statistics.
            mix: Replaces each row by a weighted mean of rows. That commutes with the first product, and
                is applied after it, so that 0/1 rows stay sparse.
        """
        for layer in self.layers:
            rows, mix = layer(rows, groups or [len(rows)], mix), None
        return mix(self.head(rows)) if mix else self.head(rows)
