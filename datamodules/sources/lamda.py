"""LAMDA (Haque et al., 2025): 0/1 Drebin features of Android apps, in Parquet files."""

from pathlib import Path

import numpy as np

from datamodules.errors import InputError
from datamodules.files import missing_data
from datamodules.samples import FeatureSpace, Samples
from datamodules.tables import Table

_ORIGIN = "Download them from https://github.com/IQSeC-Lab/LAMDA (continual-learning/*_filtered.parquet)."


def read(data_dir: str) -> Samples:
    """Read every Parquet file under `lamda/`, in name order. Only `feat_*` columns are features."""
    files = sorted(Path(data_dir).expanduser().glob("lamda/**/*.parquet"))
    if not files:
        raise missing_data(data_dir, ["lamda/**/*.parquet"], _ORIGIN)
    columns: list[str] = []
    parts = []
    for table in map(Table, files):
        found = [name for name in table.columns if name.startswith("feat_")]
        columns = columns or found
        if not found or set(found) != set(columns):
            raise InputError(f"{table.file} has no feat_* columns, or other ones than {files[0]}.")
        malicious = table.numbers([table.column("label")]).ravel() == 1
        labels, families = np.where(malicious, "malware", "benign"), np.where(malicious, table.names("family"), "")
        parts.append((table.numbers(columns), labels, table.text("hash"), families, table.text("year_month")))
    joined = (np.concatenate(part) if len(part) > 1 else part[0] for part in zip(*parts, strict=True))
    features, labels, ids, families, months = joined
    return Samples(FeatureSpace("lamda", columns), features, labels, ids, families, months)
