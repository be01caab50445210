"""`train.py`, with each rank saving its state after each job into the folder $PROBE. Seed 13 fails."""

import os
from pathlib import Path

import torch

import train
from lightning_modules.base import Method


def save_state(method):
    if method.trainer.world_size > 1:
        state = {**method.state_dict(), "class_weight": method.class_weight, "kept": method.kept}
        folder = Path(os.environ["PROBE"], Path(method.trainer.default_root_dir).name)
        folder.mkdir(parents=True, exist_ok=True)
        torch.save(state, folder / f"{method.global_rank}.pt")


def fail_for_seed_13(method):
    if method.seed == 13 and method.global_rank == 1:
        raise MemoryError


if __name__ == "__main__":
    Method.on_train_end = save_state
    Method.on_train_batch_end = lambda method, *_: fail_for_seed_13(method)
    train.main()
