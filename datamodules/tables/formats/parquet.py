"""Parquet, a strip of columns at a time."""

from collections.abc import Iterator, Sequence
from io import BytesIO
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from datamodules.io.limits import ARRAY_RATIO, check_columns, check_unpacked
from datamodules.tables.cells import Cells

_CELLS_AT_ONCE, _MOST_STRIP = 2**21, 1024


def read(file: Path, content: Path | BytesIO) -> Cells:
    """Cells keep their types. Text stays in its dictionaries, where a long value that is repeated takes no room."""
    about = pq.read_metadata(content)
    check_columns(file, about.num_columns)
    declared = sum(about.row_group(number).total_byte_size for number in range(about.num_row_groups))
    check_unpacked(file, max(declared, about.num_rows * about.num_columns), ARRAY_RATIO)
    schema = about.schema.to_arrow_schema()
    texts = [field.name for field in schema if field.type in (pa.string(), pa.large_string(), pa.binary())]

    def tiles(names: Sequence[str]) -> Iterator[tuple[int, pa.Table]]:
        source = pq.ParquetFile(content, metadata=about, read_dictionary=texts)
        step = min(_MOST_STRIP, 1 + _CELLS_AT_ONCE // about.num_rows)
        for start in range(0, len(names), step):
            strip = list(names[start : start + step])
            yield 0, source.read(strip, use_threads=False).select(strip)

    return Cells(schema.names, about.num_rows, tiles)
