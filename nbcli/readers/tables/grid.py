"""A table of any format as a header and blocks of cells, before anything is typed."""

from __future__ import annotations

import io
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, BinaryIO, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from nbcli.documents import MAX_DOCUMENT_BYTES, PARCEL_BYTES, PARCEL_DOCUMENTS, Dialect, too_large
from nbcli.readers.tables.cells import cell_of, typed_cell_of
from nbcli.readers.text import decode_blocks

Row = list[str]
Cells = Sequence[Sequence[str]]
_Item = TypeVar("_Item")


class Parsed(NamedTuple):
    """Each column of a block by its position, either as cells or already as numbers."""

    cells: Mapping[int, Sequence[str]]
    floats: Mapping[int, NDArray[np.float64]]


class FrameCells(Sequence[str]):
    """Part of a frame's column. Its values are spelt out only if someone asks for cells."""

    def __init__(self, values: NDArray[Any]) -> None:
        self.values = values

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[str]:
        return map(
            typed_cell_of, self.values if self.values.dtype.kind in "Mm" else self.values.tolist()
        )

    def __getitem__(self, index: Any) -> Any:
        part = self.values[index]
        return FrameCells(part) if isinstance(index, slice) else typed_cell_of(part)


class CellBlock(NamedTuple):
    """Rows that have been parsed."""

    cells: Cells
    rows: int
    size: int
    urgent: bool = False  # The next rows may be long in coming, as from a pipe that has run dry.

    def columns(self) -> Cells:
        return self.cells

    def parse(self, numbers: Collection[int]) -> Parsed:
        floats = {
            at: column.values.astype(np.float64)
            for at, column in enumerate(self.cells)
            if isinstance(column, FrameCells) and column.values.dtype.kind in "fiu"
        }
        return Parsed(dict(enumerate(self.cells)), floats)


class PlainBlock(NamedTuple):
    """Lines of equally many fields and no quotes, left whole for a worker to split."""

    text: str
    rows: int
    width: int
    delimiter: str
    urgent: bool = False

    @property
    def size(self) -> int:
        return len(self.text)

    def columns(self) -> Cells:
        cells = self.text.replace("\n", self.delimiter).split(self.delimiter)
        return [cells[column :: self.width] for column in range(self.width)]

    def parse(self, numbers: Collection[int]) -> Parsed:
        """If the columns at `numbers` hold only plain numbers, never make strings of them."""
        columns = range(self.width)
        if numbers:
            types = np.dtype([(str(at), float if at in numbers else object) for at in columns])
            with suppress(ValueError):
                lines = self.text.split("\n")
                table = np.loadtxt(lines, types, comments=None, delimiter=self.delimiter, ndmin=1)
                cells = {at: table[str(at)].tolist() for at in columns if at not in numbers}
                return Parsed(cells, {at: table[str(at)] for at in numbers})
        return Parsed(dict(enumerate(self.columns())), {})


RowBlock = CellBlock | PlainBlock


class Grid(NamedTuple):
    header: Sequence[str]
    blocks: Iterator[RowBlock]
    notes: list[str]
    # The decimal mark that the format suggests, for numbers that do not show their own.
    decimal: str | None = None
    # The format has numbers of its own, which are written with a decimal point.
    has_numbers: bool = False
    dialect: Dialect = Dialect()
    # As the `Heading` has it, growing as blocks are read. None if no spreadsheet numbers the rows.
    passed_over: Sequence[int] | None = None
    # By column: what a row of units says, and why it cannot be read.
    units: Mapping[int, str] = {}
    faults: Mapping[int, str] = {}
    # As the `Heading` has it, growing as blocks are read.
    overflows: Sequence[str] = ()


def cell_blocks(rows: Sequence[Sequence[str]]) -> Iterator[CellBlock]:
    """Blocks from rows of equal width."""
    for share in shares(rows, sum(map(len, map("".join, rows)))):
        columns = list(zip(*share, strict=True))
        size = sum(len("".join(column)) + len(share) for column in columns)
        yield CellBlock(columns, len(share), size)


def frame_grid(frame: Sequence[tuple[object, Any]]) -> Grid:
    """Of named pandas or polars series, or arrays. Workers get nothing that needs those two."""
    arrays = [_array(column) for _, column in frame]
    texts = (array.tolist() for array in arrays if array.dtype.kind in "OU")
    rows = len(arrays[0])
    size = sum(len(v) for text in texts for v in text if type(v) is str) + 8 * rows * len(arrays)
    blocks = (
        CellBlock(
            [FrameCells(array[share[0] : share[-1] + 1]) for array in arrays],
            len(share),
            size * len(share) // rows,
        )
        for share in shares(range(rows), size)
    )
    return Grid([cell_of(name).strip() for name, _ in frame], blocks, [], has_numbers=True)


def _array(column: Any) -> NDArray[Any]:
    array = np.asarray(column)
    return array if array.ndim == 1 else np.fromiter(column.to_list(), object, len(column))


def shares(rows: Sequence[_Item], size: int) -> Iterator[Sequence[_Item]]:
    """Cut rows that total `size` characters into even shares, each fit for a parcel."""
    count = min(len(rows), max(-(-len(rows) // PARCEL_DOCUMENTS), size // PARCEL_BYTES))
    for index in range(count):
        yield rows[index * len(rows) // count : (index + 1) * len(rows) // count]


def line_chunks(
    source: str, stream: BinaryIO, found: Callable[[tuple[str, bool]], None] | None = None
) -> Iterator[list[str]]:
    """The lines, less their line ends, about a parcel's worth at a time."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    unfinished = ""
    for text in decode_blocks(iter(lambda: stream.read(PARCEL_BYTES), b""), found):
        lines = newlines.decode(text).split("\n")
        lines[0] = unfinished + lines[0]
        if len(lines[0]) > MAX_DOCUMENT_BYTES:
            raise too_large(f"{source}: a row")
        unfinished = lines.pop()
        if lines:
            yield lines
    if unfinished:
        yield [unfinished]
