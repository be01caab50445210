"""Sweeps: skipping finished jobs, resuming broken ones, and carrying on after failures.

A sweep folder holds one folder a job, and `.sweep/`: the jobs that have not begun (`pending/`), those
that failed in the latest command (`failed/`), a request to stop (`stop`), and while it runs the
parsed sources (`sources/`).
"""

import atexit
import gc
import logging
import shutil
import traceback
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.utils import JobReturn, JobStatus
from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from datamodules.errors import InputError, reason_in
from datamodules.files import write_text
from datamodules.runtime.stopping import StopRequest
from malfit.training import job
from malfit.training.config.combinations import check_combination
from malfit.training.config.resolving import Config, digest
from malfit.training.launching import tuning
from malfit.training.run_folder import RunFolder

log = logging.getLogger(__name__)


class Bookkeeping(Callback):
    """Notes a sweep's jobs before they start, so that a report can name those that never did."""

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        if tuning.is_tuning(config):
            tuning.set_up(config)
        self.sweep_state = Path(config.hydra.sweep.dir).resolve() / ".sweep"
        for stale in ("failed", "sources"):
            shutil.rmtree(self.sweep_state / stale, ignore_errors=True)
        atexit.register(shutil.rmtree, self.sweep_state / "sources", ignore_errors=True)  # A copy of the user's data.
        (self.sweep_state / "stop").unlink(missing_ok=True)
        self.request = StopRequest(self.sweep_state / "stop")
        if "joblib" in config.hydra.launcher._target_:
            self.sweep_state.mkdir(parents=True, exist_ok=True)
            self.request.listen(pass_on=True)
        if not config.hydra.sweeper._target_.endswith(".BasicSweeper"):  # Others choose their jobs as they go.
            return
        grid = [f"{key}={values}" for key, values in (config.hydra.sweeper.get("params") or {}).items()]
        parsed = OverridesParser.create().parse_overrides([*grid, *config.hydra.overrides.task])
        if not any(override.is_sweep_override() and "glob(" in str(override.input_line) for override in parsed):
            for overrides in BasicSweeper.split_arguments(parsed, None)[0]:
                write_text(_note(self.sweep_state / "pending", overrides), " ".join(overrides))

    def on_job_start(self, config: DictConfig, **kwargs: Any) -> None:
        if tuning.is_tuning(config):  # Else a stopped search would go on to ask for all its trials.
            _exit_if_stopped(StopRequest(Path(config.hydra.sweep.dir, ".sweep", "stop")))

    def on_job_end(self, config: DictConfig, job_return: JobReturn, **kwargs: Any) -> None:
        if tuning.is_tuning(config) and job_return.status == JobStatus.COMPLETED and job_return.return_value is None:
            tuning.stop_if_all_failed(config)

    def on_multirun_end(self, config: DictConfig, **kwargs: Any) -> None:
        self.request.release()
        _exit_if_stopped(self.request)
        print(f"For tables and plots: malfit report {self.sweep_state.parent}")
        if failed := sorted(note.read_text(encoding="utf-8") for note in self.sweep_state.glob("failed/*")):
            summary = "\n".join([f"{len(failed)} jobs failed. The others' results are kept.", *failed])
            if not tuning.is_tuning(config):  # A search is meant to try values that may not work.
                raise SystemExit(summary)
            log.warning("%s", summary)


def run_job(
    settings: Config, path: Path, sweep: Path, overrides: Iterable[str], notes: Mapping[str, str] | None = None
) -> dict[str, float]:
    """Run one job of a sweep unless it has finished, and return its metrics. A failure only goes to `error.txt`."""
    metrics: dict[str, float] = {}
    sweep_state, folder = sweep.resolve() / ".sweep", RunFolder(path, notes)
    if (request := StopRequest(sweep_state / "stop")).number:
        return metrics
    with folder.locked(wait=True):  # Two jobs of one sweep can resolve to the same config.
        (path / "error.txt").unlink(missing_ok=True)
        _note(sweep_state / "pending", overrides).unlink(missing_ok=True)
        try:
            if not folder.stored_config():  # So that a report can name the job, whatever becomes of it.
                folder.claim()
                folder.describe(settings)
                folder.begin()
            check_combination(settings)
            metrics = job.run_in(settings, folder, sweep_state)
        except (SystemExit, KeyboardInterrupt):
            if not request.number:  # Else joblib would kill the other workers before their checkpoints.
                raise
        except Exception as error:
            message = str(error) if isinstance(error, InputError) else traceback.format_exc()
            log.error("Error: %s", message)
            write_text(path / "error.txt", message)
            write_text(_note(sweep_state / "failed", overrides), f"{path}: {reason_in(message)}")
    gc.collect()  # A Trainer and its method refer to each other, and hold the job's tensors.
    gc.freeze()  # What is left is imported code, which the next collection need not walk.
    return metrics


def _exit_if_stopped(request: StopRequest) -> None:
    if request.number:
        print("Stopped. To go on, repeat the command with the same hydra.sweep.dir.", flush=True)
        raise SystemExit(128 + request.number)


def _note(folder: Path, overrides: Iterable[str]) -> Path:
    return folder / digest(sorted(overrides))
