"""Parquet files, by Apache Arrow."""

from __future__ import annotations

import io
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

from nbcli.documents import PARCEL_DOCUMENTS
from nbcli.errors import InputError, require_extra
from nbcli.readers.streams import DAMAGED
from nbcli.readers.tables.grid import Grid, frame_grid


def read(source: str, stream: BinaryIO, _wanted: frozenset[str]) -> Grid:
    grids = _grids(source, stream)
    if (first := next(grids, None)) is None:
        raise InputError(f"{source}: the table is empty; it needs some rows")
    return first._replace(blocks=(block for grid in chain([first], grids) for block in grid.blocks))


def _grids(source: str, stream: BinaryIO) -> Iterator[Grid]:
    require_extra("parquet", "pyarrow", f"{source}: reading Parquet")
    from pyarrow import ArrowException, Table, parquet

    try:
        file = parquet.ParquetFile(stream if stream.seekable() else io.BytesIO(stream.read()))
        for rows in file.iter_batches(PARCEL_DOCUMENTS, use_threads=False):
            table = Table.from_batches([rows]).flatten()  # A nested column is `user.name`.
            columns = zip(table.column_names, table.columns, strict=True)
            # pandas stores a frame's row numbers under such a name.
            yield frame_grid([pair for pair in columns if not pair[0].startswith("__index_level_")])
    except (ArrowException, OSError) as error:
        raise InputError(f"{source}: {DAMAGED}") from error
