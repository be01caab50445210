"""Any method that is not monthly, as a scikit-learn estimator."""

import warnings
from collections.abc import Mapping
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from datamodules.errors import InputError, check_choice
from datamodules.metrics.evaluation import suspicion
from datamodules.preparation import Preparation, PreparedData
from datamodules.splits.protocol import Protocol
from datamodules.tables.in_memory import as_samples, dense, warn_of_leakage
from lightning_modules.saved.fit_result import FitResult
from lightning_modules.saved.model import Model
from lightning_modules.saved.store import save_model
from malfit.training.config.combinations import check_combination, check_input, trains_network
from malfit.training.config.resolving import Config, built, is_monthly, resolve

_CONF = Path(__file__).parents[1] / "conf"  # By path, as a user's Hydra app has a `conf` of its own.
_NO_SETTINGS = {"name", "_target_", "estimator"}
_ARRAYS = {"accept_sparse": "csr", "ensure_all_finite": "allow-nan"}


class Classifier(ClassifierMixin, BaseEstimator):
    """Trains on arrays, sparse matrices or data frames, whose columns may hold text and are matched by name.

    Args:
        method: As for `malfit train`.
        backbone: As for `Task.of`: a name, options, or your own class.
        verbose: Shows a network's progress.
        settings: Keys of `malfit train`, by their last word (`max_epochs=5`, `hidden=[64]`, `validation_share=0.1`)
            or in full with `__` for the dot (`trainer__gradient_clip_val=1`). Each is a parameter for `set_params`.

    Attributes:
        suspects_: Every training row's number, the likeliest wrong label first.
        suspect_scores_: For each row, from 0 to 1. Above 0.5, another class is likelier than the given one.
        suggested_labels_: For each row, its likeliest class.
        model_: What `malfit.load` would return.
    """

    def __init__(
        self, method: str = "sift", backbone: Any = "mlp", random_state: Any = 0, verbose: bool = False, **settings: Any
    ) -> None:
        self.method, self.backbone, self.random_state, self.verbose = method, backbone, random_state, verbose
        self._settings = settings

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return super().get_params(deep=False) | self._settings

    def set_params(self, **params: Any) -> Self:
        arguments = {name: params.pop(name) for name in super().get_params(deep=False) if name in params}
        self._settings = self._settings | params
        return super().set_params(**arguments)

    def fit(self, X: Any, y: Any) -> Self:
        """Train on every row, but for any `validation_share`."""
        settings, is_frame = self._config(), hasattr(X, "columns")
        X = validate_data(self, X, skip_check_array=is_frame, ensure_min_samples=2, **_ARRAYS)
        classes, given = _classes_and_numbers(y)
        protocol = Protocol(test_share=0, validation_share=settings["data"]["validation_share"])
        data = Preparation(protocol, seed=settings["seed"], keep=None)(as_samples(X, given))
        train, validation = data.splits.train, data.splits.validation
        check_input(settings, data.splits.space)
        warn_of_leakage(data.splits.space, train.features, train.labels)
        if trains_network(settings["method"]):
            result = _fit_network(settings, data, self.backbone if callable(self.backbone) else None)
        else:
            learner = built("method", settings["method"], without="name")
            result = learner.fit(data.scaler(train.features), train.labels, len(classes), settings["seed"])
        result.check_finite()
        self.classes_, names = classes, np.array(classes.tolist())
        names = names if names.dtype.kind in "biuf" else names.astype(str)  # A saved model's are JSON.
        self.model_ = Model(names, replace(data.splits.space, gaps=True), data.scaler, result)

        posteriors = np.zeros((len(given), len(classes)))
        posteriors[train.ids] = result.opinion
        if validation:
            posteriors[validation.ids] = self.model_.predict_proba(validation.features[:])
        self.suspect_scores_, self.suggested_labels_ = suspicion(posteriors, given), classes[posteriors.argmax(1)]
        self.suspects_ = np.argsort(-self.suspect_scores_, kind="stable")
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Rows x classes, in the order of `classes_`."""
        check_is_fitted(self, "model_")
        rows = X if hasattr(X, "columns") else dense(validate_data(self, X, reset=False, **_ARRAYS))
        probabilities = self.model_.predict_proba(rows).astype(float)
        return probabilities / probabilities.sum(1, keepdims=True)  # To float64's precision, as `log_loss` expects.

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row."""
        likeliest = self.predict_proba(X).argmax(1)
        return self.classes_[likeliest]

    def save(self, folder: str | Path) -> None:
        """Write a model that `malfit.load` and `malfit predict` open. It replaces nothing but another model."""
        check_is_fitted(self, "model_")
        save_model(Path(folder), self.model_.result, self.model_.scaler, self.model_.classes, self.model_.features)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def _config(self) -> Config:
        options = dict(network) if isinstance(network := self.backbone, Mapping) else {}
        name = network if isinstance(network, str) else options.pop("name", "mlp")
        cfg = deepcopy(_composed(self.method, name))
        if callable(network):
            cfg.backbone = {"name": getattr(network, "__name__", "custom"), "custom": True}
        seed = self.random_state
        if seed is None or isinstance(seed, np.random.RandomState):
            seed = np.random.default_rng(seed).integers(2**32)
        given = {f"backbone.{key}": value for key, value in options.items()} | self._settings
        values = {_full_key(cfg, key): value for key, value in given.items()}
        for key, value in ({"seed": seed, "trainer.enable_progress_bar": bool(self.verbose)} | values).items():
            is_numpy = isinstance(value, np.generic | np.ndarray)  # As a search draws them.
            OmegaConf.update(cfg, key, value.tolist() if is_numpy else value, force_add=True)
        trainer = cfg.trainer
        if trainer.devices != 1 or trainer.num_nodes != 1 or "logger" in trainer or "callbacks" in trainer:
            raise InputError("For several devices, trainer.logger or trainer.callbacks, use a Lightning Trainer.")
        check_combination(settings := resolve(cfg))
        return settings


@cache
def _composed(method: str, backbone: str) -> DictConfig:
    """Hydra's `compose` would need its global state, which the caller's own app may hold."""
    for group, name in [("method", method), ("backbone", backbone)]:
        check_choice(group, name, sorted(file.stem for file in (_CONF / group).glob("*.yaml")))
    loader = ConfigLoaderImpl(create_config_search_path(str(_CONF)))
    cfg = loader.load_configuration("config", ["data=npz", f"method={method}", f"backbone={backbone}"], RunMode.RUN)
    if is_monthly(cfg.method):
        raise InputError(f"method={method} follows months. Use it with malfit.TemporalDataModule.")
    return OmegaConf.masked_copy(cfg, [str(key) for key in cfg if key != "hydra"])


def _full_key(cfg: DictConfig, name: str) -> str:
    """The key that `name` spells out, or else the first that ends with it, of those that the method reads."""
    key, is_network = name.replace("__", "."), trains_network(cfg["method"])
    if key.startswith(("method.", "backbone.", "trainer.", "recipe.", "callbacks.") if is_network else "method."):
        return key
    if is_network:
        known = [f"{group}.{word}" for group in ("method", "backbone", "trainer") for word in cfg[group]]
        known.append("callbacks.early_stopping.patience")
    else:
        known = [f"method.{word}" for word in cfg.method]
        known += [f"method.estimator.{word}" for word in built("method", dict(cfg.method.estimator)).get_params(False)]
    known.append("data.validation_share")
    if matches := [full for full in known if f".{full}".endswith(f".{key}") and key not in _NO_SETTINGS]:
        return matches[0]
    words = ", ".join(sorted({full.rpartition(".")[2] for full in known} - _NO_SETTINGS))
    raise InputError(f"method={cfg.method.name} has no setting {name}. Choose from: {words}.")


def _classes_and_numbers(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each row's place among them. Every label is a class, even "" and -1."""
    labels = column_or_1d(y, warn=True)
    try:
        assert_all_finite(labels, input_name="y")
        classes, numbers = np.unique(labels, return_inverse=True)
    except TypeError:
        raise InputError("y has missing labels, or labels of several types. Give each row one, of one type.") from None
    if 2 * len(classes) > len(labels):  # Fractions are classes only if they repeat.
        check_classification_targets(labels)
    if len(classes) < 2:
        raise InputError(f"Training needs at least 2 classes, but y has {len(classes)} class.")
    return classes, numbers


def _fit_network(settings: Config, data: PreparedData, backbone: Any) -> FitResult:
    import torch  # Late, as the other learners need none.

    from datamodules.classification import ClassificationDataModule
    from lightning_modules.task import Task
    from malfit.training.launching.ranks import RankInfo
    from malfit.training.neural import build_method, callbacks_of
    from malfit.training.trainers import LIGHTNING_LOGS, Trainers

    callbacks = [
        callback
        for key, callback in callbacks_of(settings, data).items()
        if key not in ("callbacks.checkpoint", "callbacks.curves")
    ]
    options = {"enable_checkpointing": False} | ({} if data.splits.validation else {"limit_val_batches": 0})
    with ExitStack() as restore, warnings.catch_warnings():  # The caller's own Trainers are not to fall silent.
        for log in LIGHTNING_LOGS:
            restore.callback(log.setLevel, log.level)
        trainers, module = Trainers(settings["trainer"] | options), ClassificationDataModule(data)
        restore.enter_context(torch.random.fork_rng([] if trainers.on_cpu else range(torch.cuda.device_count())))
        method = build_method(settings, Task.of(module, backbone))
        trainers.main(callbacks, [], Path(), RankInfo()).fit(method, datamodule=module)
    return method.result()
