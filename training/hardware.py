"""Choices that depend on the machine: precision and memory."""

import ctypes
import platform

import torch
from torch import nn

from datamodules.errors import check_choice
from lightning_modules.backbones.mlp import Linear
from lightning_modules.cpu.products import has_bfloat16

_PRECISIONS = {"auto": None, "32": False, "32-true": False, "bf16": True, "bf16-mixed": True}


def wants_bfloat16(precision: object, on_cpu: bool) -> bool:
    """`auto` is bfloat16 on a CPU that has it. A GPU is bound by kernel launches, which casts add to."""
    check_choice("trainer.precision", str(precision), _PRECISIONS)
    wanted = _PRECISIONS[str(precision)]
    return on_cpu and has_bfloat16() if wanted is None else wanted


def to_bfloat16(network: nn.Module) -> nn.Module:
    """Round the weight matrices. Biases, BatchNorm, logits and the optimiser's state stay float32."""
    for layer in network.modules():
        if isinstance(layer, Linear):
            layer.weight.data = layer.weight.data.to(torch.bfloat16)
    return network


def reuse_freed_memory() -> None:
    """Stop glibc from returning each step's tensors to the system, only to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # From malloc.h.
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 2**25)
        libc.mallopt(trim_threshold, 2**30)
