"""Tables to documents: CSV, TSV, JSON Lines, xlsx, and rows given as mappings."""

from nbcli.readers.tables.mappings import batch_of_rows, infer_schema
from nbcli.readers.tables.table import Table, open_table

__all__ = ["Table", "batch_of_rows", "infer_schema", "open_table"]
