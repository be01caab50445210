"""The monthly protocol, for every method: train, then for each month score, record, and only then adapt."""

import gc
import logging
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np

from datamodules.errors import InputError
from datamodules.oracle import Labelled, Month
from datamodules.runtime.stopping import StopRequest
from lightning_modules.drift.static import Static, Update
from lightning_modules.saved import upgrade
from lightning_modules.saved.fit_result import FitResult
from lightning_modules.saved.month_checkpoint import MonthState, is_first_training
from malfit.training import fitting
from malfit.training.config.combinations import stages, trains_network
from malfit.training.config.resolving import bound_target, built, target_of
from malfit.training.launching.ranks import RankInfo
from malfit.training.prepared import Prepared
from malfit.training.results.months import Entry, History

log = logging.getLogger(__name__)


def run(job: Prepared) -> tuple[FitResult, History]:
    """On rank 0: train the first model unless a month's checkpoint has it, and go through the months."""
    start, loop = time.perf_counter(), Loop.prepare(job)
    if job.resume and not is_first_training(job.resume):
        state = MonthState.load(job.resume, loop.identity)
    else:
        first = fitting.fit(loop.first_job)
        arrays = {"model": first.arrays, "first": {"opinion": first.opinion}, "memory": first.memory}
        state = MonthState(arrays, {"kind": first.kind, "spec": first.spec})
    job.before_storing()
    state.save(job.checkpoint, loop.identity)  # The other ranks begin from this file.
    history, model = loop.follow(state, RankInfo()), loop.method.model
    timing = {} if job.resume else {"train_seconds": time.perf_counter() - start}
    opinion, adapted = state.arrays["first"]["opinion"], type(loop.method) is not Static
    return FitResult(model.kind, state.values["spec"], model.arrays, opinion, timing, adapted=adapted), history


def run_as_follower(job: Prepared, rank_info: RankInfo) -> None:
    """On any other rank: take the same steps as rank 0, and write nothing."""
    loop = Loop.prepare(job)
    loop.follow(MonthState.load(job.checkpoint, loop.identity), rank_info)


@dataclass(frozen=True)
class Loop:
    """`first_job` has the learner as its method."""

    job: Prepared
    first_job: Prepared
    method: Static
    identity: dict[str, Any]

    @classmethod
    def prepare(cls, job: Prepared) -> "Loop":
        """Check the settings, before any training."""
        first, later = stages(job.settings)
        assert later is not None
        first_job, kind = replace(job, settings=job.settings | {"method": first}), target_of("method", later)
        if (kind.detects or getattr(target_of("learner", first), "detects", False)) and not job.splits.detection:
            raise InputError(f"method={later['name']} tells malware from benign rows, and this data has other classes.")
        if len(np.unique(job.splits.train.labels)) < 2:
            raise InputError("The training months need rows of two classes or more.")
        method: Any
        if trains_network(later):
            from malfit.training.neural import build_network

            method = build_network(first_job, later)
        else:
            method = bound_target("method", {key: value for key, value in later.items() if key != "name"})()
        identity = job.identity("method", "learner", "backbone", "seed", "labels_per_month", "oracle_error")
        identity["trainer.max_epochs"] = job.settings["trainer"]["max_epochs"]
        if kind.needs_labels and not job.settings["labels_per_month"]:
            log.warning("With labels_per_month=0, method=%s never changes its model.", later["name"])
        return cls(job, first_job, method, identity)

    def follow(self, state: MonthState, rank_info: RankInfo) -> History:
        """Go on from `state`. On Ctrl-C or SIGTERM, finish the month and exit."""
        job, request = self.job, StopRequest(self.job.sweep_state and self.job.sweep_state / "stop", "month")
        oracle = job.settings["labels_per_month"], job.settings["oracle_error"]
        with self._with_model(state, rank_info, request) as highest, request.listening():
            history = self._restore(state)
            for month, rows in job.data.months(*oracle, first=len(history.entries)):
                if upgrade.VERSION_1_KEYS in state.values["spec"]:
                    keys = upgrade.stored_keys(self.method.memory | vars(self.method.queried))
                    upgrade.recall(month.features, job.splits.test.select(rows).features, job.scaler, keys)
                self._one_month(month, rows, history)
                number, name = month.number, month.name
                del month
                gc.collect(1)  # A Trainer and its callbacks refer to each other.
                stop = highest(request.number)
                if not rank_info.rank:
                    self._state(state, history).save(job.checkpoint, self.identity)
                    log.info(history.describe(number))
                if stop:
                    if not rank_info.rank:
                        job.exit_stopped(name, stop)
                    break
        return history

    def _one_month(self, month: Month, rows: np.ndarray, history: History) -> None:
        update = Update(note="no rows")
        if len(rows):
            history.probabilities[rows] = probabilities = self.method.score(month)
            if not np.isfinite(probabilities).all():
                raise InputError(f"Training diverged before {month.name}. Lower the learning rate.")
            update = self.method.adapt(month, probabilities)
        history.entries.append(Entry(int(month.asked.sum()), **vars(update)))

    @contextmanager
    def _with_model(
        self, state: MonthState, rank_info: RankInfo, request: StopRequest
    ) -> Iterator[Callable[[int], int]]:
        """Give the method its model. Yields a function that returns the highest of the ranks' numbers."""
        kind, arrays, method = state.values["kind"], state.arrays["model"], self.method
        if kind != "network":
            learner = built("learner", self.first_job.settings["method"], without="name")
            spec, opinion = state.values["spec"], state.arrays["first"]["opinion"]
            if upgrade.VERSION_1_KEYS in spec:
                arrays["cuts"] = upgrade.widened_cuts(arrays, self.job.scaler)
            memory = state.arrays.get("memory", {})
            method.model = FitResult(kind, spec, arrays, opinion, memory=memory, learner=learner)
            yield int
            return
        from malfit.training.neural import Network, build_network, placed

        if not isinstance(method, Network):
            method.model = build_network(self.first_job, None)
        network = method.model
        with placed(network, self.first_job, self.job.message("months"), rank_info, request):
            network.arrays = arrays
            yield lambda number: network.replicas.highest(number, network.device)

    def _restore(self, state: MonthState) -> History:
        splits, method = self.job.splits, self.method
        history = History(splits, np.zeros((len(splits.test.labels), splits.class_count), np.float32))
        gc.collect(1)  # The first training's rows.
        initial = self.job.data.labelled(splits.train)
        if "entries" not in state.values:
            relabels = getattr(target_of("learner", self.first_job.settings["method"]), "relabels", False)
            method.start(initial, self.job.settings["seed"], splits.trusted, relabels)
            return history
        history.entries, probabilities = (
            [Entry(*entry) for entry in state.values["entries"]],
            state.arrays["past"]["chances"],
        )
        if state.values["months"] != self._checksum(len(history.entries)):
            raise InputError(f"ckpt_path: {self.job.resume} has been through other months or rows than this run's.")
        history.probabilities[: len(probabilities)] = probabilities
        method.initial = replace(initial, labels=state.arrays["past"]["labels"])
        method.queried, method.memory = Labelled(**state.arrays["bought"]), state.arrays.get("memory", {})
        return history

    def _state(self, start: MonthState, history: History) -> MonthState:
        method, done = self.method, len(history.entries)
        past = {
            "chances": history.probabilities[: self.job.splits.months[done - 1].rows.stop],
            "labels": method.initial.labels,
        }
        arrays = {"model": method.model.arrays, "first": start.arrays["first"], "past": past}
        values = start.values | {
            "kind": method.model.kind,
            "entries": list(map(astuple, history.entries)),
            "months": self._checksum(done),
        }
        return MonthState(arrays | {"bought": vars(method.queried), "memory": method.memory}, values)

    def _checksum(self, months: int) -> int:
        """Of the first months' names, sizes and labels. Later ones may be added before a run resumes."""
        periods = self.job.splits.months[:months]
        layout = repr([(period.name, period.rows.stop) for period in periods]).encode()
        return zlib.crc32(self.job.splits.test.labels[: periods[-1].rows.stop].data, zlib.crc32(layout))
