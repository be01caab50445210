import re
import signal
import subprocess

import numpy as np
import pytest
import torch
from support import METHODS, NEURAL, SMALL, blobs, command, quick, same_weights, save_npz, stop_after, train

from datamodules.errors import InputError


def test_the_seed_decides_the_run(tmp_path, npz):
    for folder, seed in [("a", 0), ("b", 0), ("c", 1)]:
        train(tmp_path / folder, *npz, "data.noise_rate=0.3", f"seed={seed}")
    assert same_weights(tmp_path / "a", tmp_path / "b")
    assert not same_weights(tmp_path / "a", tmp_path / "c")


@pytest.mark.parametrize(
    "options",
    [
        *map(quick, NEURAL),
        ["method=lio", "method.estimator=gradient"],
        ["trainer.precision=bf16", "backbone.dropout=0.2"],
    ],
    ids=" ".join,
)
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, options):
    whole, parts = tmp_path / "whole", tmp_path / "parts"
    options = [
        *options,
        *save_npz(tmp_path / "a.npz", blobs(sizes=(150, 30))),
        "data.noise_rate=0.3",
        "data.noise_type=pair",
    ]
    train(whole, *options)
    resume = [f"ckpt_path={parts}/checkpoints/last.ckpt"]
    with stop_after(2):
        train(parts, *options)
    with stop_after(6):
        train(parts, *options, *resume)
    train(parts, *options, *resume)
    assert same_weights(whole, parts)
    assert (whole / "suspects.csv").read_bytes() == (parts / "suspects.csv").read_bytes()


@pytest.mark.parametrize("method", METHODS)
def test_hidden_answers_do_not_reach_the_weights(tmp_path, method):
    arrays, rng = blobs(sizes=(150, 30)), np.random.default_rng(0)
    scrambled = arrays | {"y_test": rng.integers(0, 9, 50), "X_test": 50 * arrays["X_test"]}
    for name, content, clean in [("a", arrays, arrays["y_train"]), ("b", scrambled, rng.integers(0, 9, 180))]:
        np.savez(tmp_path / f"{name}_true.npz", y_train=clean)
        data = [*save_npz(tmp_path / f"{name}.npz", content), f"data.clean_path={tmp_path}/{name}_true.npz"]
        train(tmp_path / name, *data, *quick(method), "callbacks.curves.every_n_epochs=1")
    assert same_weights(tmp_path / "a", tmp_path / "b")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_a_checkpoint_that_resumes(tmp_path, npz, number):
    stopped = tmp_path / "stopped"
    arguments = command(*SMALL, *npz, "trainer.max_epochs=100000", f"hydra.run.dir={stopped}")
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        while (letter := process.stderr.read(1)) and letter != "%":  # The progress bar has appeared.
            pass
        process.send_signal(number)
        message = process.communicate(timeout=60)[1]
    assert process.returncode == 128 + number
    assert "Traceback" not in message
    assert not (stopped / "metrics.json").exists()
    done, resume = re.search(r"after (\d+) epochs.* (ckpt_path=\S+)", message).groups()
    train(stopped, *npz, f"trainer.max_epochs={int(done) + 5}", resume)
    train(tmp_path / "whole", *npz, f"trainer.max_epochs={int(done) + 5}")
    assert same_weights(stopped, tmp_path / "whole")


def test_a_run_that_ends_early_has_a_checkpoint(tmp_path, npz):
    train(tmp_path, *npz, "+trainer.max_steps=5")
    assert torch.load(tmp_path / "checkpoints/last.ckpt", weights_only=True)["global_step"] == 5


def test_the_final_checkpoint_gives_the_results_again(tmp_path, npz):
    first = train(tmp_path / "a", *npz)
    assert train(tmp_path / "b", *npz, f"ckpt_path={tmp_path}/a/checkpoints/last.ckpt") == first
    assert same_weights(tmp_path / "a", tmp_path / "b")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("seed=1", "seed was 0 and is now 1"),
        ("method=vanilla", "method.name was morse"),
        ("data.noise_rate=0.3", "checksum"),
        ("trainer.max_epochs=1", "has had 2 epochs"),
    ],
)
def test_another_run_is_not_resumed(tmp_path, npz, change, message):
    train(tmp_path, *npz, "trainer.max_epochs=2")
    with pytest.raises(InputError, match=message):
        train(tmp_path, *npz, change, f"ckpt_path={tmp_path}/checkpoints/last.ckpt")


def test_a_checkpoint_is_never_unpickled(tmp_path, npz):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "opened"), "w")

    torch.save({"malfit": Trap()}, tmp_path / "a.ckpt")
    with pytest.raises(InputError, match="not a malfit checkpoint"):
        train(tmp_path, *npz, f"ckpt_path={tmp_path}/a.ckpt")
    assert not (tmp_path / "opened").exists()
