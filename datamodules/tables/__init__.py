"""The one reader of CSV, Parquet and Excel files."""

from datamodules.tables.table import Table

__all__ = ["Table"]
