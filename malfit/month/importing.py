"""Reading analysts' answers into the state."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import numpy as np

from datamodules.errors import InputError
from datamodules.features.inputs import as_text
from datamodules.files import existing_file
from datamodules.folding import class_key, finder, id_key
from datamodules.labels import as_labels, malice
from datamodules.tables import Table
from malfit.month.knowledge import WITHDRAWN, Sample, answered
from malfit.month.state import State

Place = tuple[int, int]  # A batch, and a vector of it.


def import_answers(state: State, file: Path, id: str | None, label: str | None, withdraw: bool, again: bool) -> str:
    """All of the file counts, or none. A new answer replaces the sample's old one, but a replaced one stays so."""
    table, before = Table(existing_file("ANSWERS", file)), answered(state)
    given: dict[Sample, tuple[int, Place]] = {}
    lines = list(_lines(state, table, id, label))
    for sample, answer, place in lines:
        if given.setdefault(sample, (answer, place))[0] != answer:
            raise InputError(f"{file} gives two labels for the id {sample[0]!r}. Keep one.")
    if not given:
        raise InputError(f"{file} has no answers. Fill its column `label` with {' or '.join(state.ledger.classes)}.")
    kinds = {sample: _kind(answer, before.get(sample, []), withdraw, again) for sample, (answer, _) in given.items()}
    counts = Counter(kinds.values()) + Counter({"left blank": table.row_count - len(lines)})
    summary = ", ".join(f"{count} {kind}" for kind, count in counts.items()) + "."
    if outdated := [sample[0] for sample, kind in kinds.items() if kind == "outdated"]:
        summary += f" Corrections stand against its labels for {', '.join(outdated[:5])}. --again overrules them."
    changes = {
        sample: (WITHDRAWN if withdraw else answer, place)
        for sample, (answer, place) in given.items()
        if kinds[sample] not in ("unchanged", "outdated")
    }
    if not changes:
        return f"{file} changes nothing: {summary}"
    state.write(f"answers/{1 + len(state.ledger.imports)}", _gathered(state, changes))
    state.ledger.imports.append(as_text(str(file)))
    return state.commit(f"Imported {file}: {summary}")


def _kind(answer: int, earlier: list[int], withdraw: bool, again: bool) -> str:
    """What a line does to a sample with these labels."""
    if withdraw or earlier[-1:] == [answer]:
        return "withdrawn" if withdraw and earlier[-1:] == [answer] else "unchanged"
    return "outdated" if answer in earlier and not again else "corrected" if earlier else "new"


def _lines(state: State, table: Table, id: str | None, label: str | None) -> Iterator[tuple[Sample, int, Place]]:
    """Each line that has an answer."""
    ids = table.text(table.choose("--id", id, ["id", "sha256"])).tolist()
    words = table.names(table.choose("--label", label, ["label", "answer"])).tolist()
    answers = {word: _class_of(word, state, table) for word in set(words) - {""}}
    every = range(1, 1 + len(state.ledger.batches))
    batches = as_labels(table.text("batch")).tolist() if table.has("batch") else [None] * len(ids)

    @cache
    def samples_of(batch: int) -> Callable[[str], dict[Sample, Place]]:
        stored = state.read(f"batches/{batch}", "ids", "vector", "keys")
        find, keys = finder(stored["ids"], id_key), stored["keys"][stored["vector"]]
        return lambda cell: {(str(stored["ids"][r]), int(keys[r])): (batch, stored["vector"][r]) for r in find(cell)}

    for row, (cell, word, batch) in enumerate(zip(ids, words, batches, strict=True), 1):
        if not word:
            continue
        found: dict[Sample, Place] = {}
        for number in [batch] if batch in every else every:
            found |= samples_of(number)(cell)
        if not found:
            raise InputError(
                f"{table.file}, data row {row}: no scored sample has the id {cell!r}"
                f"{f' in batch {batch}' * (batch in every)}. Has a spreadsheet changed it? "
                "A new sample needs `malfit month score` first."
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
        f"{table.file}: the label {word!r} is neither {' nor '.join(state.ledger.classes)}. Write ? for no answer."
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
