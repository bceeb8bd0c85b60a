"""Excel workbooks."""

from __future__ import annotations

import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from itertools import chain, islice
from typing import BinaryIO
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from nbcli.documents import (
    MAX_DOCUMENT_BYTES,
    MAX_EXPANDED_WORKBOOK_BYTES,
    PARCEL_DOCUMENTS,
    Dialect,
)
from nbcli.errors import InputError
from nbcli.readers.tables.cells import cell_of, name_key, shown, typed_cell_of
from nbcli.readers.tables.grid import Grid, Row, cell_blocks
from nbcli.readers.tables.header import MAX_TITLE_ROWS, Heading

# The workbook's reader gives a formula without a stored value as an empty cell, so ask the XML.
_FORMULA = re.compile(
    rb'<(?:\w+:)?c (?=[^<>]*?\br="([A-Z]{1,3})(\d{1,7})")([^<>]*)>\s*'
    rb"<(?:\w+:)?f\b[^<>]*(?:/>|>[^<]*</[^<>]*>)\s*(?:<(?:\w+:)?v\b[^<>]*>([^<]*))?"
)
_ARCHIVE_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, KeyError, ValueError)


def read(source: str, stream: BinaryIO, wanted: frozenset[str]) -> Grid:
    data = stream.read(MAX_DOCUMENT_BYTES + 1)
    if len(data) > MAX_DOCUMENT_BYTES:
        raise _oversized(source)
    parts, is_stale = _sheet_parts(data, source)
    try:
        sheet, has_others = _chosen_sheet(data, parts, wanted)
    except CalamineError as error:
        raise InputError(
            f"{source}: not a readable workbook ({error}); save it again as xlsx or CSV, "
            "without a password"
        ) from error
    if sheet is None:
        raise InputError(f"{source}: the workbook is empty; it needs a header and some rows")
    part, (_, left) = parts.get(sheet.name, b""), sheet.start or (0, 0)
    rows = _rows(sheet, left, b"mergeCell" in part)
    groups = iter(lambda: list(islice(rows, PARCEL_DOCUMENTS)), [])
    head = next(groups)
    heading = Heading(source, head, wanted)
    if has_others:
        heading.notes.append(f"Read sheet {shown(sheet.name)}, and no other.")
    faults = {
        column - left: f"{source}: cell {place} is a formula whose value was never stored; open "
        "the workbook in a spreadsheet and save it, or leave the column out with --ignore"
        for column, place in _uncomputed(part, heading.start, is_stale).items()
    }
    blocks = (cell_blocks(heading.fit(group)) for group in chain([head[heading.start :]], groups))
    dialect = Dialect(preamble="\ufeff")  # without the mark, Excel does not take a CSV for UTF-8
    grid = heading.grid(chain.from_iterable(blocks))
    return grid._replace(has_numbers=True, dialect=dialect, faults=faults)


def _chosen_sheet(
    data: bytes, parts: dict[str, bytes], wanted: frozenset[str]
) -> tuple[CalamineSheet | None, bool]:
    """The one with most of the wanted names, else the fullest; and whether there are others."""
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
    names = [s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    filled = {name: part.count(b"v>") + part.count(b"is>") for name, part in parts.items()}
    names = sorted((n for n in names if filled.get(n, 1)), key=lambda n: -filled.get(n, 1))
    best, most = None, -1
    for name in names:
        try:
            has_merges = b"mergeCell" in parts.get(name, b"")
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=has_merges)
        except CalamineError:
            if best is None:
                raise
            continue  # One stray cell can make a sheet too wide to load.
        if sheet.height and (found := _names_found(sheet, wanted)) > most:
            best, most = sheet, found
        if most == len(wanted):
            break
    return best, len(names) > 1


def _rows(sheet: CalamineSheet, left: int, has_merges: bool) -> Iterator[Row]:
    """From the sheet's first row. A merged cell stands for each row that it spans."""
    ends: dict[int, dict[int, int]] = {}
    for (top, column), (bottom, _) in sheet.merged_cell_ranges if has_merges else ():
        if 0 <= column - left < sheet.width:
            ends.setdefault(top, {})[column - left] = bottom
    merged: dict[int, tuple[int, str]] = {}
    for number, values in enumerate(sheet.iter_rows()):
        # Rows start at column A, wherever the table does.
        row = list(map(typed_cell_of, values[-sheet.width :]))
        merged |= {at: (bottom, row[at]) for at, bottom in ends.get(number, {}).items()}
        if any(row):  # Otherwise it only makes the row above taller.
            for at, (bottom, cell) in merged.items():
                row[at] = cell if number <= bottom else row[at]
        yield row


def _uncomputed(part: bytes, start: int, is_stale: bool) -> dict[int, str]:
    """By column, the first formula below row `start` that has no value."""
    formulas = _FORMULA.findall(part) if b"f>" in part else []
    # XlsxWriter stores 0 for every formula, and asks that they be worked out on opening.
    are_zeros = is_stale and all(value == b"0" for *_, value in formulas)
    places: dict[int, str] = {}
    for letters, number, attributes, value in formulas:
        if int(number) > start and (are_zeros or not (value or b'"str"' in attributes)):
            column = sum((letter - 64) * 26**power for power, letter in enumerate(letters[::-1]))
            places.setdefault(column - 1, (letters + number).decode())
    return places


def _sheet_parts(data: bytes, source: str) -> tuple[dict[str, bytes], bool]:
    """Each sheet's XML by its name, and whether the workbook asks to be worked out again."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_EXPANDED_WORKBOOK_BYTES:
                raise _oversized(source)
            book = archive.read("xl/workbook.xml")
            links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
            paths = {
                link.get("Id"): posixpath.join("/xl", link.get("Target", "")) for link in links
            }
            parts = {
                sheet.attrib["name"]: archive.read(paths[link][1:])
                for sheet in ElementTree.fromstring(book).iterfind(".//{*}sheet")
                for key, link in sheet.items()
                if key.endswith("}id")
            }
    except (*_ARCHIVE_FAULTS, ElementTree.ParseError):
        return {}, False  # The workbook's reader will judge it.
    return parts, b'fullCalcOnLoad="1"' in book


def _oversized(source: str) -> InputError:
    return InputError(
        f"{source}: larger than the {MAX_DOCUMENT_BYTES >> 20} MiB that a workbook may have, "
        f"or the {MAX_EXPANDED_WORKBOOK_BYTES >> 20} MiB that it may expand to; save it as CSV"
    )


def _names_found(sheet: CalamineSheet, wanted: frozenset[str]) -> int:
    top = chain.from_iterable(sheet.to_python(nrows=MAX_TITLE_ROWS))
    return len(wanted.intersection(name_key(cell_of(value)) for value in top))
