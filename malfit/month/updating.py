"""Changing the model in use."""

from datamodules.errors import InputError
from lightning_modules.drift.scouting import updates
from lightning_modules.saved_model import load_model
from malfit.month.knowledge import Knowledge
from malfit.month.state import State, Version


def update(state: State) -> str:
    """Fit on all answers. A model that fails the check is recorded, and is an error so that a script notices."""
    ledger, number = state.ledger, len(state.ledger.models)
    if (last := ledger.models[-1]).imports == len(ledger.imports) and not last.objection:
        hint = f" `rollback --to {number - 1}` returns to that one." * (ledger.current != number - 1)
        return f"No answer has been imported since model {number - 1} was made. Model {ledger.current} stays.{hint}"
    known = Knowledge.of(state)
    outcome = updates.update(known.core, known.beliefs, known.standing_odds, ledger.seed)
    ledger.models.append(Version(len(ledger.imports), ledger.current, outcome.objection))
    if outcome.objection:
        message = state.commit(f"Model {number} is not promoted: {outcome.objection}. Model {ledger.current} stays.")
        raise InputError(f"{message} Correct the last answers, or take them back with `import --withdraw`.")
    state.keep(number, outcome.model.arrays, state.guide)
    ledger.current = number
    checked = len(known.core.check_labels)
    return state.commit(f"Model {number} has passed the check on {checked} trusted rows, and is in use.")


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
