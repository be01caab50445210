"""The column `fingerprint` of `suspects.csv`: it ties a line to its row's content and to the label that it showed."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from datamodules.labels.normalising import class_key
from datamodules.quality.checksums import text_keys
from datamodules.splits.rows import Splits

# `source` is the row's label in the data, and `shown` that label after any corrections.
FIELDS = np.dtype([("layout", ">u2"), ("content", ">u8"), ("source", ">u4"), ("shown", ">u4")])
_DIGITS = 2 * FIELDS.itemsize
_MARK = "r"  # So that no spreadsheet takes a fingerprint for a number.


def fingerprints(splits: Splits) -> np.ndarray:
    """The `FIELDS` of each training row."""
    found, codes = np.empty(len(splits.train.labels), FIELDS), label_codes(splits.names.astype(str).tolist(), splits)
    found["layout"], found["content"] = splits.layout % 2**16, splits.contents
    found["source"] = codes[splits.train.labels if splits.uncorrected is None else splits.uncorrected]
    found["shown"] = codes[splits.train.labels]
    return found


def label_codes(labels: Sequence[str], splits: Splits) -> np.ndarray:
    """32 bits for each. Letter case and spacing count only where they tell the data's classes apart."""
    are_distinct = len(set(map(class_key, splits.names.astype(str).tolist()))) == len(splits.names)
    return text_keys(list(map(class_key, labels) if are_distinct else labels)).astype(np.uint32)


def as_text(found: np.ndarray) -> pa.Array:
    digits = pa.py_buffer(found.tobytes().hex().encode())
    cells = pa.Array.from_buffers(pa.binary(_DIGITS), len(found), [None, digits]).cast(pa.large_string())
    return pc.utf8_replace_slice(cells, 0, 0, _MARK)


def from_text(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The `FIELDS` of each cell, and a flag for those that hold a fingerprint."""
    valid = pc.match_substring_regex(cells, f"(?i)^{_MARK}[0-9a-f]{{{_DIGITS}}}$").to_numpy(zero_copy_only=False)
    found = np.zeros(len(cells), FIELDS)
    digits = "".join(pc.utf8_slice_codeunits(cells.filter(valid), 1).to_pylist())
    found[valid] = np.frombuffer(bytes.fromhex(digits), FIELDS)
    return found, valid
