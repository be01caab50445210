"""Where a network on raw input looks, as pictures in TensorBoard."""

from typing import Any

import numpy as np
import torch
from matplotlib import colormaps
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.loggers import TensorBoardLogger

from lightning_modules.backbones.pictures import drawn, pictures

_SIDE = 224


class GradCam(Callback):
    """For a few test rows: the raw input, the network's input if that is transformed, and Grad-CAM over the latter.

    Runs with one seed show the same rows, so TensorBoard sets a raw run's pictures beside a transformed one's.
    """

    def __init__(self, features: str, raw: np.ndarray, given: np.ndarray) -> None:
        self.features, self.raw, self.given = features, torch.tensor(raw), torch.tensor(given)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        network: Any = pl_module.get_submodule("backbone").eval()
        logger = trainer.logger
        if not isinstance(logger, TensorBoardLogger):
            return
        for number, both in enumerate(zip(self.raw, self.given, strict=True)):
            shown = [pictures(row[None], self.features, _SIDE)[0].expand(3, -1, -1) for row in both]
            with torch.enable_grad():
                heat = network.heat(both[1].to(pl_module.device)).detach().cpu()
            heat = drawn(heat, _SIDE) if heat.ndim == 1 else torch.nn.functional.interpolate(heat[None], _SIDE)[0]
            colours = torch.from_numpy(colormaps["jet"]((heat[0] / heat.max().clamp(min=1e-30)).numpy())[..., :3])
            panels = [*shown[both[0].equal(both[1]) :], (shown[1] + colours.permute(2, 0, 1).float()) / 2]
            logger.experiment.add_image(f"grad_cam/{number}", torch.cat(panels, 2), trainer.current_epoch)
