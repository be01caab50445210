"""LAMDA (Haque et al., 2025): 0/1 Drebin features of Android apps, in Parquet files."""

import glob
import logging
import re
from pathlib import Path

import numpy as np

from datamodules.errors import InputError
from datamodules.files import missing_data
from datamodules.labels.classes import numbered
from datamodules.samples import FeatureSpace, Samples
from datamodules.stored_rows import StoredRows
from datamodules.tables import Table

log = logging.getLogger(__name__)

_ORIGIN = "Download the folder Baseline from https://huggingface.co/datasets/IQSeC-Lab/LAMDA."
_BASELINE = "Baseline"
_NO_VALUE = re.compile(r"unknown|singleton:.*", re.IGNORECASE)
_COLUMNS_AT_ONCE = 512  # A multiple of eight, so that the packed strips join.


def read(data_dir: str, variant: str | None = None) -> Samples:
    """Read one variant's Parquet files under `lamda/`, in name order. Only `feat_*` columns are features."""
    files = _files(data_dir, variant)
    columns: list[str] = []
    bits, parts = [], []
    for table in map(Table, files):
        flags = [name for name in table.columns if name.startswith("feat_")]
        columns = columns or flags
        if not flags:
            raise InputError(f"{table.file} has no feat_* columns. Move it out of lamda/.")
        if set(flags) != set(columns):
            raise InputError(
                f"{table.file} has other feat_* columns than {files[0]}. If they are of two variants, name the "
                "folder of one with data.variant=NAME."
            )
        malicious = table.numbers([table.column("label")]).ravel() == 1
        families = _known(np.where(malicious, table.names("family"), ""))
        bits.append(_packed(table, columns))
        labels = np.where(malicious, "malware", "benign")
        parts.append((labels, table.text("hash"), families, _known(table.names("year_month"))))
    labels, ids, families, months = map(np.concatenate, zip(*parts, strict=True))
    features = StoredRows.joining(bits, len(columns))
    return Samples(FeatureSpace("lamda", columns), features, labels, ids, families, months)


def _files(data_dir: str, variant: str | None) -> list[Path]:
    """Those in the folder called `variant`. Without one, those in Baseline if it is there, and else all."""
    root = Path(data_dir).expanduser() / "lamda"
    # Unlike Path.glob, this enters linked folders and passes over a downloader's hidden ones.
    names = sorted(map(Path, glob.glob("**/*.parquet", root_dir=root, recursive=True)))  # noqa: PTH207
    if not names:
        raise missing_data(data_dir, ["lamda/Baseline/YEAR/*.parquet"], _ORIGIN)
    folders = {folder for name in names for folder in name.parents}
    chosen = sorted(folder for folder in folders if folder.name == str(variant or _BASELINE))
    if len(chosen) > 1:
        raise InputError(f"{root} holds one variant twice, as {chosen[0]} and {chosen[1]}. Move one away.")
    if variant and not chosen:
        others = sorted({folder.name for folder in folders if folder.name and not folder.name.isdigit()})
        raise InputError(f"data.variant={variant} is no folder in {root}, which has: {', '.join(others) or 'none'}.")
    kept = [root / name for name in names if not chosen or chosen[0] in name.parents]
    if len(kept) < len(names):
        log.info("Reading %s, and not the %d Parquet files beside it.", root / chosen[0], len(names) - len(kept))
    return kept


def _packed(table: Table, columns: list[str]) -> np.ndarray:
    """Whether each feature is present, as bits. A few of the release's cells exceed 1."""
    strips = (columns[start : start + _COLUMNS_AT_ONCE] for start in range(0, len(columns), _COLUMNS_AT_ONCE))
    return np.hstack([np.packbits(table.numbers(strip) != 0, axis=1) for strip in strips])


def _known(names: np.ndarray) -> np.ndarray:
    """With "" for `unknown`, and for AVClass's name of a sample that has no family."""
    spellings, numbers = numbered(names)
    return np.array(["" if _NO_VALUE.fullmatch(name) else name for name in spellings.tolist()])[numbers]
