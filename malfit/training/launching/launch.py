"""What a process does with one Hydra job, by its rank and by whether the job is part of a sweep."""

import logging
from contextlib import nullcontext
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from datamodules.errors import InputError
from malfit.training import job, monthly
from malfit.training.config.resolving import resolve
from malfit.training.launching import ranks, sweep
from malfit.training.prepared import Prepared

log = logging.getLogger(__name__)


def start(cfg: DictConfig) -> float | None:
    """Hydra's task function. It returns the job's `optimized_metric`, or None if a sweep's job has failed."""
    hydra = HydraConfig.get()
    submitted = hydra.mode == RunMode.MULTIRUN and "submitit" in hydra.launcher._target_
    if submitted and ranks.launched_rank().rank:  # submitit calls this in each of a job's tasks.
        follow()
        return None
    folder = Path(hydra.runtime.output_dir)
    records = {"config": cfg, "hydra": HydraConfig.instance().cfg, "overrides": hydra.overrides.task}
    notes = {f".hydra/{name}.yaml": OmegaConf.to_yaml(record) for name, record in records.items()}
    try:
        with ranks.leading() if submitted else nullcontext():
            settings = resolve(cfg)
            if hydra.mode != RunMode.MULTIRUN:
                return job.optimized_value(settings, job.run(settings, folder, notes))
            metrics = sweep.run_job(settings, folder, Path(hydra.sweep.dir), hydra.overrides.task, notes)
            return job.optimized_value(settings, metrics) if metrics else None
    except (InputError, OSError) as error:
        log.error("Error: %s", error)
        raise SystemExit(1) from None


def follow() -> None:
    """Train as a rank other than 0, for as long as rank 0 sends jobs."""
    from malfit.training.neural import fit_as_follower

    stages = {"fit": fit_as_follower, "months": monthly.run_as_follower}
    ranks.follow(lambda message, place: stages[message["stage"]](Prepared.from_message(message), place))
