"""Reading analysts' answers into the state."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from datamodules.errors import InputError
from datamodules.features.inputs import as_text
from datamodules.files import existing_file
from datamodules.io.csv_files import as_array
from datamodules.labels.benign import malice
from datamodules.labels.classes import as_labels, class_names
from datamodules.labels.normalising import class_key, finder, id_key
from datamodules.tables import Table
from malfit.commands.month.folder_state import WITHDRAWN, FolderState, Line, Sample
from malfit.commands.month.state import Ledger, Round, State

Place = tuple[int, int]  # A batch, and a vector of it.


def import_answers(state: State, file: Path, id: str | None, label: str | None, withdraw: bool, again: bool) -> str:
    """All of the file counts, or none. A new answer replaces the sample's old one, but a replaced one stays so."""
    table, ledger, name = Table(existing_file("ANSWERS", file)), state.ledger, as_text(str(file))
    given: dict[Sample, tuple[int, Place]] = {}
    lines = list(_lines(state, table, id, label))
    for sample, answer, place in lines:
        if given.setdefault(sample, (answer, place))[0] != answer:
            raise InputError(f"{file} gives two labels for the id {sample[0]!r}. Keep one.")
    if not given:
        raise InputError(f"{file} has no answers. Fill its column `label` with {' or '.join(state.ledger.classes)}.")
    scout, kinds, changes, started = FolderState(state), {}, {}, dict[int, int]()
    for sample, (answer, (batch, vector)) in given.items():
        # A sample that returns in another batch starts afresh if its answer was set aside.
        earlier = [
            line
            for line in scout.lines.get(sample, [])
            if withdraw or ledger.rounds[line.round].status != "set aside" or _is_open(ledger, line, batch)
        ]
        kinds[sample] = _kind(answer, [line.label for line in earlier], withdraw, again)
        joined = earlier[-1].round if earlier and (withdraw or _is_open(ledger, earlier[-1], batch)) else None
        if kinds[sample] == "unchanged" and again and not withdraw and joined in ledger.rounds_that_are("set aside"):
            kinds[sample] = "to be checked again"
        if kinds[sample] not in ("unchanged", "outdated"):
            round = started.setdefault(batch, len(ledger.rounds) + len(started)) if joined is None else joined
            changes[sample] = WITHDRAWN if withdraw else answer, round, (batch, vector)
    counts = Counter(kinds.values()) + Counter({"left blank": table.row_count - len(lines)})
    summary = ", ".join(f"{count} {kind}" for kind, count in counts.items()) + "."
    if outdated := [sample[0] for sample, kind in kinds.items() if kind == "outdated"]:
        summary += f" Corrections stand against its labels for {', '.join(outdated[:5])}. --again overrules them."
    if not changes:
        return f"{file} changes nothing: {summary}"
    ledger.mark({round for _, round, _ in changes.values()}.intersection(ledger.rounds_that_are("set aside")), "new")
    ledger.rounds += [Round(name, batch) for batch in started]
    if changes := {sample: change for sample, change in changes.items() if kinds[sample] != "to be checked again"}:
        state.write(f"answers/{1 + len(ledger.imports)}", _gathered(state, changes))
        ledger.imports.append(name)
    return state.commit(f"Imported {file}: {summary}")


def _is_open(ledger: Ledger, line: Line, batch: int) -> bool:
    """Whether a correction joins this line's round. Corrections alone would look one-sided to the check."""
    return (round := ledger.rounds[line.round]).status != "accepted" and round.batch in (None, batch)


def _kind(answer: int, earlier: list[int], withdraw: bool, again: bool) -> str:
    """What a line does to a sample with these labels."""
    if withdraw or earlier[-1:] == [answer]:
        return "withdrawn" if withdraw and earlier[-1:] == [answer] else "unchanged"
    return "outdated" if answer in earlier and not again else "corrected" if earlier else "new"


def _lines(state: State, table: Table, id: str | None, label: str | None) -> Iterator[tuple[Sample, int, Place]]:
    """Each line that has an answer."""
    ids = table.text(table.choose("--id", id, ["id", "sha256"])).tolist()
    words = table.names(table.choose("--label", label, ["label", "answer"]), class_names).tolist()
    answers = {word: _class_of(word, state, table) for word in set(words) - {""}}
    every = range(1, 1 + len(state.ledger.batches))
    batches = as_labels(table.text("batch")).tolist() if table.has("batch") else [None] * len(ids)

    @cache
    def samples_of(batch: int) -> Callable[[str], dict[Sample, Place]]:
        stored = state.read(f"batches/{batch}", "vector", "keys")
        names, keys = state.read_text(f"batches/{batch}", "ids"), stored["keys"][stored["vector"]]
        find = _id_finder(names, ids)
        return lambda cell: {(names[r].as_py(), int(keys[r])): (batch, stored["vector"][r]) for r in find(cell)}

    for row, (cell, word, batch) in enumerate(zip(ids, words, batches, strict=True), 1):
        if not word:
            continue
        matches: dict[Sample, Place] = {}
        for number in [batch] if batch in every else every:
            matches |= samples_of(number)(cell)
        if not matches:
            raise InputError(
                f"{table.file}, data row {row}: no scored sample has the id {cell!r}"
                f"{f' in batch {batch}' * (batch in every)}. Has a spreadsheet changed it? "
                "A new sample needs `malfit month score` first."
            )
        if len(matches) > 1:
            raise InputError(
                f"{table.file}: several samples have the id {cell!r}. Give its number in a column `batch`."
            )
        yield from ((sample, answers[word], place) for sample, place in matches.items())


def _id_finder(names: pa.Array, cells: list[str]) -> Callable[[str], list[int]]:
    """As `finder`. Arrow finds the cells that are spelled exactly, which spares indexing a whole batch."""
    exact, rows = defaultdict(list), pc.indices_nonzero(pc.is_in(names, pa.array(cells, names.type)))
    for name, row in zip(names.take(rows).to_pylist(), rows.to_pylist(), strict=True):
        exact[name].append(row)
    loosely = cache(lambda: finder(as_array(names), id_key))
    return lambda cell: exact.get(cell) or loosely()(cell)


def _class_of(word: str, state: State, table: Table) -> int:
    """By the model's own names, or else by a word that can only mean one of the two."""
    names, key = list(map(class_key, state.ledger.classes)), class_key(str(as_labels(np.array([word]))[0]))
    if key in names:
        return names.index(key)
    if malice(key):
        return int(malice(key) > 0)
    raise InputError(
        f"{table.file}: the label {word!r} is neither {' nor '.join(state.ledger.classes)}. Write ? for no answer."
    )


def _gathered(state: State, given: dict[Sample, tuple[int, int, Place]]) -> dict[str, Any]:
    """The fields of `Answers`, with each sample's id, key and round."""
    by_batch = defaultdict(list)
    for (id, _), (label, round, (batch, vector)) in given.items():
        by_batch[batch].append((id, label, round, vector))
    parts, ids = [], []
    for batch in sorted(by_batch):
        names, *numbers = zip(*by_batch[batch], strict=True)
        labels, rounds, vectors = map(np.array, numbers)
        stored = state.read(f"batches/{batch}", "keys", "features", "priors", "copies")
        parts.append({"labels": labels, "rounds": rounds} | {key: array[vectors] for key, array in stored.items()})
        ids.append(names)
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]} | {"ids": pa.chunked_array(ids)}
