"""Short names for content: of a row, and of a whole source."""

import json
import zlib
from dataclasses import asdict

import numpy as np
from xxhash import xxh3_64, xxh3_64_intdigest

from datamodules import raw
from datamodules.quality.duplicates import digests
from datamodules.samples import Samples, row_blocks
from datamodules.stored_rows import Features, stored

_ODD = np.uint64(0x9E3779B97F4A7C15)


def text_keys(texts: list[str]) -> np.ndarray:
    """64 bits for each."""
    return np.array([xxh3_64_intdigest(text.encode("utf-8", "surrogatepass")) for text in texts], np.uint64)


def row_keys(samples: Samples) -> np.ndarray:
    """64 bits for each row, from its own numbers and text alone. So they stay the same when other rows change."""
    dtype = None if samples.features.dtype == raw.CELL else np.float32  # One empty cell turns 0/1 data into floats.
    keys = digests(samples.features, dtype) if samples.features.shape[1] else np.zeros(len(samples.labels), np.uint64)
    if samples.text_values is not None and samples.text_codes is not None:
        for values, codes in zip(samples.text_values.values(), samples.text_codes.T, strict=True):
            keys = keys * _ODD + text_keys([*values, ""])[codes]
    return keys


def layout_key(samples: Samples) -> int:
    """`row_keys` can be compared only where this is equal: it stands for the columns and their order."""
    features = samples.features
    layout = [samples.space.name, samples.space.columns, list(samples.text_values or ()), features.shape[1]]
    return xxh3_64_intdigest(json.dumps(layout).encode())


def source_checksum(samples: Samples) -> str:
    """Of all that a reader returned."""
    digest = xxh3_64(json.dumps([asdict(samples.space), samples.text_values]).encode())
    for side in filter(None, [samples, samples.test]):
        features = stored(side.features)
        for array in [*features.parts, features.rows, *side.arrays().values()]:
            if array.dtype.kind == "T":
                digest.update("\0".join(array.tolist()).encode("utf-8", "surrogatepass"))
            elif array.size:
                digest.update(np.ascontiguousarray(array).view(np.uint8).data)
    return digest.hexdigest()


def rows_checksum(features: Features, labels: np.ndarray) -> int:
    """Of one side of a split. Checkpoints store it."""
    checksum = zlib.crc32(labels.data)
    for block in row_blocks(features):
        checksum = zlib.crc32(features[block].data, checksum)
    return checksum
