"""Adam in one pass over memory, for float32 and bfloat16 parameters."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numba import prange

from lightning_modules.kernels.kernels import cells, narrow, parallel, serial, share_threads, widen

_CHUNK = 8192


class Adam(torch.optim.Adam):
    """`torch.optim.Adam` with its state layout, so that a checkpoint moves between devices.

    A bfloat16 parameter is the rounded copy of a float32 `master`, which takes the updates. The
    products then need no cast of weights or gradients. On a GPU this is torch's fused Adam.
    """

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        if not self.param_groups[0]["params"][0].is_cpu:
            return super().step(closure)
        loss = closure() if closure else None
        share_threads()
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    self._update(parameter, group)
        return loss

    def _update(self, parameter: torch.Tensor, group: dict[str, Any]) -> None:
        state = self.state[parameter]
        if not state:
            state["step"] = torch.zeros(())
            state["exp_avg"], state["exp_avg_sq"] = (torch.zeros(parameter.shape) for _ in range(2))
        if parameter.dtype == torch.bfloat16 and "master" not in state:
            state["master"] = parameter.detach().float()
        assert parameter.grad is not None
        step = state["step"].add_(1).item()
        beta1, beta2 = group["betas"]
        root = (1 - beta2**step) ** 0.5
        size = group["lr"] * root / (1 - beta1**step)
        constants = [size, 1 - beta1, 1 - beta2, group["eps"] * root, group["weight_decay"]]
        tensors = state.get("master", parameter), state["exp_avg"], state["exp_avg_sq"], parameter.grad, parameter
        _step(*(cells(tensor).reshape(-1) for tensor in tensors), np.array(constants, np.float32))

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Keep the state in float32: torch casts it to each parameter's type."""
        super().load_state_dict(state_dict)
        parameters = (parameter for group in self.param_groups for parameter in group["params"])
        for number, parameter in enumerate(parameters):
            if saved := state_dict["state"].get(number):
                keys = [key for key in saved if key != "master" or parameter.dtype == torch.bfloat16]
                self.state[parameter] = {key: saved[key].to(parameter.device) for key in keys}


@serial
def _step_chunk(
    master: np.ndarray,
    mean: np.ndarray,
    square: np.ndarray,
    gradient: np.ndarray,
    rounded: np.ndarray,
    constants: np.ndarray,
) -> None:
    size, new1, new2, eps, decay = constants[0], constants[1], constants[2], constants[3], constants[4]
    # Unused weights decay towards denormal numbers, which slow every later product: stop at zero.
    tiny, zero = np.float32(1e-15), np.float32(0)
    for i in range(len(master)):
        g = widen(gradient[i]) + decay * master[i]
        m = mean[i] + new1 * (g - mean[i])
        v = square[i] + new2 * (g * g - square[i])
        weight = master[i] - size * m / (np.sqrt(v) + eps)
        mean[i] = zero if abs(m) < tiny else m
        square[i] = zero if v < tiny * tiny else v
        master[i] = zero if abs(weight) < tiny else weight
    if rounded.itemsize != master.itemsize:
        for i in range(len(master)):
            rounded[i] = narrow(master[i], rounded)


@parallel
def _step(
    master: np.ndarray,
    mean: np.ndarray,
    square: np.ndarray,
    gradient: np.ndarray,
    rounded: np.ndarray,
    constants: np.ndarray,
) -> None:
    for chunk in prange((len(master) + _CHUNK - 1) // _CHUNK):
        a, b = chunk * _CHUNK, (chunk + 1) * _CHUNK
        _step_chunk(master[a:b], mean[a:b], square[a:b], gradient[a:b], rounded[a:b], constants)
