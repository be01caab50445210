"""BatchNorm and ReLU as one operation, with separate statistics for each group of rows."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor, nn

from lightning_modules.kernels.kernels import cells, narrow, parallel, serial, share_threads, widen


def norm_relu(inputs: Tensor, norm: nn.BatchNorm1d, groups: Sequence[int]) -> Tensor:
    """`cat([relu(norm(part)) for part in inputs.split(groups)])`. Without gradient it overwrites `inputs`."""
    if torch.is_grad_enabled():
        return _NormRelu.apply(inputs, norm.weight, norm.bias, norm, groups)
    _normalise(inputs, inputs, norm, groups)
    return inputs


class _NormRelu(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, gain: Tensor, bias: Tensor, norm: nn.BatchNorm1d, groups: Sequence[int]
    ) -> Tensor:
        outputs = torch.empty_like(inputs)
        ctx.moments = _normalise(inputs, outputs, norm, groups)
        ctx.groups, ctx.training = groups, norm.training
        ctx.save_for_backward(inputs, gain, bias)
        return outputs

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        inputs, gain, bias = ctx.saved_tensors
        downstream, of_gain, of_bias = torch.empty_like(inputs), torch.zeros_like(gain), torch.zeros_like(bias)
        tensors = inputs, upstream.contiguous(), downstream, gain, bias, of_gain, of_bias
        _backward(tuple(map(cells, tensors)), _edges(ctx.groups), ctx.moments, ctx.training, _strip(inputs))
        return downstream, of_gain, of_bias, None, None


def _normalise(inputs: Tensor, outputs: Tensor, norm: nn.BatchNorm1d, groups: Sequence[int]) -> np.ndarray:
    """Fill `outputs`, and return each group's means and inverse deviations."""
    assert norm.running_mean is not None and norm.running_var is not None
    moments = np.empty((len(groups), 2, inputs.shape[1]), np.float32)
    tensors = inputs, outputs, norm.weight, norm.bias, norm.running_mean, norm.running_var
    settings = norm.training, norm.momentum, norm.eps
    _forward(tuple(map(cells, tensors)), _edges(groups), moments, settings, _strip(inputs))
    return moments


def _edges(groups: Sequence[int]) -> np.ndarray:
    return np.array([0, *accumulate(groups)])


def _strip(inputs: Tensor) -> int:
    """Columns for each thread. Columns are independent, so results do not depend on the thread count."""
    return 32 * -(-inputs.shape[1] // (32 * share_threads()))


@serial
def _forward_strip(arrays: Any, edges: np.ndarray, moments: np.ndarray, settings: Any, a: int, b: int) -> None:
    inputs, outputs, gain, bias, running_mean, running_variance = arrays
    training, momentum, eps = settings
    width = b - a
    total, squares, origin, scale, shift = np.empty((5, width), np.float32)
    for group in range(len(edges) - 1):
        first, count = edges[group], edges[group + 1] - edges[group]
        if training:
            for j in range(width):
                total[j], squares[j], origin[j] = 0, 0, widen(inputs[first, a + j])
            for i in range(first, first + count):
                row = inputs[i][a:b]
                for j in range(width):
                    centred = widen(row[j]) - origin[j]
                    total[j] += centred
                    squares[j] += centred * centred
        for j in range(width):
            mean, variance = running_mean[a + j], running_variance[a + j]
            if training:
                mean = origin[j] + total[j] / count
                variance = abs(squares[j] / count - (total[j] / count) ** 2)
                running_mean[a + j] += momentum * (mean - running_mean[a + j])
                running_variance[a + j] += momentum * (variance * count / max(1, count - 1) - running_variance[a + j])
            moments[group, 0, a + j], moments[group, 1, a + j] = mean, 1 / np.sqrt(variance + eps)
            scale[j] = gain[a + j] * moments[group, 1, a + j]
            shift[j] = bias[a + j] - moments[group, 0, a + j] * scale[j]
        for i in range(first, first + count):
            row, out = inputs[i][a:b], outputs[i][a:b]
            # Two loops, since the compiler does not vectorise one whose input may be its output.
            for j in range(width):
                total[j] = widen(row[j]) * scale[j] + shift[j]
            for j in range(width):
                out[j] = narrow(np.float32(0) if total[j] < 0 else total[j], out)


@serial
def _backward_strip(arrays: Any, edges: np.ndarray, moments: np.ndarray, training: bool, a: int, b: int) -> None:
    inputs, upstream, downstream, gain, bias, of_gain, of_bias = arrays
    width, zero = b - a, np.float32(0)
    total, weighted, scale, shift = np.empty((4, width), np.float32)
    for group in range(len(edges) - 1):
        first, count = edges[group], edges[group + 1] - edges[group]
        mean, inverse = moments[group, 0][a:b], moments[group, 1][a:b]
        for j in range(width):
            total[j], weighted[j], scale[j] = 0, 0, gain[a + j] * inverse[j]
            shift[j] = bias[a + j] - mean[j] * scale[j]
        for i in range(first, first + count):
            row, up = inputs[i][a:b], upstream[i][a:b]
            for j in range(width):
                x, g = widen(row[j]), widen(up[j])
                g = g if x * scale[j] + shift[j] > 0 else zero
                total[j] += g
                weighted[j] += g * (x - mean[j])
        for j in range(width):
            of_bias[a + j] += total[j]
            of_gain[a + j] += weighted[j] * inverse[j]
            weighted[j] *= training * inverse[j] ** 2 / count
            total[j] = training * total[j] / count - mean[j] * weighted[j]
        for i in range(first, first + count):
            row, up, down = inputs[i][a:b], upstream[i][a:b], downstream[i][a:b]
            for j in range(width):
                x, g = widen(row[j]), widen(up[j])
                g = g if x * scale[j] + shift[j] > 0 else zero
                down[j] = narrow(scale[j] * (g - total[j] - x * weighted[j]), down)


@parallel
def _forward(arrays: Any, edges: np.ndarray, moments: np.ndarray, settings: Any, strip: int) -> None:
    width = moments.shape[2]
    for part in prange((width + strip - 1) // strip):
        _forward_strip(arrays, edges, moments, settings, part * strip, min(width, (part + 1) * strip))


@parallel
def _backward(arrays: Any, edges: np.ndarray, moments: np.ndarray, training: bool, strip: int) -> None:
    width = moments.shape[2]
    for part in prange((width + strip - 1) // strip):
        _backward_strip(arrays, edges, moments, training, part * strip, min(width, (part + 1) * strip))
