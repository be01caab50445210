"""A table's columns of text, which become 0/1 features once it is known which rows may choose their values."""

import logging
from collections import Counter
from dataclasses import replace

import numpy as np

from datamodules.errors import InputError
from datamodules.labels.classes import OTHER
from datamodules.samples import Samples, row_blocks

log = logging.getLogger(__name__)

MOST_VALUES = 100


def flag_name(column: str, value: str) -> str:
    return f"{column}={value}"


def one_hot(training: Samples, *others: Samples) -> list[Samples]:
    """Each of these, with a 0/1 feature for the commonest values that each column of text has in `training`."""
    if training.text_codes is None or training.text_values is None:
        return [training, *others]
    columns, texts, lookups = list(training.space.columns or ()), {}, []
    for (name, values), codes in zip(training.text_values.items(), training.text_codes.T, strict=True):
        counts = np.bincount(codes[codes >= 0], minlength=len(values))
        present = int(np.count_nonzero(counts))
        chosen = np.sort(np.argsort(-counts, kind="stable")[: min(present, MOST_VALUES)])
        flags = [values[code] for code in chosen] + [OTHER] * (present > MOST_VALUES)
        lookup = np.full(len(values) + 1, len(columns) + len(chosen) if present > MOST_VALUES else -1)
        lookup[chosen], lookup[-1] = len(columns) + np.arange(len(chosen)), -1
        lookups.append(lookup)
        texts[name] = [flag_name(name, value) for value in flags]
        columns += texts[name]
        log.info("Column %r is text: %d of its %d values become flags.", name, len(chosen), present)
    if twice := [name for name, count in Counter(columns).items() if count > 1]:
        raise InputError(f"A column and a value of another column are both called {twice[0]!r}. Rename one.")
    space = replace(training.space, columns=columns, texts=texts)

    def encoded(side: Samples) -> Samples:
        assert side.text_codes is not None
        matrix = np.zeros((len(side.labels), len(columns)), side.features.dtype)
        for block in row_blocks(matrix):
            matrix[block, : side.features.shape[1]] = side.features[block]
        for lookup, codes in zip(lookups, side.text_codes.T, strict=True):
            places = lookup[codes]
            matrix[places >= 0, places[places >= 0]] = 1
        return replace(side, space=space, features=matrix, text_codes=None, text_values=None)

    return list(map(encoded, [training, *others]))
