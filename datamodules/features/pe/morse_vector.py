"""The 1,024 values of MORSE's appendix 10.1: byte entropy, imports, strings and header fields, 256 each.

The paper names no hash, window or fields, so these are not the vectors of its authors' PE set.
`docs/executables.md` lists the choices.
"""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import asdict

from datamodules.features.pe.ember_vector import import_tokens
from datamodules.features.pe.hashing import hashed
from datamodules.features.pe.records import Record


def vectorize(records: Sequence[Record], grids: Sequence[Sequence[int]]) -> np.ndarray:
    """Rows x 1,024 float32. `grids` are each file's by entropy and of strings, end to end."""
    fields = list(map(_fields, records))
    values = (value for of_file in fields for value in of_file.values())
    entropy, strings = np.array(grids).reshape(-1, 2, 256).swapaxes(0, 1)
    imports = hashed(list(map(import_tokens, records)), 256, signed=False)
    return np.hstack([entropy, imports, strings, hashed([*map(list, fields)], 256, values, signed=False)]).astype("f4")


def _fields(record: Record) -> dict[str, float]:
    """Each number of the headers under its name, and a 1 for each name that they hold."""
    fields: dict[str, float] = {}
    groups = {"general": record.general, "coff": record.header.coff, "optional": record.header.optional}
    for group, values in groups.items():
        for name, value in asdict(values).items():
            if isinstance(value, int):
                fields[f"{group}.{name}"] = value
            else:
                fields |= {
                    f"{group}.{name}={word}": 1 for word in ([value] if isinstance(value, str) else value) if word
                }
    for directory in record.datadirectories or ():
        fields |= {f"{directory.name}.size": directory.size, f"{directory.name}.rva": directory.virtual_address}
    return fields
