"""Older versions of models, monthly checkpoints and state folders, as today's. Nothing else knows them.

Version 1 scaled with float32's logarithm, which can differ from today's in the last bit. Only scout can tell, as it
knows a vector by the hash of its scaled row, and the raw rows were not stored. So a committee that began in version 1
has `VERSION_1_KEYS` in its `spec`, as has every later one fitted from its state, and `recall` finds those vectors.
"""

from typing import Any

import numpy as np

from datamodules.quality.duplicates import digests
from datamodules.stored_rows import Features
from datamodules.transforms.scaling import Scaler
from lightning_modules.saved.fit_result import Arrays

VERSION_1_KEYS = "has_version_1_keys"


def model(description: dict[str, Any], arrays: Arrays, scaling: Arrays) -> None:
    """Upgrade the contents of a model's three files, in place."""
    if description["format_version"] < 3:
        description.setdefault("adapted", False)
        _model(description, arrays, bool(scaling.pop("exact", False)))
    if VERSION_1_KEYS in description["spec"]:
        arrays["cuts"] = widened_cuts(arrays, Scaler(**scaling))


def month_checkpoint(version: int, values: dict[str, Any], arrays: dict[str, Arrays]) -> None:
    """In place. Until its first month, scout's memory was among the model's arrays."""
    if version < 3:
        for name in [name for name in arrays["model"] if name.startswith("memory/")]:
            arrays.setdefault("memory", {})[name.removeprefix("memory/")] = arrays["model"].pop(name)
        arrays.get("memory", {}).pop("best/check_odds", None)
        _model(values, arrays["model"], values.pop("exact", False))


def _model(description: dict[str, Any], arrays: Arrays, scales_as_today: bool) -> None:
    """A file of version 2 that was updated or resumed from version 1 went on scaling as that did."""
    if description["kind"] == "committee":
        arrays.pop("check_odds", None)
        if not scales_as_today:
            description["spec"][VERSION_1_KEYS] = True


def widened_cuts(committee: Arrays, scaler: Scaler) -> np.ndarray:
    """A cut lies right at a value of its column, such as a count. That stays on its side with either logarithm."""
    cuts, shift, scale = committee["cuts"], scaler.shift[committee["columns"]], scaler.scale[committee["columns"]]
    rounding = 4 * np.spacing(abs(cuts * scale) + abs(shift)) / scale
    return np.where(committee["below"], cuts - rounding, cuts + rounding)


def recall(scaled: np.ndarray, features: Features, scaler: Scaler, keys: np.ndarray) -> None:
    """Give the `scaled` rows that version 1 stored under one of the sorted `keys` the bits that they had then."""
    former = scaler(features, np.float32)
    former_keys = digests(former, np.float32)
    is_stored = keys.searchsorted(former_keys) < keys.searchsorted(former_keys, "right")
    scaled[is_stored] = former[is_stored]


def stored_keys(memory: Arrays, *others: np.ndarray) -> np.ndarray:
    """Sorted: the keys in scout's memory, those of the queried `features` in it, and `others`."""
    keys = [array for name, array in memory.items() if name.endswith("/keys")]
    return np.sort(np.concatenate([*keys, digests(memory["features"], np.float32), *others]))


def ledger(content: dict[str, Any]) -> dict[str, Any]:
    """`state.json`. In version 1 each import is a round, and is yet to be checked unless a promoted model has it."""
    if content["format_version"] > 1:
        return content
    learnt = max(model["imports"] for model in content["models"] if not model["objection"])
    rounds = [
        {"file": file, "batch": None, "status": "accepted" if number < learnt else "new"}
        for number, file in enumerate(content["imports"])
    ]
    return content | {"format_version": 2, "rounds": rounds}


def answer_rounds(answers: Arrays, number: int) -> np.ndarray:
    """The round of each answer in a state folder's import or a run's memory. Version 1 has one `number` for all."""
    return answers.get("rounds", np.full(len(answers["labels"]), number))


def padded_texts(stored: Arrays, key: str) -> list[str] | None:
    """A state folder's column of text, if it is of version 1, which padded every cell to the longest."""
    return stored[key].tolist() if key in stored else None
