"""A folder of files: Windows executables, those of a user's own extractor, or any as raw bytes."""

from collections.abc import Callable

import numpy as np

from datamodules.errors import InputError, check_whole
from datamodules.features.choosing import Choice, chosen
from datamodules.features.inputs import Status
from datamodules.features.pe.extractors import WIDTHS
from datamodules.features.raw_files import RawBytes
from datamodules.io.cache import cache_folder
from datamodules.labels.classes import numbered
from datamodules.raw import BYTES
from datamodules.samples import Samples
from datamodules.sources.executables.folders import LabelledFolder

_LEAST_CLASS = 5  # A smaller class may well consist of damaged files.


def read(
    path: str | None,
    labels: str | None,
    label: str | None,
    id: str | None,
    features: Choice,
    cache_dir: str | None,
    length: int,
    rename: Callable[..., None] | None = None,
    released: bool = False,
) -> Samples:
    """`length` is how many raw bytes are taken. `rename` is done to EMBER records before they are vectorised.

    `released` gives the rows and labels that malfit 0.2 read, which its runs need to go on.
    """
    check_whole("data.length", length, 1, 2**26)
    extractor = chosen("data.features", features, [*WIDTHS, BYTES], length, rename)
    folder = LabelledFolder(path, labels, label, id, released)
    samples, statuses = folder.read(
        extractor, cache_folder(cache_dir) / "extracted.sqlite" if extractor.parses else None
    )
    if extractor.name in WIDTHS and not released:
        _check_executables(folder, samples, np.isin(statuses, [Status.NOT_PE, Status.EMPTY]))
    return samples


def families_by_path(path: str, labels: str, label: str | None, column: str | None, id: str | None) -> dict[str, str]:
    """Another column of the table of `labels`, matched to the files as the labels are."""
    folder, families = LabelledFolder(path, labels, label, id), LabelledFolder(path, labels, column, id).answers or {}
    # With a prefix, an empty cell is no unlabelled file, and a name of digits stays text.
    folder.answers = {key: "=" + families.get(key, "") for key in folder.answers or ()}
    named, _ = folder.read(RawBytes(1))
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
