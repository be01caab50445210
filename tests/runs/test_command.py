import pytest
import torch
from support import NEURAL, blobs, quick, run_command, save_npz, train

import malfit
from datamodules.errors import InputError
from malfit.training.trainers import Trainers


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["data=bodmas", "data_dir=nowhere"], "bodmas.npz"),
        (["data.noise_rate=60"], "data.noise_rate=0.6"),
        (["data=npz"], "data.path=FILE"),
        (["data.test_rows=1400"], "Too few rows in family"),
    ],
)
def test_bad_input_gets_one_message(tmp_path, arguments, message):
    done = run_command(*arguments, f"hydra.run.dir={tmp_path}")
    assert done.returncode == 1
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1


@pytest.mark.parametrize(
    "setting",
    [
        "seed=-1",
        "method.kept_share=15",
        "method.beta=1",
        "method.batch_size=0",
        "method.lr=fast",
        "backbone.hidden=512",
        "trainer.max_epochs=0",
        "trainer.precision=8",
    ],
)
def test_a_bad_setting_is_named(tmp_path, npz, setting):
    with pytest.raises(InputError, match=setting.split("=")[0]):
        train(tmp_path, *npz, setting)
    assert "Error: " in (tmp_path / "train.log").read_text() and not (tmp_path / "model").exists()


def test_a_diverged_run_leaves_no_model(tmp_path, npz):
    with pytest.raises(InputError, match="diverged"):
        train(tmp_path, *npz, "method.lr=1e30")
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize("accelerator", ["cpu", "cuda"])
@pytest.mark.parametrize("precision", ["auto", "32", "bf16"])
@pytest.mark.parametrize("flags", [False, True])
def test_every_route_learns(tmp_path, accelerator, precision, flags):
    if accelerator == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    arrays = blobs(sizes=[100] * 4, width=600)
    if flags:
        arrays |= {key: arrays[key] > 4.5 for key in ("X_train", "X_test")}
    route = [f"trainer.accelerator={accelerator}", f"trainer.precision={precision}", "backbone.hidden=[128,128]"]
    assert train(tmp_path, *save_npz(tmp_path / "a.npz", arrays), *route)["test/accuracy"] > 0.95
    assert (malfit.load(tmp_path).predict(arrays["X_test"]) == arrays["y_test"]).mean() > 0.95


@pytest.mark.parametrize("name", NEURAL)
@pytest.mark.parametrize("route", ["backbone=cnn", "trainer.precision=bf16", "trainer.accelerator=cuda"])
def test_every_method_takes_every_route_with_reweighting(tmp_path, name, route):
    if "cuda" in route and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    arrays = blobs(sizes=(150, 60), width=300)
    arrays |= {key: arrays[key] > 3.5 for key in ("X_train", "X_test")}
    options = [*quick(name), route, "method.reweight=true", "method.batch_size=32", "data.keep=[219,247,270]"]
    assert train(tmp_path, *save_npz(tmp_path / "a.npz", arrays), *options)["test/accuracy"] > 0.9


@pytest.mark.parametrize("setting", ["+method.typo=1", "+backbone.typo=1", "method._target_=typo.Method"])
def test_an_unknown_setting_is_named(tmp_path, npz, setting):
    with pytest.raises(InputError, match="typo"):
        train(tmp_path, *npz, setting)


@pytest.mark.parametrize(("precision", "expected"), [("auto", "high"), ("32", "highest")])
def test_a_gpu_precision_is_set_in_the_way_that_lightning_reads(monkeypatch, precision, expected):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    Trainers({"accelerator": "cuda", "devices": 1, "num_nodes": 1, "precision": precision})
    assert torch.get_float32_matmul_precision() == expected
