"""Methods and DataModules under a stock Trainer."""

import inspect
import json
import subprocess
import sys
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
import torch
from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.callbacks import EarlyStopping, LearningRateMonitor, ModelCheckpoint
from pytorch_lightning.loggers import CSVLogger
from safetensors.numpy import load_file
from sklearn.decomposition import PCA
from sklearn.metrics import f1_score
from support import MONTHLY, NEURAL, blobs, config, drifting, read_csv, save_npz, train
from torch.utils.data import DataLoader, TensorDataset

import malfit
from datamodules.tables.in_memory import as_samples
from lightning_modules.base import SHARED_SETTINGS
from malfit.training.config.resolving import resolve, target_of

ROWS = blobs(sizes=(150, 150, 40))
X, Y = 100 * ROWS["X_train"], np.array(["a", "b", "c"])[ROWS["y_train"]]
SMALL_NETWORK = {"hidden": [32, 32]}
CLASSES = {name: target_of("method", resolve(config(f"method={name}"))["method"]) for name in NEURAL}


def trainer(epochs=3, **options):
    quiet = {
        "logger": False,
        "enable_checkpointing": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
    }
    return Trainer(max_epochs=epochs, accelerator="cpu", **quiet | options)


def same_weights(method, run):
    own, saved = method.result().arrays, load_file(run / "model/weights.safetensors")
    return own.keys() == saved.keys() and all(np.array_equal(own[key], saved[key]) for key in own)


@pytest.fixture(scope="module")
def data():
    return malfit.ClassificationDataModule.from_arrays(X, Y, validation_share=0.1, test_share=0.2, seed=0)


@pytest.mark.parametrize("kind", sorted(set(CLASSES.values()), key=str))
def test_every_method_fits_validates_tests_predicts_and_loads(tmp_path, kind):
    data = malfit.ClassificationDataModule.from_arrays(X, Y == "a")
    first_stage = {"rounds": 1} if kind is malfit.DifferentialTraining else {}
    model, own = kind(malfit.Task.of(data, SMALL_NETWORK), lr=0.02, batch_size=32, **first_stage), trainer(4)
    own.fit(model, datamodule=data)
    (validated,), (tested,) = (step(model, datamodule=data, verbose=False) for step in (own.validate, own.test))
    probabilities, test = torch.cat(own.predict(model, datamodule=data)), data.splits.test
    assert (
        validated["validation/accuracy"] > 0.9 and validated["validation/macro_f1"] > 0.9 > validated["validation/loss"]
    )
    assert tested["test/accuracy"] == pytest.approx((probabilities.argmax(1).numpy() == test.labels).mean())

    own.save_checkpoint(tmp_path / "a.ckpt")
    loaded, raw = kind.load_from_checkpoint(tmp_path / "a.ckpt"), torch.from_numpy(X[test.ids])
    assert loaded.lr == 0.02 and torch.allclose(loaded(raw).softmax(1), probabilities, atol=1e-5)
    assert torch.allclose(torch.cat(own.predict(loaded, DataLoader(TensorDataset(raw), 7))), probabilities, atol=1e-5)
    model.save(tmp_path / "model")
    assert malfit.load(tmp_path).predict_proba(raw) == pytest.approx(probabilities.numpy(), abs=1e-5)


@pytest.mark.parametrize("name", [*NEURAL, *MONTHLY])
def test_the_defaults_in_a_signature_are_those_of_the_yaml_file(name):
    settings = resolve(config(f"method={name}", *["data=demo_temporal"] * (name in MONTHLY)))
    kind, written = target_of("method", settings["method"]), settings["method"]
    if name in ("reweighted", "morse_paper"):  # These are another method's class with other values.
        assert kind in (malfit.Vanilla, malfit.Morse)
        return
    if name in MONTHLY and issubclass(kind, malfit.Method):
        written = (
            {key: settings["learner"][key] for key in SHARED_SETTINGS}
            | {"first_lr": settings["learner"]["lr"]}
            | written
        )
    defaults = {key: own.default for key, own in inspect.signature(kind).parameters.items()}
    written = {key: value for key, value in written.items() if key not in ("name", "_target_")}
    assert json.loads(json.dumps({key: defaults[key] for key in written})) == written
    if issubclass(kind, malfit.Method):
        assert getattr(malfit, kind.__name__) is kind
        assert {"batch_norm": True, "dropout": 0} | kind.default_backbone == {"batch_norm": True} | settings["backbone"]


@pytest.mark.parametrize("name", ["morse", "sift", "slb"])
@pytest.mark.parametrize("precision", ["32", "auto"])
def test_train_py_and_a_stock_trainer_give_the_same_weights_and_metrics(tmp_path, name, precision):
    options = [f"method={name}", "seed=3", f"trainer.precision={precision}", "data.validation_share=0.1"]
    options += [
        "recipe.warm_up_epochs=3",
        "recipe.lr_milestones=[30,60]",
        "recipe.reweight_from=30",
        "callbacks.best=null",
    ]
    metrics = train(tmp_path, *save_npz(tmp_path / "a.npz", {"X": X, "y": Y}), *options)
    data = malfit.ClassificationDataModule.from_arrays(X, Y, seed=3)
    model = CLASSES[name](malfit.Task.of(data, SMALL_NETWORK), **{"warm_up_epochs": 3} if name == "morse" else {})
    torch.rand(5)
    (own := trainer(8, plugins=[malfit.CpuPrecision()] * (precision == "auto"))).fit(model, datamodule=data)
    assert same_weights(model, tmp_path)
    if precision == "32":
        found = own.test(model, data, verbose=False)[0] | own.validate(model, data, verbose=False)[0]
        assert found == pytest.approx(metrics, abs=1e-5)


@pytest.mark.parametrize(("name", "kind"), [("morph", "Morph"), ("hi_enc_morph", "HiEncMorph"), ("adapt", "Adapt")])
def test_a_monthly_loop_in_python_is_that_of_train_py(tmp_path, name, kind):
    rows, budget = drifting(months=4), 5 * (name != "adapt")
    options = [f"method={name}", f"labels_per_month={budget}", "trainer.precision=32", "recipe.lr_milestones=[8]"]
    train(tmp_path, *save_npz(tmp_path / "a.npz", rows), "data.train_months=..2020-02", *options)
    data = malfit.TemporalDataModule.from_arrays(
        rows["X"], rows["y"], rows["months"], "..2020-02", rows["families"], labels_per_month=budget
    )
    model, scores = getattr(malfit, kind)(malfit.Task.of(data, SMALL_NETWORK)), {}
    trainer(8).fit(model, datamodule=data)
    for month in data.months():
        probabilities = model.score(month)
        scores[month.name] = f1_score(data.labels_of(month), probabilities.argmax(1))
        model.adapt(month, probabilities)
    assert same_weights(model, tmp_path)
    assert scores == pytest.approx(
        {line["month"]: float(line["f1"]) for line in read_csv(tmp_path / "months.csv")}, abs=1e-6
    )


def test_lightnings_own_callbacks_and_logger_and_a_users_scheduler(tmp_path, data):
    class Scheduled(malfit.Morse):
        def configure_optimizers(self):
            optimizer = super().configure_optimizers()
            return [optimizer], [torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)]

    best = ModelCheckpoint(monitor="validation/loss")
    callbacks = [EarlyStopping("validation/loss", min_delta=9, patience=3), best, LearningRateMonitor("epoch")]
    own = trainer(20, callbacks=callbacks, logger=CSVLogger(tmp_path), enable_checkpointing=True)
    own.fit(Scheduled(malfit.Task.of(data, SMALL_NETWORK), lr=0.008), datamodule=data)
    lines = read_csv(tmp_path / "lightning_logs/version_0/metrics.csv")
    assert [float(line["lr-Adam/pg1"]) for line in lines if line["lr-Adam/pg1"]] == [0.008, 0.004, 0.002, 0.001]
    losses = [float(line["validation/loss"]) for line in lines if line["validation/loss"]]
    loaded = Scheduled.load_from_checkpoint(best.best_model_path)
    assert trainer().validate(loaded, data, verbose=False)[0]["validation/loss"] == pytest.approx(min(losses))
    before = loaded.result().arrays["head.bias"].copy()
    trainer(1).fit(loaded, datamodule=data)
    assert not np.array_equal(loaded.result().arrays["head.bias"], before)


def test_the_learning_rate_follows_the_milestones_unless_the_optimiser_is_a_users(data):
    class Own(malfit.LIO):
        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.123)

    for kind, expected in [(malfit.Vanilla, [1e-3, 3e-4, 3e-4]), (Own, [0.123] * 3)]:
        own = trainer(callbacks=[monitor := LearningRateMonitor("epoch")], logger=CSVLogger("memory://logs"))
        own.fit(kind(malfit.Task.of(data, SMALL_NETWORK), lr_milestones=[1]), datamodule=data)
        assert next(iter(monitor.lrs.values())) == pytest.approx(expected)


@pytest.mark.parametrize("kind", [malfit.Morse, malfit.Sift])
def test_mixed_precision(data, kind):
    (own := trainer(12, precision="bf16-mixed")).fit(model := kind(malfit.Task.of(data, SMALL_NETWORK), lr=0.01), data)
    assert own.test(model, data, verbose=False)[0]["test/accuracy"] > 0.9


def test_a_users_own_module_takes_the_loaders_and_any_transformer(tmp_path):
    class Linear(LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(4, 3)

        def training_step(self, batch):
            return torch.nn.functional.cross_entropy(self.layer(batch[0]), batch[1])

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters(), 0.1)

    data = malfit.ClassificationDataModule(as_samples(X, Y), transform=PCA(4, whiten=True), batch_size=32)
    trainer().fit(model := Linear(), datamodule=data)
    features, labels = next(iter(data.test_dataloader()))
    assert (model.layer(features).argmax(1) == labels).float().mean() > 0.9
    with pytest.raises(malfit.InputError, match="cannot hold a scikit-learn transformer"):
        malfit.Vanilla(malfit.Task.of(data)).save(tmp_path / "model")


def test_a_frame_with_text_and_a_keyed_transform(tmp_path):
    frame = pd.DataFrame(X[:, :6], columns=list("uvwxyz")).assign(packer=np.array(["upx", "none"])[np.arange(340) % 2])
    data = malfit.ClassificationDataModule.from_arrays(frame, pd.Series(Y), transform=malfit.FeatureTransformer())
    trainer(10).fit(model := malfit.Vanilla(malfit.Task.of(data, SMALL_NETWORK), lr=0.01), data)
    model.save(tmp_path / "model")
    assert (malfit.load(tmp_path).predict(frame[frame.columns[::-1]]) == Y).mean() > 0.9
    with pytest.raises(malfit.InputError, match="'count' "):
        malfit.Task.of(malfit.ClassificationDataModule.from_arrays(frame.assign(count=ROWS["y_train"]), Y))


def test_what_would_silently_train_on_other_rows_is_refused(data):
    model = malfit.Vanilla(malfit.Task.of(data, SMALL_NETWORK))
    with pytest.raises(malfit.InputError, match="other training rows"):
        trainer().fit(model, datamodule=malfit.ClassificationDataModule.from_arrays(X, Y, seed=1))
    with pytest.raises(malfit.InputError, match="draws its own batches"):
        trainer().fit(model, DataLoader(TensorDataset(torch.from_numpy(X), torch.zeros(len(X)))))


def test_validation_rows_are_stratified_and_keep_their_copies():
    copies = malfit.ClassificationDataModule.from_arrays(X.repeat(3, 0), Y.repeat(3), validation_share=0.25).splits
    sides = [set(side.ids // 3) for side in (copies.train, copies.validation, copies.test)]
    assert sum(map(len, sides)) == len(set.union(*sides)) == len(X)
    assert np.bincount(copies.validation.labels).tolist() == [90, 90, 24]


DDP = """
import numpy as np, pytorch_lightning as pl, torch, malfit
rows = np.load("rows.npz")
data = malfit.ClassificationDataModule.from_arrays(rows["X"], rows["y"])
trainer = pl.Trainer(max_epochs=4, accelerator="cpu", devices=2, strategy="ddp", logger=False)
model = getattr(malfit, KIND)(malfit.Task.of(data, {"hidden": [32]}), lr=0.02, batch_size=32)
trainer.fit(model, datamodule=data)
tested, predicted = trainer.test(model, datamodule=data)[0], torch.cat(trainer.predict(model, datamodule=data))
torch.save([model.state_dict(), tested["test/accuracy"], len(predicted)], f"{trainer.global_rank}.pt")
"""


@pytest.mark.parametrize("kind", ["Slb", "NoiseAdaptation"])
def test_lightnings_own_ddp(tmp_path, data, kind):
    np.savez(tmp_path / "rows.npz", X=X, y=Y)
    (tmp_path / "script.py").write_text(DDP.replace("KIND", repr(kind)))
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, check=True, timeout=200)
    (one, accuracy, count), (other, *_) = (torch.load(tmp_path / f"{rank}.pt") for rank in (0, 1))
    assert all(torch.equal(one[key], other[key]) for key in one)
    assert accuracy > 0.9 and count == len(data.splits.test.ids)


@pytest.fixture(scope="module")
def frame():
    return pd.DataFrame(X, columns=[f"x{number}" for number in range(X.shape[1])])


@pytest.fixture(scope="module")
def fitted(frame):
    data = malfit.ClassificationDataModule.from_arrays(frame, Y)
    (own := trainer(5)).fit(model := malfit.Vanilla(malfit.Task.of(data, SMALL_NETWORK), lr=0.01), data)
    return model, own, data


def test_forward_takes_frames_by_name_and_keeps_the_graph(fitted, frame):
    model, rows = fitted[0].train(), torch.tensor(X, requires_grad=True)
    logits = model(X)
    assert model(frame[frame.columns[::-1]]).equal(logits) and torch.allclose(model(X[:2]), logits[:2], atol=1e-5)
    assert torch.allclose(model(rows), logits, atol=1e-4)
    model(rows)[:, 0].sum().backward()
    assert rows.grad.isfinite().all() and rows.grad.abs().sum() > 0


def test_a_loader_is_scored_against_its_own_labels(fitted, frame):
    (model, own, data), other = fitted, malfit.ClassificationDataModule.from_arrays(frame, Y, seed=1)
    for loader in other.test_dataloader(), data.val_dataloader():
        assert own.test(model, loader, verbose=False)[0]["test/accuracy"] > 0.9
    for rows, labels in [(frame[Y != "a"], Y[Y != "a"]), (frame[frame.columns[::-1]], Y)]:
        with pytest.raises(malfit.InputError, match="other classes or columns"):
            own.validate(model, malfit.ClassificationDataModule.from_arrays(rows, labels))


def test_raw_rows_are_refused_behind_a_transform():
    data = malfit.ClassificationDataModule.from_arrays(X, Y, transform=malfit.FeatureTransformer())
    (own := trainer(10)).fit(model := malfit.Vanilla(malfit.Task.of(data, SMALL_NETWORK), lr=0.01), data)
    assert own.test(model, data, verbose=False)[0]["test/accuracy"] > 0.8
    with pytest.raises(malfit.InputError, match="trained on transformed features"):
        model(X)


def test_resuming_in_mid_epoch_and_never_on_other_rows(tmp_path, data):
    every = ModelCheckpoint(tmp_path, "{step}", every_n_train_steps=1, save_top_k=-1)
    trainer(1, callbacks=[every], enable_checkpointing=True).fit(malfit.ELR(malfit.Task.of(data, SMALL_NETWORK)), data)
    (own := trainer(2)).fit(malfit.ELR(malfit.Task.of(data, SMALL_NETWORK)), data, ckpt_path=min(tmp_path.iterdir()))
    assert own.current_epoch == 2
    other = malfit.ClassificationDataModule.from_arrays(X, Y, seed=1)
    with pytest.raises(malfit.InputError, match="other training rows"):
        trainer(2).fit(malfit.ELR(malfit.Task.of(other, SMALL_NETWORK)), other, ckpt_path=min(tmp_path.iterdir()))


def test_a_monthly_method_adapts_alike_once_loaded_or_copied(tmp_path):
    rows = drifting(months=3)
    data = malfit.TemporalDataModule.from_arrays(rows["X"], rows["y"], rows["months"], "..2020-02", labels_per_month=5)
    (own := trainer()).fit(model := malfit.Morph(malfit.Task.of(data, SMALL_NETWORK)), data)
    own.save_checkpoint(tmp_path / "a.ckpt")
    models, before = [model, deepcopy(model), malfit.Morph.load_from_checkpoint(tmp_path / "a.ckpt")], model(rows["X"])
    for each in models:
        (month,) = data.months()
        each.adapt(month, each.score(month))
    assert all(each(rows["X"]).equal(model(rows["X"])) for each in models) and not model(rows["X"]).equal(before)
