"""One sheet of an Excel or OpenDocument workbook, by calamine."""

from __future__ import annotations

import io
import posixpath
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from xml.etree.ElementTree import fromstring
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from nbcli.documents import PARCEL_DOCUMENTS, name_key
from nbcli.readers.streams import ConversionError

_Range = tuple[tuple[int, int], tuple[int, int]]
_ROWS_WITH_NAMES = 30
_ODS_SPAN = re.compile(rb'rows-spanned="(?!1")(\d+)')
# calamine gives a formula without a stored value as an empty cell, so ask the XML.
_FORMULA = re.compile(
    rb'<(?:\w+:)?c (?=[^<>]*?\br="([A-Z]{1,3})(\d{1,7})")([^<>]*)>\s*'
    rb"<(?:\w+:)?f\b[^<>]*(?:/>|>[^<]*</[^<>]*>)\s*(?:<(?:\w+:)?v\b[^<>]*>([^<]*))?"
)


def parts_of(source: str, data: bytes, wanted: frozenset[str]) -> Iterator[object]:
    """The sheet's name if there are others, its formulas without a value, then groups of rows."""
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        parts, is_stale = _sheet_parts(data)
        is_ods = not parts and b"META-INF/manifest.xml" in data
        # Looking for xlsx's merged cells is slow.
        may_merge = any(b"mergeCell" in part for part in parts.values()) if parts else not is_ods
        sheet, has_others = _chosen_sheet(workbook, parts, wanted, may_merge)
        if sheet is None:
            raise ConversionError(source, "the workbook is empty; it needs a header and some rows")
        left = (sheet.start or (0, 0))[1]
        yield sheet.name if has_others else None
        yield _uncomputed(parts.get(sheet.name, b""), left, is_stale)
        if is_ods:
            rows = _rows(sheet, left, _ods_merges(data, workbook.sheet_names.index(sheet.name)))
        else:
            rows = _rows(sheet, left, sheet.merged_cell_ranges if may_merge else ())
        yield from iter(lambda: list(islice(rows, PARCEL_DOCUMENTS)), [])
    except CalamineError as error:
        why = f"not a readable workbook ({error}); save it again as xlsx or CSV, without a password"
        raise ConversionError(source, why) from None
    except OverflowError:
        why = "a cell has a date or a duration that is too large; correct it, or make it a number"
        raise ConversionError(source, why) from None


def _chosen_sheet(
    workbook: CalamineWorkbook, parts: dict[str, bytes], wanted: frozenset[str], may_merge: bool
) -> tuple[CalamineSheet | None, bool]:
    """The one with most of the wanted names, else the fullest; and whether there are others."""

    def load(name: str) -> CalamineSheet:
        return workbook.get_sheet_by_name(name, load_merged_cells=may_merge)

    def size(name: str) -> int:
        return sum(map(parts[name].count, (b"v>", b"is>"))) if parts else load(name).height

    names = [s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    names = sorted(filter(size, names), key=size, reverse=True) if len(names) > 1 else names
    best, most = None, -1
    for name in names:
        try:
            sheet = load(name)
        except CalamineError:
            if best is None:
                raise
            continue  # One stray cell can make a sheet too wide to load.
        top = chain.from_iterable(sheet.to_python(nrows=_ROWS_WITH_NAMES))
        if sheet.height and (found := len(wanted & {name_key(str(cell)) for cell in top})) > most:
            best, most = sheet, found
        if most == len(wanted):
            break
    return best, len(names) > 1


def _rows(sheet: CalamineSheet, left: int, merges: Iterable[_Range]) -> Iterator[list[object]]:
    """From the sheet's first row. A merged cell stands for each row that it spans."""
    ends: dict[int, dict[int, int]] = {}
    for (top, column), (bottom, _) in merges:
        if 0 <= column - left < sheet.width:
            ends.setdefault(top, {})[column - left] = bottom
    merged: dict[int, tuple[int, object]] = {}
    for number, values in enumerate(sheet.iter_rows()):
        row: list[object] = [*values[-sheet.width :]]  # They start at column A.
        merged |= {at: (bottom, row[at]) for at, bottom in ends.get(number, {}).items()}
        if row.count("") < len(row):  # Otherwise it only makes the row above taller.
            for at, (bottom, cell) in merged.items():
                row[at] = cell if number <= bottom else row[at]
        yield row


def _ods_merges(data: bytes, sheet: int) -> Iterator[_Range]:
    """The cells that span rows, which calamine does not tell of an ods file."""
    content, top = ZipFile(io.BytesIO(data)).read("content.xml"), 0
    part = content.split(b"<table:table ")[sheet + 1] if _ODS_SPAN.search(content) else b""
    for row in re.split(rb"<table:table-row\b(?!-)", part)[1:]:
        cells = (
            re.findall(rb"<table:(?:covered-)?table-cell[^>]*", row) if b"spanned" in row else ()
        )
        column = 0
        for cell in cells:
            if span := _ODS_SPAN.search(cell):
                yield (top, column), (top + int(span[1]) - 1, column)
            column += _repeats(cell)
        top += _repeats(row.partition(b">")[0])


def _repeats(tag: bytes) -> int:
    return int(found[1]) if (found := re.search(rb'-repeated="(\d+)', tag)) else 1


def _uncomputed(part: bytes, left: int, is_stale: bool) -> list[tuple[int, int, str]]:
    """The row number, the column and the name of each cell whose formula has no value."""
    formulas = _FORMULA.findall(part) if b"f>" in part else []
    # XlsxWriter stores 0 for every formula, and asks that they be worked out on opening.
    are_zeros = is_stale and all(value == b"0" for *_, value in formulas)
    cells = []
    for letters, number, attributes, value in formulas:
        if are_zeros or not (value or b'"str"' in attributes):
            column = sum((letter - 64) * 26**power for power, letter in enumerate(letters[::-1]))
            cells.append((int(number), column - 1 - left, (letters + number).decode()))
    return cells


def _sheet_parts(data: bytes) -> tuple[dict[str, bytes], bool]:
    """Of an xlsx file: each sheet's XML by its name, and whether it asks to be worked out again."""
    try:
        archive = ZipFile(io.BytesIO(data))
        book = archive.read("xl/workbook.xml")
        links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        paths = {link.get("Id"): posixpath.join("/xl", link.get("Target", "")) for link in links}
        parts = {
            sheet.attrib["name"]: archive.read(paths[link][1:])
            for sheet in fromstring(book).iterfind(".//{*}sheet")
            for key, link in sheet.items()
            if key.endswith("}id")
        }
    except (BadZipFile, KeyError):
        return {}, False
    return parts, b'fullCalcOnLoad="1"' in book
