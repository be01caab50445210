"""A folder of Windows executables, as feature vectors or as raw bytes."""

from collections.abc import Callable

from datamodules.cache import cache_folder
from datamodules.errors import check_choice, check_whole
from datamodules.features.extraction import WIDTHS, Extraction, vectors
from datamodules.features.raw_files import read_raw
from datamodules.raw import BYTES
from datamodules.samples import FeatureSpace, Samples
from datamodules.sources.folders import LabelledFolder
from datamodules.stored_rows import StoredRows


def read(
    path: str | None,
    labels: str | None,
    label: str | None,
    id: str | None,
    features: str,
    cache_dir: str | None,
    length: int,
    rename: Callable[..., None] | None = None,
) -> Samples:
    """`length` is how many raw bytes are taken. `rename` is done to EMBER records before they are vectorised."""
    check_choice("data.features", features, [*WIDTHS, BYTES])
    check_whole("data.length", length, 1, 2**26)
    folder, space = LabelledFolder(path, labels, label, id), FeatureSpace(features)
    if features == BYTES:
        rows, hashes, statuses = read_raw(folder.files, length)
        return folder.samples(space, StoredRows.joining([rows]), hashes, statuses)
    store = cache_folder(cache_dir) / "extracted.sqlite"
    found = Extraction.joining(vectors(folder.files, features, None, store, rename), features)
    return folder.samples(space, found.X, found.sha256, found.status)
