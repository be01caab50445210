"""New samples, in any form that `malfit predict` takes, as rows for a state folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from datamodules.errors import InputError
from datamodules.files import kind_of
from malfit.commands.batches import Reader
from malfit.commands.month.state import State


@dataclass(frozen=True)
class Inputs:
    """The texts have an entry for each input, and the rest a row for each that was `read`. An id may be "".

    `probabilities` are those of model 0, while it is in use and is another method's.
    """

    ids: pa.ChunkedArray
    paths: pa.ChunkedArray
    statuses: pa.ChunkedArray
    read: np.ndarray
    scaled: np.ndarray
    probabilities: np.ndarray | None

    @classmethod
    def of(cls, state: State, paths: Sequence[Path], out: Path | None, id: str | None, jobs: int | None) -> "Inputs":
        ids, names, statuses, read, scaled, probabilities = [], [], [], [], [], []
        usual = state.ledger.id_column
        if usual and not id and kind_of(paths[0], True) == "table":
            from datamodules.tables import Table

            id = usual if Table(paths[0]).has(usual) else None
        for batch in Reader(state.model, jobs, id).batches(paths, out):
            ids.append(batch.sha256 if not batch.named else batch.path if id else or_else(batch.sha256, batch.path))
            names.append(batch.path)
            statuses.append(batch.status)
            read.append(batch.read)
            scaled += list(state.guide.scaled(batch.features, keys=state.version_1_keys))
            if state.is_guided:
                malware = state.malware_in(state.model)
                probabilities.append(state.model.predict_proba(batch.features)[:, [1 - malware, malware]])
        if not scaled:
            raise InputError(f"No sample could be read from {', '.join(map(str, paths[:3]))}.")
        of_model = np.concatenate(probabilities) if probabilities else None
        texts = pa.chunked_array(ids), pa.chunked_array(names), pa.chunked_array(statuses)
        return cls(*texts, np.concatenate(read), np.concatenate(scaled), of_model)

    @property
    def unread(self) -> str:
        """A sentence for the end of a message, or ""."""
        return f" {(~self.read).sum()} inputs could not be read." * (not self.read.all())


def or_else(texts: pa.Array, others: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(texts, ""), others, texts)
