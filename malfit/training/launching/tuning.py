"""What a sweep does besides when Optuna chooses its jobs."""

from pathlib import Path

from hydra.types import RunMode
from omegaconf import DictConfig, read_write

from datamodules.errors import InputError
from malfit.training.config.combinations import check_combination
from malfit.training.config.resolving import resolve

_FIRST_TRIALS = 5  # If so many fail and none succeeds, the fault is not in the values tried.
_OVER_MONTHS = "validation/mean_", "validation/aut_"


def is_tuning(config: DictConfig) -> bool:
    return bool(config.hydra.sweeper._target_.endswith(".OptunaSweeper")) and config.hydra.mode == RunMode.MULTIRUN


def set_up(config: DictConfig) -> None:
    """Refuse a search that no trial could score, and turn it in the metric's direction."""
    try:
        settings = resolve(config)
        metric = settings["optimized_metric"] or "validation/accuracy"
        check_combination(settings | {"optimized_metric": metric})
        is_monthly, is_mean = settings["data"]["protocol"] == "months", metric.startswith(_OVER_MONTHS)
        if is_monthly != is_mean or (is_monthly and settings["data"]["validation_months"] is None):
            raise InputError(
                "A monthly run, and no other, is tuned on data.validation_months, with a metric such as "
                "optimized_metric=validation/mean_f1."
            )
    except InputError as error:
        raise SystemExit(f"Error: {error}") from None  # Hydra turns a callback's exception into a warning.
    with read_write(config.hydra.sweeper):
        config.hydra.sweeper.direction = "minimize" if metric.endswith(("loss", "fnr", "fpr")) else "maximize"


def stop_if_all_failed(config: DictConfig) -> None:
    """Call it after a failed trial."""
    if config.hydra.job.num + 1 >= min(config.hydra.sweeper.n_trials, _FIRST_TRIALS):
        trials = [record.parent for record in Path(config.hydra.sweep.dir).glob("*/config.json")]
        if trials and all((trial / "error.txt").exists() for trial in trials):
            raise SystemExit("Error: Every trial so far has failed, so the search has stopped.")
