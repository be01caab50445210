"""BODMAS (Yang et al., 2021): EMBER version 2 vectors, with families and dates in a CSV beside them."""

import numpy as np

from datamodules.errors import InputError
from datamodules.files import find_file
from datamodules.io.archives import read_arrays
from datamodules.samples import FeatureSpace, Samples, compact
from datamodules.tables import Table

_ORIGIN = "Download bodmas.npz and bodmas_metadata.csv from https://whyisyoung.github.io/BODMAS/."
_STEMS = ("bodmas", "bluehex", "bodmas/bodmas", "bodmas/bluehex")


def read(data_dir: str) -> Samples:
    """Read both files. Row position is the only link between them, so it is checked."""
    vectors = find_file(data_dir, [f"{stem}.npz" for stem in _STEMS], _ORIGIN)
    table = Table(find_file(data_dir, [f"{stem}_metadata.csv" for stem in _STEMS], _ORIGIN))
    families = table.names("family")
    malicious = read_arrays(vectors, ["y"])["y"].ravel() != 0
    if len(malicious) != len(families):
        raise InputError(
            f"{vectors} has {len(malicious)} rows and {table.file} has {len(families)}. They are matched "
            "by position, so one is cut short or from another release: download both again."
        )
    if len(wrong := np.flatnonzero(malicious != (families != ""))):
        raise InputError(
            f"{vectors} and {table.file} disagree on which rows are benign, first in row {wrong[0]} "
            "(counted from 0). They are matched by position, so the CSV must not be sorted or edited."
        )
    features = compact(read_arrays(vectors, ["X"])["X"], f"{vectors}: X")
    if len(features) != len(families):
        raise InputError(f"{vectors} has {len(features)} rows in X and {len(families)} in y: download it again.")
    labels = np.where(malicious, "malware", "benign")
    return Samples(FeatureSpace("ember_v2"), features, labels, table.text("sha"), families, table.months("timestamp"))
