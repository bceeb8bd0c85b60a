"""A table of any format as a header and blocks of cells, before anything is typed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

from nbcli.documents import PARCEL_BYTES, PARCEL_DOCUMENTS

Row = list[str]
Cells = Sequence[Sequence[str]]
_Item = TypeVar("_Item")


class CellBlock(NamedTuple):
    """Rows that have been parsed."""

    cells: Cells
    rows: int
    size: int

    def columns(self) -> Cells:
        return self.cells


class PlainBlock(NamedTuple):
    """Lines of equally many fields and no quotes, left whole for a worker to split."""

    text: str
    rows: int
    delimiter: str

    @property
    def size(self) -> int:
        return len(self.text)

    def columns(self) -> Cells:
        cells = self.text.split(self.delimiter)
        width = len(cells) // self.rows
        return [cells[column::width] for column in range(width)]


Block = CellBlock | PlainBlock


class Grid(NamedTuple):
    header: Sequence[str]
    blocks: Iterator[Block]
    notes: list[str]
    # The decimal mark that the format suggests, for numbers that do not show their own.
    decimal: str | None = None
    # The format has numbers of its own, so 1.234 is never a thousand.
    has_numbers: bool = False


def cell_blocks(rows: Sequence[Sequence[str]]) -> Iterator[CellBlock]:
    """Blocks from rows of equal width."""
    for share in shares(rows, sum(map(len, map("".join, rows)))):
        columns = list(zip(*share, strict=True))
        size = sum(len("".join(column)) + len(share) for column in columns)
        yield CellBlock(columns, len(share), size)


def shares(rows: Sequence[_Item], size: int) -> Iterator[Sequence[_Item]]:
    """Cut rows that total `size` characters into even shares, each fit for a parcel."""
    count = min(len(rows), max(-(-len(rows) // PARCEL_DOCUMENTS), size // PARCEL_BYTES))
    for index in range(count):
        yield rows[index * len(rows) // count : (index + 1) * len(rows) // count]
