"""The rows by which a table's columns are judged."""

from __future__ import annotations

import random
from collections.abc import Sequence

from nbcli.readers.tables.cells import shown
from nbcli.readers.tables.grid import Block, Grid
from nbcli.readers.tables.numeric import NumberStyle
from nbcli.readers.tables.profile import Profile

SAMPLE_ROWS = 1000


def profiles(header: Sequence[str], blocks: Sequence[Block]) -> list[Profile]:
    columns: list[list[str]] = [[] for _ in header]
    for block in blocks:
        for column, cells in zip(columns, block.columns(), strict=True):
            column += cells
    rows = sum(block.rows for block in blocks)
    # Scattered, since tables are often sorted by their label.
    chosen = sorted(random.Random(0).sample(range(rows), min(rows, SAMPLE_ROWS)))
    return [
        Profile(position, name, [column[row] for row in chosen])
        for position, (name, column) in enumerate(zip(header, columns, strict=True))
    ]


def number_style(column: Profile, numbers: Sequence[Profile], grid: Grid) -> NumberStyle:
    """The decimal mark is the column's own, else the other columns', else the format's."""
    doubtful = column.doubtful_numbers
    marks = column.decimal_marks or set().union(*(other.decimal_marks for other in numbers))
    # The format alone settles 1,234, but never makes a thousand of 1.234.
    if not marks and grid.decimal and doubtful and all("," in value for value in doubtful):
        marks = {grid.decimal}
    if len(marks) != 1:
        return NumberStyle(unit=column.unit)
    (decimal,) = marks
    if decimal == "," and grid.has_numbers and any("." in value for value in doubtful):
        # Typed as text, 1.234 is a thousand here; stored as a number it is not.
        return NumberStyle(doubted="." if column.decimal_marks else ",", unit=column.unit)
    if doubtful and not column.decimal_marks and (decimal == "," or "," in doubtful[0]):
        value = column.readings[doubtful[0]][decimal]
        grid.notes.append(f"In {column.name}, {shown(doubtful[0])} is read as {value:g}.")
    return NumberStyle(decimal, "", column.unit)
