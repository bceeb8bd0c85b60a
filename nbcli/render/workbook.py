"""Rows to an Excel workbook, in which text stays text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import date, datetime, time, timedelta
from functools import cache
from math import isfinite
from pathlib import Path
from tempfile import TemporaryDirectory

from xlsxwriter import Workbook

from nbcli.documents import Sheet
from nbcli.errors import InputError
from nbcli.readers.tables.cells import Numeral, TypedCell
from nbcli.readers.tables.numeric import plain_number
from nbcli.render import inert
from nbcli.render.screen import width_of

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


def workbook(header: Sequence[str], sheets: Iterable[Sheet]) -> bytes:
    with TemporaryDirectory() as folder:
        path = Path(folder, "results.xlsx")
        with Workbook(path, {"constant_memory": True, "tmpdir": folder, "use_zip64": True}) as book:
            writer = _Writer(book, header)
            for sheet in sheets:
                writer.add(sheet)
            writer.finish()
        return path.read_bytes()


class _Writer:
    def __init__(self, book: Workbook, header: Sequence[str]) -> None:
        self._cells = book.add_worksheet("Results")
        self._style = cache(lambda **traits: book.add_format(traits))
        self._header, self._row = header, 0
        # A header shares its cell with the filter's button.
        self._widths = [width_of(name) + 2 for name in header]
        for column, name in enumerate(header):
            self._text(column, name, bold=True)

    def add(self, sheet: Sheet) -> None:
        for cells in sheet.rows:
            self._row += 1
            if self._row <= _MEASURED_ROWS:
                widths = (width_of(cell[:_WIDEST_COLUMN]) for cell in cells)
                self._widths = list(map(max, self._widths, widths))
            for column, cell in enumerate(cells):
                if not cell:
                    continue
                if self._row >= _MOST_ROWS or column >= _MOST_COLUMNS:
                    raise _too_much(f"{_MOST_ROWS:,} rows and {_MOST_COLUMNS:,} columns")
                value, shown_as = _typed(cell, column, sheet)
                if isinstance(value, str):
                    self._text(column, value)
                else:
                    style = self._style(num_format=shown_as) if shown_as else None
                    self._cells.write(self._row, column, value, style)

    def finish(self) -> None:
        for column, width in enumerate(self._widths):
            self._cells.set_column(column, column, min(width + 2, _WIDEST_COLUMN))
        if self._header:
            self._cells.freeze_panes(1, 0)
            self._cells.autofilter(0, 0, self._row, len(self._header) - 1)

    def _text(self, column: int, text: str, bold: bool = False) -> None:
        text = text if text.isascii() else text.encode(errors="backslashreplace").decode()
        if (
            len(text) > _MOST_CHARACTERS // 2
            and len(text.encode("utf-16-le")) > 2 * _MOST_CHARACTERS
        ):
            raise _too_much(f"{_MOST_CHARACTERS:,} characters a cell; row {self._row + 1} has more")
        # The unseen quote keeps it from becoming a formula when someone edits the cell.
        style = self._style(bold=bold, quote_prefix=inert(text) != text)
        self._cells.write_string(self._row, column, text, style)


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
