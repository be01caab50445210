"""A folder of Windows executables, as feature vectors or as raw bytes."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from datamodules.errors import InputError, check_choice, check_whole
from datamodules.features.extraction import WIDTHS, Extraction, vectors
from datamodules.features.inputs import Status
from datamodules.features.raw_files import read_raw
from datamodules.io.cache import cache_folder
from datamodules.labels.classes import numbered
from datamodules.raw import BYTES
from datamodules.samples import FeatureSpace, Samples
from datamodules.sources.executables.folders import LabelledFolder
from datamodules.stored_rows import StoredRows

_LEAST_CLASS = 5  # A smaller class may well consist of damaged files.


def read(
    path: str | None,
    labels: str | None,
    label: str | None,
    id: str | None,
    features: str,
    cache_dir: str | None,
    length: int,
    rename: Callable[..., None] | None = None,
    released: bool = False,
) -> Samples:
    """`length` is how many raw bytes are taken. `rename` is done to EMBER records before they are vectorised.

    `released` gives the rows and labels that malfit 0.2 read, which its runs need to go on.
    """
    check_choice("data.features", features, [*WIDTHS, BYTES])
    check_whole("data.length", length, 1, 2**26)
    folder, space = LabelledFolder(path, labels, label, id, released), FeatureSpace(features)
    if features == BYTES:
        rows, hashes, statuses = read_raw(folder.files, length)
        return folder.samples(space, StoredRows.joining([rows]), hashes, statuses)
    store = cache_folder(cache_dir) / "extracted.sqlite"
    found = Extraction.joining(vectors(folder.files, features, None, store, rename), features)
    samples = folder.samples(space, np.arange(len(found.X)), found.sha256, found.status)
    rows = samples.features[:]  # They stand in for the features, and tell which files are left.
    if not released:
        _check_executables(folder, samples, np.isin(found.status[found.read][rows], [Status.NOT_PE, Status.EMPTY]))
    return replace(samples, features=found.X if len(rows) == len(found.X) else found.X[rows])


def families_by_path(path: str, labels: str, label: str | None, column: str | None, id: str | None) -> dict[str, str]:
    """Another column of the table of `labels`, matched to the files as the labels are."""
    folder, families = LabelledFolder(path, labels, label, id), LabelledFolder(path, labels, column, id).answers or {}
    # With a prefix, an empty cell is no unlabelled file, and a name of digits stays text.
    folder.answers = {key: "=" + families.get(key, "") for key in folder.answers or ()}
    named = folder.samples(FeatureSpace(BYTES), *read_raw(folder.files, 1))
    return {file: family[1:] for file, family in zip(named.ids.tolist(), named.labels.tolist(), strict=True)}


def _check_executables(folder: LabelledFolder, samples: Samples, other: np.ndarray) -> None:
    """Refuse a folder in which most files are of an `other` type, or nine in ten of a class's files.

    Nearly all their features are 0, so a model would learn from byte counts alone, or just the file type.
    """
    names, classes = numbered(samples.labels)
    sizes, others = np.bincount(classes), np.bincount(classes[other], minlength=len(names))
    wrong = (sizes >= _LEAST_CLASS) & (others >= 0.9 * sizes)
    if 2 * other.sum() > len(other):
        wrong[:], which = True, f"labelled files in {folder.folder}"
    elif wrong.any():
        which = f"files labelled {' or '.join(map(repr, names[wrong][:10].tolist()))} in {folder.folder}"
    else:
        return
    raise InputError(
        f"{others[wrong].sum()} of the {sizes[wrong].sum()} {which} are no Windows executables, such as "
        f"{samples.ids[other & wrong[classes]][0]}. Unpack any archives, and move other files away: `malfit extract` "
        "lists them as not_pe. Files that list features, as Drebin's do, must be made into a table. To learn from "
        "the raw bytes of any type of file, use backbone=malconv, or --features bytes."
    )
