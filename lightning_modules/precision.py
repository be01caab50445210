"""Choices that depend on the machine: the precision of products."""

import torch
from pytorch_lightning.plugins import Precision
from torch import nn

from datamodules.errors import InputError, check_choice
from lightning_modules.backbones.mlp import Linear
from lightning_modules.kernels.products import has_bfloat16

_LIGHTNING_NAMES = {"32-true": "32", "bf16-mixed": "bf16"}


def choose_precision(wanted: object, on_cpu: bool) -> str:
    """One of 32, bf16, int16 (CPU) and tf32 (GPU). `auto` is the fastest that the hardware has."""
    abilities = torch.cpu.get_capabilities()
    if on_cpu:
        choices = ["32", "bf16", *(["int16"] if abilities.get("avx2") else [])]
        # AVX-512 multiplies float32 as fast as AVX2 multiplies int16.
        fastest = "bf16" if has_bfloat16() else "int16" if "int16" in choices and not abilities["avx512_f"] else "32"
    else:  # A step is bound by kernel launches, which bfloat16's casts would add to.
        choices, fastest = ["32", "bf16", "tf32"], "tf32"
    name = _LIGHTNING_NAMES.get(str(wanted), str(wanted))
    check_choice("trainer.precision", name, ["auto", *choices])
    return fastest if name == "auto" else name


class CpuPrecision(Precision):
    """A Trainer's plugin for faster matrix products on a CPU: `Trainer(plugins=[malfit.CpuPrecision()])`.

    `products` is bf16, int16, 32, or auto for the fastest that the CPU has and the method's optimiser can use.
    """

    def __init__(self, products: str = "auto") -> None:
        self.is_auto, self.products = products == "auto", choose_precision(products, on_cpu=True)

    def convert_module(self, module: nn.Module) -> nn.Module:
        if self.products != "bf16" or getattr(module, "keeps_master_weights", True):
            return set_cpu_precision(module, self.products)
        if not self.is_auto:
            raise InputError("This optimiser takes steps too small for bfloat16 weights. Set trainer.precision=32.")
        return module


def set_cpu_precision(network: nn.Module, precision: str) -> nn.Module:
    """Only the products change. Biases, BatchNorm, logits and the optimiser's state stay float32."""
    for layer in network.modules():
        if isinstance(layer, Linear):
            layer.in_int16 = precision == "int16"
            if precision == "bf16":
                layer.weight.data = layer.weight.data.to(torch.bfloat16)
    return network
