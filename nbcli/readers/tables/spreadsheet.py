"""Excel and OpenDocument workbooks."""

from __future__ import annotations

from itertools import chain

from nbcli.documents import MAX_DOCUMENT_BYTES, Dialect
from nbcli.errors import InputError
from nbcli.readers.converters import convert
from nbcli.readers.streams import Input
from nbcli.readers.tables.cells import cell_of, shown
from nbcli.readers.tables.grid import Grid
from nbcli.readers.tables.header import SheetGrid

# A workbook is loaded whole, so each step of this size earns it a document's limits once more.
_SIZE_STEP = 4 << 20


def read(source: Input, wanted: frozenset[str]) -> Grid:
    """The sheet that has the wanted columns, or else the fullest."""
    path, data = source.path, source.stream.read(MAX_DOCUMENT_BYTES + 1)
    if len(data) > MAX_DOCUMENT_BYTES:
        raise InputError(
            f"{path}: larger than the {MAX_DOCUMENT_BYTES >> 20} MiB that a workbook may have; "
            "save it as CSV"
        )
    scale = 1 + len(data) / _SIZE_STEP
    parts = convert("nbcli.readers.converters.workbook", path, data, wanted, scale=scale)
    name, uncomputed = next(parts), next(parts)
    groups = ([list(map(cell_of, row)) for row in rows] for rows in parts)
    grid = SheetGrid(path, head := next(groups), wanted)
    if name:
        grid.notes.append(f"Read sheet {shown(name)}, and no other.")
    grid.faults = {
        column: f"{path}: cell {place} is a formula whose value was never stored; open "
        "the workbook in a spreadsheet and save it, or leave the column out with --ignore"
        for number, column, place in reversed(uncomputed)
        if number > grid.start
    }
    grid.blocks = chain.from_iterable(map(grid.fit, chain([head[grid.start :]], groups)))
    grid.dialect = Dialect(preamble="\ufeff")  # without it, Excel does not take a CSV for UTF-8
    return grid
