"""Excel and OpenDocument workbooks."""

from __future__ import annotations

from itertools import chain
from typing import BinaryIO

from nbcli.documents import MAX_DOCUMENT_BYTES, Dialect
from nbcli.errors import InputError
from nbcli.readers.converters import convert
from nbcli.readers.tables.cells import shown, typed_cell_of
from nbcli.readers.tables.grid import Grid, cell_blocks
from nbcli.readers.tables.header import Heading

# A workbook is loaded whole, so each step of this size earns it a document's limits once more.
_SIZE_STEP = 4 << 20


def read(source: str, stream: BinaryIO, wanted: frozenset[str]) -> Grid:
    data = stream.read(MAX_DOCUMENT_BYTES + 1)
    if len(data) > MAX_DOCUMENT_BYTES:
        raise InputError(
            f"{source}: larger than the {MAX_DOCUMENT_BYTES >> 20} MiB that a workbook may have; "
            "save it as CSV"
        )
    scale = 1 + len(data) / _SIZE_STEP
    parts = convert("nbcli.readers.converters.workbook", source, data, wanted, scale=scale)
    name, uncomputed = next(parts), next(parts)
    groups = ([list(map(typed_cell_of, row)) for row in rows] for rows in parts)
    head = next(groups)
    heading = Heading(source, head, wanted)
    if name:
        heading.notes.append(f"Read sheet {shown(name)}, and no other.")
    faults = {
        column: f"{source}: cell {place} is a formula whose value was never stored; open "
        "the workbook in a spreadsheet and save it, or leave the column out with --ignore"
        for number, column, place in reversed(uncomputed)
        if number > heading.start
    }
    blocks = (cell_blocks(heading.fit(group)) for group in chain([head[heading.start :]], groups))
    dialect = Dialect(preamble="\ufeff")  # without the mark, Excel does not take a CSV for UTF-8
    grid = heading.grid(chain.from_iterable(blocks))
    return grid._replace(has_numbers=True, dialect=dialect, faults=faults)
