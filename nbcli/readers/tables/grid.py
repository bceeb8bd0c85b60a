"""A table of any format as a header and blocks of cells, before its columns have roles."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from nbcli.documents import PARCEL_BYTES, PARCEL_DOCUMENTS, Dialect
from nbcli.readers.batches import Mapped
from nbcli.readers.lines import line_blocks
from nbcli.readers.streams import Input
from nbcli.readers.tables.cells import cell_of
from nbcli.readers.text import decode, encoding_of, is_ascii

Row = list[str]
# A column is strings. One that was an array is `Mapped` from it, and spelt out only if need be.
Columns = Sequence[Sequence[str]]


class Block(NamedTuple):
    """Some rows. Lines of equally many fields and no quotes are left whole, for a worker to cut."""

    cells: Columns | str
    rows: int
    size: int = 0
    delimiter: str = ""  # of such lines
    urgent: bool = False  # The next rows may be long in coming, as from a pipe that has run dry.

    def columns(self, numbers: Collection[int] = ()) -> Columns:
        """If the columns at `numbers` hold only plain numbers, never make strings of them."""
        if not isinstance(text := self.cells, str):
            return text
        width = text.partition("\n")[0].count(self.delimiter) + 1
        if numbers:
            types = [(str(at), float if at in numbers else object) for at in range(width)]
            with suppress(ValueError):
                lines = text.split("\n")
                table = np.loadtxt(lines, types, comments=None, delimiter=self.delimiter, ndmin=1)
                return [
                    Mapped(cell_of, table[name]) if kind is float else table[name].tolist()
                    for name, kind in types
                ]
        cells = text.replace("\n", self.delimiter).split(self.delimiter)
        return [cells[column::width] for column in range(width)]


class Grid:
    """What a format's `read` returns. It sets whichever of these defaults do not hold."""

    dialect = Dialect()
    # The format has numbers of its own, which are written with a decimal point.
    has_numbers = True
    # For each row that is not data, how many rows of data come before it. It grows as blocks are
    # read, and is None if no spreadsheet numbers the rows.
    passed_over: Sequence[int] | None = None
    # By column: what a row of units says, and why it cannot be read.
    units: Mapping[int, str] = {}
    faults: Mapping[int, str] = {}
    # The complaint about the first row so far that has more cells than the header.
    overflow = ""

    def __init__(self, source: str, header: Sequence[str], blocks: Iterator[Block]) -> None:
        self.source, self.header, self.blocks = source, header, blocks
        self.notes: list[str] = []

    def __getstate__(self) -> dict[str, object]:
        """A worker gets it with each block, and so without the others."""
        return vars(self) | {"blocks": None}

    def row_number(self, number: int) -> int:
        """Where a spreadsheet shows the row of data that has this number."""
        return number + bisect_left(self.passed_over or (), number)


def even_slices(rows: int, size: int = 0) -> list[slice]:
    """Cut rows that total `size` characters into even parts, each fit for a parcel."""
    count = min(rows, max(ceil(rows / PARCEL_DOCUMENTS), size // PARCEL_BYTES))
    return [slice(part * rows // count, (part + 1) * rows // count) for part in range(count)]


def cell_blocks(columns: Columns, rows: int) -> Iterator[Block]:
    """The columns in blocks that are each fit for a parcel."""
    size = sum(map(_size, columns))
    for part in even_slices(rows, size):
        count = part.stop - part.start
        yield Block([column[part] for column in columns], count, size * count // rows)


def _size(column: Sequence[str]) -> int:
    if not isinstance(column, Mapped):
        return len("".join(column)) + len(column)
    texts = column.items.tolist() if column.items.dtype.kind in "OU" else ()
    return sum(len(text) for text in texts if type(text) is str) + 8 * len(column)


def frame_grid(source: str, frame: Sequence[tuple[object, Any]]) -> Grid:
    """Of named pandas or polars series, or arrays. Workers get nothing that needs those two."""
    columns = []
    for _, series in frame:
        array = np.asarray(series)
        array = array if array.ndim == 1 else np.fromiter(series.to_list(), object, len(series))
        columns.append(Mapped(cell_of, array))
    header = [cell_of(name).strip() for name, _ in frame]
    return Grid(source, header, cell_blocks(columns, len(columns[0])))


def line_chunks(source: Input) -> Iterator[tuple[list[str], str, bool]]:
    """Many lines at a time, with their encoding and whether the next may be long in coming.

    A table has one encoding, which the first block that is not ASCII shows.
    """
    encoding = None
    for block in line_blocks(source):
        encoding = encoding or (None if is_ascii(block.data) else encoding_of(block.data))
        text = decode(block.data, encoding or "utf-8")
        text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
        yield text.removesuffix("\n").split("\n"), block.wide or encoding or "utf-8", block.urgent
