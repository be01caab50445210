"""Validation, callbacks and loggers from the config."""

import numpy as np
import pytest
from support import SMALL, blobs, board, config, read_csv, same_weights, save_npz, stop_after, train

from datamodules.errors import InputError
from malfit.training import job
from malfit.training.config.resolving import resolve

HELD_OUT = "method=vanilla", "method.lr=0.03", "data.noise_rate=0.4", "data.validation_share=0.3", "recipe.epochs=40"
HELD_OUT += ("recipe.lr_milestones=[]",)


def test_the_saved_model_is_the_best_epochs_and_training_stops_after_it(tmp_path, npz):
    metrics = train(tmp_path, *npz, *HELD_OUT, "callbacks.early_stopping.patience=9", "trainer.precision=32")
    curve = [event.value for event in board(tmp_path).Scalars("validation/accuracy")][:-1]  # The last is the result's.
    assert len(curve) == np.argmax(curve) + 10 < 40
    assert metrics["validation/accuracy"] == pytest.approx(max(curve)) != curve[-1]
    assert metrics["validation/accuracy"] < 0.75 < metrics["test/accuracy"]  # It is agreement with the given labels.
    assert len(read_csv(tmp_path / "suspects.csv")) == pytest.approx(0.7 * 462, abs=2)


def test_a_resumed_run_chooses_the_same_epoch_and_test_labels_choose_nothing(tmp_path):
    arrays = blobs()
    train(tmp_path / "a", *save_npz(tmp_path / "a.npz", arrays), *HELD_OUT, "recipe.epochs=12")
    options = [
        *save_npz(tmp_path / "b.npz", arrays | {"y_test": arrays["y_test"][::-1]}),
        *HELD_OUT,
        "recipe.epochs=12",
    ]
    with stop_after(10):
        train(tmp_path / "b", *options)
    train(tmp_path / "b", *options, f"ckpt_path={tmp_path}/b/checkpoints/last.ckpt")
    assert same_weights(tmp_path / "a", tmp_path / "b")


@pytest.mark.parametrize("name", ["logistic_regression", "sift"])
def test_a_job_returns_a_validation_metric_and_never_a_test_metric(tmp_path, npz, name):
    options = [*npz, f"method={name}", "data.validation_share=0.2", "optimized_metric=validation/loss", "logger=csv"]
    metrics = train(tmp_path, *options)
    assert job.optimized_value(resolve(config(*SMALL, *options)), metrics) == metrics["validation/loss"] > 0
    assert job.optimized_value(resolve(config()), {"test/accuracy": 1}) is None
    (log,) = tmp_path.glob("csv/*/metrics.csv")
    assert float(read_csv(log)[-1]["test/accuracy"]) == metrics["test/accuracy"]
    assert sum(bool(line.get("train/loss")) for line in read_csv(log)) == 8 * (name == "sift")
    with pytest.raises(InputError, match="nothing is chosen on test rows"):
        train(tmp_path, *options, "optimized_metric=test/accuracy")
    with pytest.raises(InputError, match=r"needs data\.validation_share"):
        train(tmp_path, *options, "data.validation_share=0")


@pytest.mark.parametrize(
    "added",
    [
        "+callbacks.rate._target_=pytorch_lightning.callbacks.LearningRateMonitor",
        "+trainer.callbacks=[{_target_:pytorch_lightning.callbacks.LearningRateMonitor}]",
    ],
)
def test_a_callback_from_the_config(tmp_path, npz, added):
    train(tmp_path, *npz, "method=vanilla", added, "+trainer.log_every_n_steps=1")
    assert board(tmp_path).Scalars("lr-Adam/pg1")[-1].value == pytest.approx(3e-4)


def test_the_trainers_own_logger_key(tmp_path, npz):
    train(tmp_path, *npz, "method=vanilla", "+trainer.logger=false")
    assert "train/loss" not in board(tmp_path).Tags()["scalars"]
