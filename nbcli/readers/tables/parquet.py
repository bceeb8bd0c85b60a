"""Parquet files, by Apache Arrow."""

from __future__ import annotations

import io
from collections.abc import Iterator
from itertools import chain

from nbcli.documents import PARCEL_DOCUMENTS
from nbcli.errors import InputError, require_extra
from nbcli.readers.streams import DAMAGED, Input
from nbcli.readers.tables.grid import Grid, frame_grid


def read(source: Input, _wanted: frozenset[str]) -> Grid:
    """It is read a parcel's worth of rows at a time."""
    grids = _grids(source.path, source.stream)
    if (first := next(grids, None)) is None:
        raise InputError(f"{source.path}: the table is empty; it needs some rows")
    blocks = (block for grid in chain([first], grids) for block in grid.blocks)
    return Grid(source.path, first.header, blocks)


def _grids(source: str, stream: io.BufferedReader) -> Iterator[Grid]:
    require_extra("parquet", "pyarrow", f"{source}: reading Parquet")
    from pyarrow import ArrowException, Table, parquet, types

    try:
        file = parquet.ParquetFile(stream if stream.seekable() else io.BytesIO(stream.read()))
        for rows in file.iter_batches(PARCEL_DOCUMENTS, use_threads=False):
            table = Table.from_batches([rows])
            while any(map(types.is_struct, table.schema.types)):
                table = table.flatten()  # A nested column is `user.name`.
            columns = [
                # An array would lose the time zone.
                (name, column.cast("string") if getattr(column.type, "tz", None) else column)
                for name, column in zip(table.column_names, table.columns, strict=True)
                if not name.startswith("__index_level_")  # pandas' row numbers
            ]
            yield frame_grid(source, columns)
    except (ArrowException, OSError) as error:
        raise InputError(f"{source}: {DAMAGED}") from error
