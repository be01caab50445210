"""Reading analysts' answers into the state."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from hashlib import file_digest
from pathlib import Path

import numpy as np

from datamodules.errors import InputError
from datamodules.files import existing_file
from datamodules.folding import class_key, finder, id_key
from datamodules.labels import as_labels, malice
from datamodules.tables import Table
from malfit.month.knowledge import WITHDRAWN, Sample, answered
from malfit.month.state import State

Place = tuple[int, int]  # A batch, and a vector of it.


def import_answers(state: State, file: Path, id: str | None, label: str | None, withdraw: bool, again: bool) -> str:
    """All of the file counts, or none. A sample's new answer replaces its old one."""
    with (file := existing_file("ANSWERS", file)).open("rb") as stream:
        digest = file_digest(stream, "sha256").hexdigest() + " withdrawn" * withdraw
    if digest in state.ledger.imports and not again:
        return f"{file} was imported before, so nothing changes. To let it overrule later answers, add --again."
    table, before = Table(file), answered(state)
    given: dict[Sample, tuple[int, Place]] = {}
    lines = list(_lines(state, table, id, label, withdraw))
    for sample, answer, place in lines:
        if given.setdefault(sample, (answer, place))[0] != answer:
            raise InputError(f"{file} gives two labels for the id {sample[0]!r}. Keep one.")
    if not given:
        raise InputError(f"{file} has no answers. Fill its column `label` with {' or '.join(state.ledger.classes)}.")
    changes = [sample for sample, (answer, _) in given.items() if answer != before.get(sample, WITHDRAWN)]
    counts = Counter("withdrawn" if withdraw else "corrected" if sample in before else "new" for sample in changes)
    counts += {"unchanged": len(given) - len(changes), "left blank": table.row_count - len(lines)}
    summary = ", ".join(f"{count} {kind}" for kind, count in counts.items())
    if not changes:
        return f"{file} changes nothing: {summary}."
    state.write(f"answers/{1 + len(state.ledger.imports)}", _gathered(state, {own: given[own] for own in changes}))
    state.ledger.imports.append(digest)
    return state.commit(f"Imported {file}: {summary}.")


def _lines(
    state: State, table: Table, id: str | None, label: str | None, withdraw: bool
) -> Iterator[tuple[Sample, int, Place]]:
    """Each line that has an answer."""
    ids = table.text(table.choose("--id", id, ["id", "sha256"])).tolist()
    words = ["-"] * len(ids) if withdraw else table.names(table.choose("--label", label, ["label", "answer"])).tolist()
    answers = {word: WITHDRAWN if withdraw else _class_of(word, state, table) for word in set(words) - {""}}
    every = range(1, 1 + len(state.ledger.batches))
    batches = as_labels(table.text("batch")).tolist() if table.has("batch") else [None] * len(ids)

    @cache
    def samples_of(batch: int) -> Callable[[str], dict[Sample, Place]]:
        stored = state.read(f"batches/{batch}", "ids", "vector", "keys")
        find, keys = finder(stored["ids"], id_key), stored["keys"][stored["vector"]]
        return lambda cell: {(str(stored["ids"][r]), int(keys[r])): (batch, stored["vector"][r]) for r in find(cell)}

    for cell, word, batch in zip(ids, words, batches, strict=True):
        if not word:
            continue
        found: dict[Sample, Place] = {}
        for number in [batch] if batch in every else every:
            found |= samples_of(number)(cell)
        if not found:
            raise InputError(
                f"{table.file}: no scored sample has the id {cell!r}{f' in batch {batch}' * (batch in every)}. Has a "
                "spreadsheet changed it? A new sample needs `malfit month score` first."
            )
        if len(found) > 1:
            raise InputError(
                f"{table.file}: several samples have the id {cell!r}. Give its number in a column `batch`."
            )
        yield from ((sample, answers[word], place) for sample, place in found.items())


def _class_of(word: str, state: State, table: Table) -> int:
    """By the model's own names, or else by a word that can only mean one of the two."""
    names, key = list(map(class_key, state.ledger.classes)), class_key(str(as_labels(np.array([word]))[0]))
    if key in names:
        return names.index(key)
    if len(key) > 1 and key != "-1" and malice(key):
        return int(malice(key) > 0)
    raise InputError(
        f"{table.file}: the label {word!r} is neither {' nor '.join(state.ledger.classes)}. Mend or clear it."
    )


def _gathered(state: State, given: dict[Sample, tuple[int, Place]]) -> dict[str, np.ndarray]:
    """The fields of `Answers`, with each sample's id and key."""
    by_batch = defaultdict(list)
    for (id, _), (label, (batch, vector)) in given.items():
        by_batch[batch].append((id, label, vector))
    parts = []
    for batch in sorted(by_batch):
        ids, labels, vectors = map(np.array, zip(*by_batch[batch], strict=True))
        stored = state.read(f"batches/{batch}", "keys", "features", "priors", "copies")
        parts.append({"ids": ids, "labels": labels} | {key: array[vectors] for key, array in stored.items()})
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
