"""Files of results: how each kind is written, and what it must not be written over."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from functools import cache
from io import BytesIO
from itertools import chain
from math import isfinite
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from nbcli.documents import Sheet
from nbcli.errors import InputError, naming
from nbcli.readers import split_source
from nbcli.readers.streams import STDIN
from nbcli.readers.tables.cells import Numeral, TypedCell
from nbcli.readers.tables.numeric import plain_number
from nbcli.render import csv_text, encoded, inert, width_of
from nbcli.render.screen import STRONG, Line, Styled
from nbcli.store.files import locked, replace

_SUFFIXES = (".xlsx", ".csv", ".tsv", ".jsonl")
_PAGE_START = re.compile(rb"(\xef\xbb\xbf)?\s*(<!doctype html|<html)", re.IGNORECASE)

# What Excel can hold.
_MOST_ROWS, _MOST_COLUMNS, _MOST_CHARACTERS, _MOST_DIGITS = 1_048_576, 16_384, 32_767, 15
_WIDEST_COLUMN = 60
_MEASURED_ROWS = 200
_CHANCE_FORMAT = '[>0.999]">99.9%";0.0%'  # never rounded up to certainty
_TIME_FORMATS = {
    date: "yyyy-mm-dd",
    datetime: "yyyy-mm-dd hh:mm:ss",
    time: "hh:mm:ss",
    timedelta: "[h]:mm:ss",
}


def writable(path: str, inputs: Sequence[str], way_out: str) -> str:
    """The path, if a command that reads `inputs` may write to it. Ask before the work is done."""
    expanded = os.path.expanduser(path)
    target = Path(os.path.realpath(expanded))
    is_special = os.path.exists(expanded or ".") and not target.is_file()
    if is_special or path == STDIN or path.endswith(os.sep):
        raise InputError(f"{path}: not a plain file; {way_out}")
    if not os.access(target.parent, os.W_OK) or not target.parent.is_dir():
        raise InputError(f"{path}: its folder is missing or cannot be written to; {way_out}")
    if any(_holds(split_source(source)[1], target) for source in inputs):
        raise InputError(f"{path}: it is among this command's inputs; {way_out}")
    return expanded


def _write(path: str, pieces: Iterable[bytes]) -> Line:
    with locked(path), naming(path):
        replace(path, pieces)
    return ["Wrote ", Styled(path, STRONG), "."]


class PageFile:
    """The file that `--html` names."""

    def __init__(self, path: str, inputs: Sequence[str]) -> None:
        way_out = "give --html another file, such as report.html"
        self.path = writable(path, inputs, way_out)
        with suppress(FileNotFoundError), open(self.path, "rb") as file:
            if (start := file.read(1024)) and not _PAGE_START.match(start):
                raise InputError(f"{path}: it is there already, and is not an HTML page; {way_out}")

    def save(self, page: str) -> Line:
        """Write it whole or not at all, and return a line that says so."""
        return _write(self.path, [page.encode(errors="backslashreplace")])


class ResultsFile:
    """The file that `-o` names. Its `format` is what it takes: lines of "json", or a "sheet"."""

    def __init__(self, path: str, inputs: Sequence[str]) -> None:
        way_out = "give -o another file, such as results.xlsx"
        self.path, self._suffix = writable(path, inputs, way_out), os.path.splitext(path)[1].lower()
        self.format = "json" if self._suffix == ".jsonl" else "sheet"
        if self._suffix not in _SUFFIXES:
            listed = f"{', '.join(_SUFFIXES[:-1])} or {_SUFFIXES[-1]}"
            raise InputError(f"{path}: its name does not end in {listed}; {way_out}")

    def save(self, pieces: Iterable[bytes | Sheet]) -> Line:
        """Write it whole or not at all, and return a line that says so."""
        if self.format == "json":
            return _write(self.path, (piece for piece in pieces if isinstance(piece, bytes)))
        sheets = (piece for piece in pieces if isinstance(piece, Sheet))
        first = next(sheets, Sheet([], []))
        if self._suffix == ".xlsx":
            return _write(self.path, [_workbook(first, sheets)])
        return _write(self.path, delimited_pieces(first, sheets, self._suffix))


def delimited_pieces(first: Sheet, others: Iterable[Sheet], suffix: str) -> Iterable[bytes]:
    """The bytes of a CSV or TSV file, in the dialect of the first sheet."""
    delimiter, decimal, encoding, preamble = first.dialect
    if suffix == ".tsv":
        delimiter, preamble = "\t", preamble.partition("sep=")[0]
    delimiter = delimiter or (";" if decimal == "," else ",")

    def rows(sheet: Sheet) -> Iterable[Sequence[str]]:
        if decimal == ".":
            return sheet.rows
        return (
            [c.replace(".", decimal) if at in sheet.figures else c for at, c in enumerate(row)]
            for row in sheet.rows
        )

    head = preamble + csv_text([first.header] if first.header else [], delimiter)
    texts = chain([head], (csv_text(rows(sheet), delimiter) for sheet in chain([first], others)))
    if encoding == "utf-8":
        return map(encoded, texts)
    text = "".join(texts)
    try:
        return [text.encode(encoding)]
    except UnicodeEncodeError:  # Some class's name is beyond the code page.
        return [encoded("\ufeff" + text.removeprefix("\ufeff"))]


def _workbook(first: Sheet, others: Iterable[Sheet]) -> bytes:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    content = BytesIO()
    with TemporaryDirectory() as folder, naming(os.path.dirname(folder)):
        book = Workbook(content, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        _fill(book, first.header, chain([first], others))
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None  # the OSError, as of a full temporary folder
    return content.getvalue()


def _fill(book: Any, header: Sequence[str], sheets: Iterable[Sheet]) -> None:
    """Give an xlsxwriter workbook one worksheet, in which text stays text."""
    grid, style = book.add_worksheet("Results"), cache(lambda **traits: book.add_format(traits))

    def write_text(row: int, column: int, text: str) -> None:
        text = text if text.isascii() else text.encode(errors="backslashreplace").decode()
        if len(text.encode("utf-16-le")) > 2 * _MOST_CHARACTERS:
            raise _too_much(f"{_MOST_CHARACTERS:,} characters a cell; row {row + 1} has more")
        # The unseen quote keeps it from becoming a formula when someone edits the cell.
        grid.write_string(row, column, text, style(bold=row == 0, quote_prefix=inert(text) != text))

    for column, name in enumerate(header):
        write_text(0, column, name)
    row, widths = 0, [width_of(name) + 2 for name in header]  # with room for the filter's button
    for row, (sheet, cells) in enumerate(((s, cells) for s in sheets for cells in s.rows), 1):
        if row <= _MEASURED_ROWS:
            widths = list(map(max, widths, (width_of(cell[:_WIDEST_COLUMN]) for cell in cells)))
        for column, cell in filter(itemgetter(1), enumerate(cells)):
            if row >= _MOST_ROWS or column >= _MOST_COLUMNS:
                raise _too_much(f"{_MOST_ROWS:,} rows and {_MOST_COLUMNS:,} columns")
            value, shown_as = _typed(cell, column, sheet)
            if isinstance(value, str):
                write_text(row, column, value)
            else:
                grid.write(row, column, value, style(num_format=shown_as) if shown_as else None)
    for column, width in enumerate(widths):
        grid.set_column(column, column, min(width + 2, _WIDEST_COLUMN))
    if header:
        grid.freeze_panes(1, 0)
        grid.autofilter(0, 0, row, len(header) - 1)


def _typed(cell: str, column: int, sheet: Sheet) -> tuple[object, str]:
    """A cell's value, and the format that shows it."""
    if column in sheet.figures:
        return float(cell), _CHANCE_FORMAT
    if isinstance(cell, TypedCell):
        return cell.value, _TIME_FORMATS.get(type(cell.value), "")
    if isinstance(cell, Numeral) and isfinite(number := float(cell)):
        is_whole = cell.lstrip("-").isdigit()
        # A longer id would lose its last digits, and "General" would show it as 1.2E+11.
        if is_whole and len(cell.lstrip("-").rstrip("0")) > _MOST_DIGITS:
            return cell, ""
        return number, "0" if is_whole else ""
    decimal = sheet.dialect.decimal
    if column in sheet.numeric and (plain := plain_number(cell, decimal)) is not None:
        whole, mark, decimals = cell.lstrip("-").partition(decimal)
        return plain, ("0" if whole.isdigit() else "#,##0") + "." * len(mark) + "0" * len(decimals)
    return cell, ""


def _too_much(limit: str) -> InputError:
    return InputError(f"a workbook holds at most {limit}; give -o a .csv file instead")


def _holds(source: str, target: Path) -> bool:
    if source != STDIN and Path(os.path.realpath(source)) == target:
        return True
    try:
        identity = os.fstat(0) if source == STDIN else os.stat(source)
        return any(os.path.samestat(identity, place.stat()) for place in (target, *target.parents))
    except OSError:  # One of the two is not there.
        return False
