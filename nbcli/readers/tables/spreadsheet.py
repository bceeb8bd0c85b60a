"""Excel workbooks."""

from __future__ import annotations

import io
from itertools import chain, islice
from typing import TYPE_CHECKING, BinaryIO

from nbcli.documents import (
    MAX_DOCUMENT_BYTES,
    MAX_EXPANDED_WORKBOOK_BYTES,
    PARCEL_DOCUMENTS,
    Dialect,
)
from nbcli.errors import InputError
from nbcli.readers.tables.cells import cell_of, name_key, shown, typed_cell_of
from nbcli.readers.tables.grid import Grid, cell_blocks
from nbcli.readers.tables.header import MAX_TITLE_ROWS, Heading

if TYPE_CHECKING:
    from python_calamine import CalamineSheet


def read_spreadsheet(source: str, stream: BinaryIO, wanted: frozenset[str]) -> Grid:
    sheets = _visible_sheets(source, stream)
    if not sheets:
        raise InputError(f"{source}: the workbook is empty; it needs a header and some rows")
    sheet = max(sheets, key=lambda sheet: (_names_found(sheet, wanted), sheet.height * sheet.width))
    # Rows start at column A, wherever the table does.
    rows = (list(map(typed_cell_of, row[-sheet.width :])) for row in sheet.iter_rows())
    groups = iter(lambda: list(islice(rows, PARCEL_DOCUMENTS)), [])
    head = next(groups)
    frame = Heading(source, head, wanted)
    if len(sheets) > 1:
        frame.notes.append(f"Read sheet {shown(sheet.name)}, and no other.")
    blocks = (cell_blocks(frame.fit(group)) for group in chain([head[frame.start :]], groups))
    return Grid(
        frame.header,
        chain.from_iterable(blocks),
        frame.notes,
        has_numbers=True,
        dialect=Dialect(preamble="\ufeff"),  # without the mark, Excel does not take a CSV for UTF-8
        passed_over=frame.passed_over,
    )


def _visible_sheets(source: str, stream: BinaryIO) -> list[CalamineSheet]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    data = stream.read(MAX_DOCUMENT_BYTES + 1)
    if len(data) > MAX_DOCUMENT_BYTES or _expanded_size(data) > MAX_EXPANDED_WORKBOOK_BYTES:
        raise InputError(
            f"{source}: larger than the {MAX_DOCUMENT_BYTES >> 20} MiB that a workbook may have, "
            f"or the {MAX_EXPANDED_WORKBOOK_BYTES >> 20} MiB that it may expand to; save it as CSV"
        )
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = [
            workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
            for sheet in workbook.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible
        ]
    except CalamineError as error:
        raise InputError(
            f"{source}: not a readable workbook ({error}); save it again as xlsx or CSV, "
            "without a password"
        ) from error
    return [sheet for sheet in sheets if sheet.height]


def _expanded_size(data: bytes) -> int:
    """As the archive states it. What is no archive is left for the workbook's reader to judge."""
    import zipfile

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return sum(member.file_size for member in archive.infolist())
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return 0


def _names_found(sheet: CalamineSheet, wanted: frozenset[str]) -> int:
    top = chain.from_iterable(sheet.to_python(nrows=MAX_TITLE_ROWS))
    return len(wanted.intersection(name_key(cell_of(value)) for value in top))
