"""Writing an `.npz` whose rows arrive in batches, in memory that does not grow with them."""

import zipfile
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import numpy as np

from datamodules.files import atomic


def write_npz(path: Path, batches: Iterable[Mapping[str, np.ndarray]], **whole: np.ndarray) -> int:
    """Write each key's batches end to end, uncompressed and atomically, and return the number of rows.

    An array's header needs its length and type, so batches wait in nameless files beside `path`.
    """
    spools: dict[str, IO[bytes]] = {}
    empty: dict[str, np.ndarray] = {}
    sizes = []
    with atomic(path) as draft, ExitStack() as stack:
        for batch in batches:
            for key, array in batch.items():
                if key not in spools:
                    spools[key] = stack.enter_context(TemporaryFile(dir=draft.parent))
                np.lib.format.write_array(spools[key], array, allow_pickle=False)
                empty[key] = np.concatenate([empty.get(key, array[:0]), array[:0]])
            sizes.append(len(array))
        with zipfile.ZipFile(draft, "w") as archive:
            for key, spool in spools.items():
                header = np.lib.format.header_data_from_array_1_0(empty[key])
                spool.seek(0)
                with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array_header_1_0(
                        member, header | {"shape": (sum(sizes), *empty[key].shape[1:])}
                    )
                    for _ in sizes:
                        member.write(np.ascontiguousarray(np.lib.format.read_array(spool), empty[key].dtype).data)
            for key, array in whole.items():
                with archive.open(f"{key}.npy", "w") as member:
                    np.lib.format.write_array(member, array, allow_pickle=False)
    return sum(sizes)
