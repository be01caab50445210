"""Changing the model in use."""

from dataclasses import replace

import numpy as np

from datamodules.errors import InputError
from lightning_modules.drift.scout.check import Check
from lightning_modules.drift.scout.committee import Committee
from lightning_modules.saved.store import load_model
from malfit.commands.month.folder_state import FolderState
from malfit.commands.month.state import State, Version

_MOST_COMPARED, _MOST_CELLS = 4096, 2**23  # Of a batch's vectors, so that a huge one does not slow an update.
_ADVICE = "Correct them and update again, or if they are right, run `malfit month approve`."


def _check(scout: FolderState, new: list[int]) -> Check:
    """A committee fitted on the accepted answers and these rounds, beside the last batch's first vectors."""
    state, recent = scout.state, scout.coreset.features[:0]
    if state.ledger.batches:
        most = min(_MOST_COMPARED, _MOST_CELLS // recent.shape[1])
        recent = state.read_first(f"batches/{len(state.ledger.batches)}", "features", most)
    posteriors = scout.posteriors_from({*state.ledger.rounds_that_are("accepted"), *new})
    return scout.check_update(posteriors, scout.answers_of(set(new)), recent)


def update(state: State, dry_run: bool) -> str:
    """Fit on the answers. A model that fails the check is recorded, and is an error so that a script notices."""
    ledger, number, last = state.ledger, len(state.ledger.models), state.ledger.models[-1]
    if not _has_news(state):
        if not last.objection:
            hint = f" `rollback --to {number - 1}` returns to that one." * (ledger.current != number - 1)
            return f"No answer has been imported since model {number - 1} was made. Model {ledger.current} stays.{hint}"
        ledger.mark(last.aside, "new")  # A rollback or other protected samples may change the outcome.
    scout = FolderState(state)
    answered = {line.round for history in scout.lines.values() for line in history}
    ledger.mark(set(ledger.rounds_that_are("new")) - answered, "accepted")  # They are wholly withdrawn.
    new, reason = ledger.rounds_that_are("new"), next(iter(scout.contradicted.values()), "")
    credible = [round for round in new if round not in scout.contradicted]
    check = _check(scout, credible or new)
    objection = ("" if credible else reason) or check.objection() or _on_protected(scout, check.candidate)
    changes = _changes(scout, check)
    aside = new if objection else list(scout.contradicted)
    files = ", ".join(dict.fromkeys(ledger.rounds[round].file for round in aside))
    are = "would be" if dry_run else "are"
    left_out = f" {len(scout.answers_of(set(aside)).labels)} answers from {files} {are} set aside" * bool(aside)
    if objection:
        message = (
            f"Model {number} {'would not be' if dry_run else 'is not'} promoted: {objection}. "
            f"It would change {changes}. Model {ledger.current} stays.{left_out and left_out + '.'}"
        )
        if dry_run:
            raise InputError(message)
        ledger.mark(aside, "set aside")
        ledger.models.append(Version(len(ledger.imports), ledger.current, objection, aside))
        raise InputError(f"{state.commit(message)} {_ADVICE if aside else '`malfit month approve` uses it anyway.'}")
    left_out = left_out and f"{left_out}: {reason}."
    if dry_run:
        return f"Model {number} would pass the check, and change {changes}.{left_out}"
    ledger.mark(aside, "set aside")
    _promote(state, check.candidate, credible, aside, None if check.is_best() else ledger.best)
    message = f"Model {number} has passed the check, and is in use. It changes {changes}.{left_out}"
    return state.commit(message) + f" {_ADVICE}" * bool(aside)


def approve(state: State) -> str:
    """Overrule the last update's refusal. Later updates are judged against the resulting model."""
    ledger, last = state.ledger, state.ledger.models[-1]
    if _has_news(state):
        raise InputError("Answers have been imported since the last update. Run `malfit month update` first.")
    if not (last.objection or last.aside):
        raise InputError("The last update refused nothing, so there is nothing to approve.")
    check = _check(scout := FolderState(state), last.aside)
    changes = _changes(scout, check)
    _promote(state, check.candidate, last.aside, [], None)
    return state.commit(
        f"Model {ledger.current} is approved and in use, although {last.objection or 'some answers were set aside'}. "
        f"It changes {changes}. Later updates are judged against it."
    )


def roll_back(state: State, to: int | None) -> str:
    """To the model that the present one replaced, or to any that was promoted. The answers stay."""
    ledger = state.ledger
    promoted = [number for number, version in enumerate(ledger.models) if not version.objection]
    if (number := ledger.models[ledger.current].parent if to is None else to) is None:
        raise InputError(f"Model {ledger.current} is the first, so there is none to go back to.")
    if number not in promoted:
        raise InputError(f"Model {number} was never in use. Choose from: {', '.join(map(str, promoted))}.")
    if number == ledger.current:
        return f"Model {number} is in use already."
    load_model(state.model_folder(number))
    message, ledger.current = f"Rolled back from model {ledger.current} to model {number}.", number
    return state.commit(message)


def _has_news(state: State) -> bool:
    return state.ledger.models[-1].imports < len(state.ledger.imports) or bool(state.ledger.rounds_that_are("new"))


def _promote(state: State, candidate: Committee, accepted: list[int], aside: list[int], best: int | None) -> None:
    ledger = state.ledger
    result = replace(state.guide.result, arrays=candidate.arrays, adapted=False)
    state.keep(number := len(ledger.models), replace(state.guide, result=result))
    ledger.models.append(Version(len(ledger.imports), ledger.current, "", aside, best))
    ledger.mark(accepted, "accepted")
    ledger.current = number


def _flagged(model: Committee, features: np.ndarray) -> np.ndarray:
    return model.views(features).logits > 0


def _on_protected(scout: FolderState, candidate: Committee) -> str:
    """A sample that the model in use flags already is no reason to keep that model."""
    if not (state := scout.state).ledger.protected:
        return ""
    stored = state.read(state.protected_file, "features", "flagged")
    rows = np.flatnonzero(_flagged(candidate, stored["features"]))
    rows = rows[~(stored["flagged"][rows] if state.is_guided else _flagged(scout.committee, stored["features"][rows]))]
    names = ", ".join(state.read_text(state.protected_file, "ids").take(rows[:5]).to_pylist())
    return f"it flags {len(rows)} of the protected samples ({names}{', ...' * (len(rows) > 5)})" * bool(len(rows))


def _changes(scout: FolderState, check: Check) -> str:
    """What the candidate would do to the last batch. Its vectors are sorted by hash, so the first are a sample."""
    ledger, count = scout.state.ledger, len(check.recent)
    if not ledger.batches:
        return "no scored verdict"
    batch = ledger.batches[-1]
    stored = scout.state.read(f"batches/{len(ledger.batches)}", "copies", "odds", optional=["flagged"])
    if batch.model == ledger.current:
        old = stored["flagged"][:count] if "flagged" in stored else stored["odds"][:count] > 0
    else:
        old = _flagged(scout.committee, check.recent)
    new, copies = _flagged(check.candidate, check.recent), stored["copies"][:count] * len(stored["copies"]) / count
    raised, cleared = round(copies[new & ~old].sum()), round(copies[old & ~new].sum())
    return (
        f"{'about ' * (count < len(stored['copies']))}{raised + cleared} of the {batch.samples} verdicts of batch "
        f"{len(ledger.batches)} ({raised} to {ledger.classes[1]}, {cleared} to {ledger.classes[0]})"
    )
