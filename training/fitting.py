"""Training one model, with a network or without."""

from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate

from datamodules.errors import InputError
from lightning_modules.learned import Learned
from training.config import Config
from training.prepared import Prepared


def is_classical(method: Config) -> bool:
    return bool(method["_target_"].startswith(("lightning_modules.classical.", "lightning_modules.drift.scouting.")))


def fit(job: Prepared) -> Learned:
    """Train the job's method on its training rows."""
    if is_classical(job.settings["method"]):
        learner, train = build_learner(job.settings["method"]), job.splits.train
        rows = job.scaler(train.features), train.labels, job.splits.class_count
        learned = learner.fit(*rows, job.settings["seed"], job.splits.trusted)
    else:
        from training import neural  # Late, so that bad data is refused before seconds of imports.

        learned = neural.fit(job)
    learned.check_finite()
    return learned


def build_learner(method: Config) -> Any:
    """A classical learner from its config."""
    try:
        return instantiate({key: value for key, value in method.items() if key != "name"}, _convert_="all")
    except InstantiationException as error:
        raise InputError(str(error.__cause__ or error)) from error
