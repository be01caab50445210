"""Run as a module, this compiles and caches the CPU kernels, which a first run would otherwise wait for."""

import numpy as np
import torch

from datamodules.features.extraction import extract_all
from datamodules.features.pe.extractors import MORSE, Morse
from datamodules.transforms.sharing.keys import Key
from datamodules.transforms.sharing.transform import Settings, Transform
from lightning_modules.augment import Marginals
from lightning_modules.backbones.mlp import MLP
from lightning_modules.drift.scout import similarity
from lightning_modules.drift.scout.committee import Committee
from lightning_modules.kernels.adam import Adam
from lightning_modules.precision import choose_precision, set_cpu_precision


def main() -> None:
    """Take one small step on each type of feature, at this CPU's precision and at prediction's."""
    for precision in {choose_precision("auto", on_cpu=True), "32"}:
        network = set_cpu_precision(MLP(128, 2, [128, 128]), precision)
        for dtype in (next(network.parameters()).dtype, torch.uint8):
            rows = Marginals(torch.eye(128, dtype=dtype), seed=0).views((torch.arange(8), 0.1))
            network(rows).sum().backward()
        Adam(network.parameters()).step()
    for flags in np.eye(8, dtype=np.uint8), np.eye(8, dtype=np.float32):
        (committee := Committee.fit(flags, flags[0], np.ones(8), 0)).probabilities(flags)
        similarity.among(committee.cuts(flags))
    extract_all([__file__], Morse(MORSE), 1, None)
    transform = Transform(Settings(), Key.for_study(0), "npz", 2)
    transform(np.ones((2, 2), np.float32))
    transform.blocks(b"four")


if __name__ == "__main__":
    main()
