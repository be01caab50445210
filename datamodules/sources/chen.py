"""APIGraph and AndroZoo as Chen, Ding and Wagner (2023) publish them: 0/1 Drebin features, one archive a month."""

import re
from pathlib import Path

import numpy as np

from datamodules.errors import InputError
from datamodules.files import find_file
from datamodules.io.archives import read_arrays, read_bits
from datamodules.runtime.threads import core_count, in_threads
from datamodules.samples import FeatureSpace, Samples
from datamodules.stored_rows import StoredRows

_ORIGIN = "Download and unpack the data archive linked from https://github.com/wagner-group/active-learning."


def read(data_dir: str, name: str, year: int) -> Samples:
    """Read the training year and every later month. That year's rows have no dates, and count as its December."""
    first = find_file(data_dir, [f"gen_{name}_drebin/{year}-01to{year}-12_selected.npz"], _ORIGIN)
    files = {f"{year}-12": first}
    for file in sorted(first.parent.iterdir()):
        if (match := re.fullmatch(r"((\d{4})-\d\d)_selected\.npz", file.name)) and int(match[2]) > year:
            files[match[1]] = file
    bits, widths, families = zip(*in_threads(_read_file, files.values(), core_count()), strict=True)
    for file, width, rows in zip(files.values(), widths, bits, strict=True):
        if len(rows) and width != widths[0]:
            raise InputError(f"{file} has {width} columns, and {first} has {widths[0]}.")
    sizes, names = list(map(len, bits)), np.concatenate(families)
    stems = np.repeat([file.name.replace("_selected.npz", "/") for file in files.values()], sizes)
    ids = np.strings.add(stems, np.concatenate([np.arange(size) for size in sizes]).astype(f"U{len(str(max(sizes)))}"))
    labels = np.where(names == "", "benign", "malware")
    features = StoredRows.joining(bits, widths[0])
    return Samples(FeatureSpace(name), features, labels, ids, names, np.repeat(list(files), sizes))


def _read_file(file: Path) -> tuple[np.ndarray, int, np.ndarray]:
    """`y_train` numbers the families, with 0 for benign, and `y_mal_family` names those of the malware rows."""
    numbers, names = read_arrays(file, ["y_train", "y_mal_family"]).values()
    bits, width = read_bits(file, "X_train")
    malicious = numbers.ravel() != 0
    if len(malicious) != len(bits) or malicious.sum() != names.size:
        raise InputError(
            f"{file} has {len(bits)} rows, {len(malicious)} labels of which {malicious.sum()} are malware, and "
            f"{names.size} family names. Download it again."
        )
    names = np.where((text := names.astype(str).ravel()) == "", "unknown", text)
    families = np.zeros(len(bits), names.dtype)
    families[malicious] = names
    return bits, width, families
