"""The product of a batch and a weight matrix, by the fastest route for its type and this CPU."""

from functools import cache
from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from lightning_modules.kernels import int16


@cache
def has_bfloat16() -> bool:
    """Whether this CPU multiplies bfloat16 in hardware. Where it is emulated, it is slower than float32."""
    return bool(torch.cpu.get_capabilities().get("avx512_bf16") and torch.ops.mkldnn._is_mkldnn_bf16_supported())


def product(inputs: Tensor, weight: Tensor, in_int16: bool = False) -> Tensor:
    """`inputs @ weight` in the weight's type. uint8 inputs are 0/1. `in_int16` needs AVX2."""
    low = weight.dtype == torch.bfloat16
    if inputs.dtype == torch.uint8:
        ones = np.flatnonzero(inputs.numpy().view(bool))
        if len(ones) < inputs.numel() * (0.05 if low and has_bfloat16() else 0.15):
            return _SparseProduct.apply(weight, ones, len(inputs))
    inputs = inputs.to(weight.dtype)
    if low and not has_bfloat16():  # The hardware's result, which sums in float32, at float32's speed.
        return (inputs.float() @ weight.float()).bfloat16()
    if in_int16:
        return _Int16Product.apply(inputs, weight)
    return inputs @ weight


class _Int16Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        return int16.matmul(inputs, weight)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, Tensor]:
        inputs, weight = ctx.saved_tensors
        of_inputs = int16.matmul(upstream, weight.T) if ctx.needs_input_grad[0] else None
        return of_inputs, int16.matmul(inputs.T, upstream)


class _SparseProduct(torch.autograd.Function):
    """A 0/1 row times a matrix is a sum of the matrix's rows, and so is the gradient by column."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, ones: np.ndarray, rows: int) -> Tensor:
        width = len(weight)
        starts = np.searchsorted(ones, np.arange(rows + 1) * width)
        ctx.batch = scipy.sparse.csr_array((np.ones(len(ones), bool), ones % width, starts), (rows, width))
        return _sums(ctx.batch, weight.detach())

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        return _sums(ctx.batch.tocsc(), upstream.contiguous()), None, None


def _sums(bags: Any, matrix: Tensor) -> Tensor:
    members, starts = torch.from_numpy(bags.indices), torch.from_numpy(bags.indptr)
    return embedding_bag(members, matrix, starts, mode="sum", include_last_offset=True)
