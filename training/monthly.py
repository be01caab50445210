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

from callbacks.month_checkpoint import MonthState, is_first_training
from callbacks.months import Entry, History
from callbacks.stopping import StopRequest
from datamodules.errors import InputError, check_choice
from datamodules.oracle import Labelled, Month, shuffled, with_mistakes
from datamodules.splits import Period, Rows
from lightning_modules.drift.refitted import Refitted
from lightning_modules.drift.static import Detector, Static, Update
from lightning_modules.learned import Learned
from training import fitting
from training.combinations import stages
from training.config import bound_target, target_of
from training.prepared import Prepared
from training.ranks import Place

log = logging.getLogger(__name__)

_NEEDED = {
    "network": "a neural learner, such as learner=vanilla",
    "encoder": "a neural learner and backbone=encoder",
    "pool": "learner=pool",
    "committee": "learner=committee",
}


def run(job: Prepared) -> tuple[Learned, History]:
    """On rank 0: train the first model unless a month's checkpoint has it, and go through the months."""
    start, loop = time.perf_counter(), Loop.prepare(job)
    if job.resume and not is_first_training(job.resume):
        state = MonthState.load(job.resume, loop.identity)
    else:
        first = fitting.fit(loop.first_job)
        values = {"kind": first.kind, "spec": first.spec, "exact": job.scaler.exact.item()}
        state = MonthState({"model": first.arrays, "first": {"opinion": first.opinion}}, values)
    job.before_storing()
    state.save(job.checkpoint, loop.identity)  # The other ranks begin from this file.
    model, history = loop.follow(state, Place())
    timing = {} if job.resume else {"train_seconds": time.perf_counter() - start}
    opinion, adapted = state.arrays["first"]["opinion"], type(loop.method) is not Static
    return Learned(model.kind, state.values["spec"], model.arrays, opinion, timing, adapted=adapted), history


def run_as_follower(job: Prepared, place: Place) -> None:
    """On any other rank: take the same steps as rank 0, and write nothing."""
    loop = Loop.prepare(job)
    loop.follow(MonthState.load(job.checkpoint, loop.identity), place)


@dataclass(frozen=True)
class Loop:
    """`first_job` has the learner as its method. `relabel` lets the first model mend initial labels but corrections."""

    job: Prepared
    first_job: Prepared
    method: Static
    relabel: bool
    identity: dict[str, Any]

    @classmethod
    def prepare(cls, job: Prepared) -> "Loop":
        """Check the settings, before any training."""
        first, later = stages(job.settings)
        assert later is not None
        own = {key: value for key, value in later.items() if key not in ("name", "relabel")}
        method, classical = bound_target("method", own)(), fitting.is_classical(first)
        encoder = ["encoder"] if job.settings["backbone"]["name"] == "encoder" and first["name"] != "sift" else []
        offered = [None] if classical else [None, "network", *encoder]
        if method.needs not in ([first["name"]] if first["name"] in ("pool", "committee") else offered):
            raise InputError(f"method={later['name']} needs {_NEEDED.get(method.needs, 'another learner')}.")
        if first["name"] == "contrastive" and not (encoder and job.splits.train.families is not None):
            raise InputError("learner=contrastive needs backbone=encoder, and data that names each row's family.")
        if (method.detects or first["name"] == "contrastive") and not job.splits.detection:
            raise InputError(f"method={later['name']} tells malware from benign rows, and this data has other classes.")
        if len(np.unique(job.splits.train.labels)) < 2:
            raise InputError("The training months need rows of two classes or more.")
        check_choice("method.relabel", relabel := later["relabel"], ["auto", True, False])
        if relabel == "auto":
            relabel = getattr(target_of("learner", first), "relabels", False)
        identity = job.identity("method", "learner", "backbone", "seed", "labels_per_month", "oracle_error")
        identity["trainer.max_epochs"] = job.settings["trainer"]["max_epochs"]
        if later["name"] in ("active", "hi_enc") and not job.settings["labels_per_month"]:
            log.warning("With labels_per_month=0, method=%s never changes its model.", later["name"])
        return cls(job, replace(job, settings=job.settings | {"method": first}), method, relabel, identity)

    def follow(self, state: MonthState, place: Place) -> tuple[Detector, History]:
        """Go on from `state`. On Ctrl-C or SIGTERM, finish the month and exit."""
        job, request = self.job, StopRequest(self.job.books and self.job.books / "stop", "month")
        with self._model(state, place, request) as (model, highest), request.listening():
            history = self._restore(model, state)
            for number, period in list(enumerate(job.splits.months))[len(history.entries) :]:
                self._one_month(number, period, history)
                gc.collect(1)  # A Trainer and its method refer to each other, and hold the month's rows.
                stop = highest(request.number)
                if not place.rank:
                    self._state(state, history).save(job.checkpoint, self.identity)
                    log.info(history.describe(number))
                if stop:
                    if not place.rank:
                        job.exit_stopped(period.name, stop)
                    break
        return model, history

    def _one_month(self, number: int, period: Period, history: History) -> None:
        job = self.job
        rng, order = shuffled(job.settings["seed"], number, period.rows.stop - period.rows.start)
        hidden = self._labelled(job.splits.test.select(rows := period.rows.start + order))
        if rate := job.settings["oracle_error"]:
            hidden = with_mistakes(hidden, self.method.initial, rate, rng.spawn(1)[0])
        month = Month(number, rng, hidden, job.settings["labels_per_month"])
        update = Update(note="no rows")
        if len(rows):
            history.chances[rows] = chances = self.method.chances(month)
            if not np.isfinite(chances).all():
                raise InputError(f"Training diverged before {period.name}. Lower the learning rate.")
            update = self.method.adapt(month, chances)
        history.entries.append(Entry(int(month.asked.sum()), **vars(update)))

    def _labelled(self, rows: Rows) -> Labelled:
        labels = np.where(rows.labels < self.job.splits.class_count, rows.labels, -1)
        return Labelled(self.job.scaler(rows.features), labels, labels if rows.families is None else rows.families)

    @contextmanager
    def _model(
        self, state: MonthState, place: Place, request: StopRequest
    ) -> Iterator[tuple[Detector, Callable[[int], int]]]:
        """The model, and a function that gives the highest of the ranks' numbers."""
        kind, arrays, learner = state.values["kind"], state.arrays["model"], self.first_job.settings["method"]
        if kind != "network":
            yield Refitted(fitting.build_learner(learner), self.job.splits.class_count, kind, arrays), int
            return
        from training.neural import open_network

        with open_network(self.first_job, state.values["spec"], self.job.message("months"), place, request) as network:
            network.arrays = arrays
            yield network, network.highest

    def _restore(self, model: Detector, state: MonthState) -> History:
        splits, method = self.job.splits, self.method
        history = History(splits, np.zeros((len(splits.test.labels), splits.class_count), np.float32))
        gc.collect(1)  # The first training's rows.
        method.model, method.initial = model, self._labelled(splits.train)
        if "entries" not in state.values:
            if self.relabel:
                labels = model.chances(method.initial.features).argmax(1)
                labels = labels if splits.trusted is None else np.where(splits.trusted, method.initial.labels, labels)
                method.initial = replace(method.initial, labels=labels)
            method.bought = method.initial[:0]
            method.begin(np.random.default_rng([self.job.settings["seed"], 0, 1]))
            return history
        history.entries, chances = [Entry(*entry) for entry in state.values["entries"]], state.arrays["past"]["chances"]
        if state.values["months"] != self._checksum(len(history.entries)):
            raise InputError(f"ckpt_path: {self.job.resume} has been through other months or rows than this run's.")
        history.chances[: len(chances)] = chances
        method.initial = replace(method.initial, labels=state.arrays["past"]["labels"])
        method.bought, method.memory = Labelled(**state.arrays["bought"]), state.arrays.get("memory", {})
        return history

    def _state(self, start: MonthState, history: History) -> MonthState:
        method, done = self.method, len(history.entries)
        past = {
            "chances": history.chances[: self.job.splits.months[done - 1].rows.stop],
            "labels": method.initial.labels,
        }
        arrays = {"model": method.model.arrays, "first": start.arrays["first"], "past": past}
        values = start.values | {
            "kind": method.model.kind,
            "entries": list(map(astuple, history.entries)),
            "months": self._checksum(done),
        }
        return MonthState(arrays | {"bought": vars(method.bought), "memory": method.memory}, values)

    def _checksum(self, months: int) -> int:
        """Of the first months' names, sizes and labels. Later ones may be added before a run resumes."""
        periods = self.job.splits.months[:months]
        layout = repr([(period.name, period.rows.stop) for period in periods]).encode()
        return zlib.crc32(self.job.splits.test.labels[: periods[-1].rows.stop].data, zlib.crc32(layout))
