"""Finding the header among a table's first rows, and fitting the later rows to it."""

from __future__ import annotations

import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import median_low, mode

from nbcli.documents import name_key
from nbcli.errors import InputError
from nbcli.readers.tables.cells import (
    LABEL_NAMES,
    MISSING,
    PROSE_WORDS,
    TEXT_NAMES,
    is_date,
    mean_words,
    shown,
)
from nbcli.readers.tables.grid import Block, Grid, Row, cell_blocks
from nbcli.readers.tables.numeric import is_number, unit_of

MAX_TITLE_ROWS = 30
SAMPLE_ROWS = 200
# With this many rows below it, a label would have come up again.
ROWS_TO_RECUR = 50
MAX_SUBHEADINGS = 3
# What Qualtrics and SurveyMonkey write below a column's name.
_SURVEY_HEADING = re.compile(r"\{\W*ImportId.*|(?:Open-Ended )?Response")
_UNIT = re.compile(r"[(\[]?(?:in )?(\S{1,10}?)[)\]]?")
COMMENT_MARKS = ("#", "```")


class SheetGrid(Grid):
    """A table whose header has to be found in its first rows. `wanted` are the names to expect."""

    passed_over: array[int]

    def __init__(
        self, source: str, head: Sequence[Row], wanted: frozenset[str], delimiter: str = " "
    ) -> None:
        super().__init__(source, (), iter(()))
        self.delimiter, self.rows_read = delimiter, 0
        positions = [position for position, row in enumerate(head) if "".join(row).strip()]
        rows = [head[position] for position in positions]
        if not rows:
            raise InputError(f"{source}: the table is empty; it needs a header and some rows")
        first, named = _find_start(rows, wanted | LABEL_NAMES | TEXT_NAMES)
        headings = named + (_subheadings(rows[first], rows[first + 1 :]) if named else 0)
        # Where the data starts in `head`.
        self.start = positions[first + headings - 1] + 1 if named else positions[first]
        self.passed_over = array("l", [0] * self.start)
        sample = rows[first + headings :][:SAMPLE_ROWS]
        self.header_row = rows[first] if named else None
        names = [name.strip() for name in rows[first]] if named else _numbered_names(sample)
        if first:
            self.notes.append(f"Skipped {first} title {'row' if first == 1 else 'rows'}.")
        if more := rows[first + 1 : first + headings]:
            counted = "row" if len(more) == 1 else f"{len(more)} rows"
            self.notes.append(f"Took the {counted} below the header for part of it.")
            self.units = _units(names, more[-1])
        if not named:
            self.notes.append("The table has no header, so its columns go by number.")

        width = _used_width(names)
        beyond = sum(_filled(row[width : len(names)]) > 0 for row in sample)
        # Unquoted delimiters cut a final text into pieces, which can be put together again.
        self._rejoins = beyond <= len(sample) / 2 and _is_prose(names, sample, width - 1)
        if not self._rejoins and width < len(names):
            width = max([width, *(_used_width(row[: len(names)]) for row in rows[first:])])
        self._starts_with_text = _is_prose(names, sample, 0)
        self.header = names[:width]

    def fit(self, rows: Iterable[Row]) -> Iterator[Block]:
        """The data rows among these, each as wide as the header."""
        width = len(self.header)
        fitted: list[Row] = []
        for row in rows:
            # In a table of one column an empty cell is a document; a blank line has no cell.
            if (
                not row
                or (width > 1 and (row == self.header_row or not "".join(row).strip()))
                or (len(row) == 1 < width and row[0].startswith(COMMENT_MARKS))
            ):
                self.passed_over.append(self.rows_read + len(fitted))
                continue
            if len(row) != width:
                row = self._resized(row, self.rows_read + len(self.passed_over) + len(fitted) + 1)
            fitted.append(row)
        self.rows_read += len(fitted)
        return cell_blocks(list(zip(*fitted, strict=True)), len(fitted))

    def _resized(self, row: Row, number: int) -> Row:
        width = len(self.header)
        if len(row) == 1 and not self._starts_with_text and len(row[0].split()) > 1:
            raise InputError(
                f"{self.source} row {number}: {shown(row[0])} is one cell where {width} are "
                "expected; remove the line, or put quotes around a text that has line breaks"
            )
        if not _filled(row[width:]):
            return row[:width] + [""] * (width - len(row))
        complaint = (
            f"{self.source} row {number}: {_used_width(row)} cells under a header of {width}; "
            f"name every column, and quote a value that has {self.delimiter!r} in it"
        )
        if not self._rejoins:
            raise InputError(complaint)
        if _used_width(row) > len(self.header_row or row):
            self.overflow = self.overflow or complaint
        note = f"Cells beyond the last column were joined to {shown(self.header[-1])}."
        if note not in self.notes:
            self.notes.append(note)
        # Without their leading spaces, so that a model which has learned the text knows it again.
        pieces = (piece.lstrip(" ") for piece in row[width - 1 : _used_width(row)])
        return [*row[: width - 1], self.delimiter.join(pieces)]


def _find_start(rows: Sequence[Row], known: frozenset[str]) -> tuple[int, bool]:
    """The first row of the table proper, and whether it is a header."""
    widths = [_filled(row) for row in rows[:SAMPLE_ROWS]]
    typical = max(median_low(widths), min(2, max(widths)))
    top = rows[:MAX_TITLE_ROWS]
    full = next((index for index in range(len(top)) if widths[index] >= typical), 0)
    matches = [_known_names(row, rows[index + 1 :], known) for index, row in enumerate(top)]
    # Titles are narrower than the table, but so is a header that leaves a column unnamed.
    wide = [index for index in range(full, -1, -1) if widths[index] >= min(2, typical)]
    for index in sorted(wide, key=lambda index: -matches[index]):
        if matches[index]:
            return index, True
    # Export details may be as wide as the table.
    for index in range(full, len(top)):
        if matches[index] > 1:
            return index, True
    for index in wide:
        if _is_header(rows[index], rows[index + 1 :]):
            return index, True
    return (wide[-1] if wide else 0), False


def _subheadings(header: Row, below: Sequence[Row]) -> int:
    """How many rows go on with the header: a survey's questions and ids, or a row of units."""
    for count in range(min(MAX_SUBHEADINGS, len(below) - 1), 0, -1):
        data = below[count : count + SAMPLE_ROWS]
        signs = [_heading_signs(header, row, data) for row in below[:count]]
        if all(sign is not None for sign in signs) and signs[-1]:
            return count
    return 0


def _heading_signs(header: Row, row: Row, data: Sequence[Row]) -> bool | None:
    """Whether the row shows that it is a heading; None if it shows that it is data."""
    cells = {at: cell.strip() for at, cell in enumerate(row[: len(header)])}
    cells = {at: cell for at, cell in cells.items() if cell not in MISSING and cell != "-"}
    if any(_is_amount(cell) or cell in _column(data, at) for at, cell in cells.items()):
        return None
    if any(map(_SURVEY_HEADING.fullmatch, cells.values())):
        return True
    over_amounts = sum(_mostly(_is_amount, _column(data[:20], at)) for at in cells)
    echoes = sum(name_key(cell[:100]) == name_key(header[at]) for at, cell in cells.items())
    questions = (_column(data, at) for at, cell in cells.items() if cell.endswith("?"))
    # One word among numbers may be a mistake in a row of data, unless it is all that the row has.
    return len(header) > 1 and (
        over_amounts + echoes >= min(2, len(cells)) > 0
        or any(2 * len(set(column)) < len(column) and _are_choices(column) for column in questions)
    )


def _are_choices(answers: Sequence[str]) -> bool:
    return any(answers) and not any(answer.endswith("?") for answer in answers)


def _units(names: Row, row: Row) -> dict[int, str]:
    found = (_UNIT.fullmatch(cell.strip()) for cell in row[: len(names)])
    return {
        at: unit_of(f"1 {match[1]}") or ""
        for at, match in enumerate(found)
        if match and name_key(match[0]) != name_key(names[at]) and match[0] != "Response"
    }


def _known_names(row: Row, below: Sequence[Row], known: frozenset[str]) -> int:
    """How many cells are known column names, and not a common value that looks like one."""
    others = [other for other in below[:SAMPLE_ROWS] if other != row]
    return sum(
        _column(others, column).count(cell.strip()) < 2
        for column, cell in enumerate(row)
        if name_key(cell[:100]) in known
    )


def _is_header(row: Row, below: Sequence[Row]) -> bool:
    cells = [cell.strip() for cell in row]
    names = [cell for cell in cells if cell]
    if len(names) > 2 and names == [str(number) for number in range(len(names))]:
        return True  # as pandas names columns
    over_values = [
        _is_value(cell)
        for column, cell in enumerate(cells)
        if cell not in MISSING and _mostly(_is_value, _column(below[:20], column))
    ]
    if over_values:
        return not all(over_values) and not _recurs(row, below)
    if _recurs(row, below):
        return False
    wordy = any(mean_words([name]) >= PROSE_WORDS for name in names)
    return not wordy or (len(names) > 1 and len(below) >= ROWS_TO_RECUR)


def _recurs(row: Row, below: Sequence[Row]) -> bool:
    """Whether the row's words come up again in their columns, as labels and categories do."""
    others = [other for other in below[: 10 * SAMPLE_ROWS] if other != row]
    return any(
        cell.strip() in _column(others, column)
        for column, cell in enumerate(row[:SAMPLE_ROWS])
        if cell.strip() and not _is_value(cell)
    )


def _numbered_names(sample: Sequence[Row]) -> list[str]:
    usual = median_low(map(_used_width, sample))
    names = [f"column {number}" for number in range(1, usual + 1)]
    return names + [""] * (mode(map(len, sample)) - usual)


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell.strip())


def _is_amount(cell: str) -> bool:
    return unit_of(cell) is not None or is_date(cell)


def _mostly(test: Callable[[str], bool], cells: Sequence[str]) -> bool:
    present = [cell for cell in cells if cell not in MISSING]
    return sum(map(test, present)) > len(present) / 2


def _is_prose(names: Row, rows: Sequence[Row], column: int) -> bool:
    return name_key(names[column]) in TEXT_NAMES or mean_words(_column(rows, column)) >= PROSE_WORDS


def _column(rows: Sequence[Row], column: int) -> list[str]:
    return [row[column].strip() for row in rows if len(row) > column]


def _filled(row: Row) -> int:
    return sum(map(bool, map(str.strip, row)))


def _used_width(row: Row) -> int:
    return next((width for width in range(len(row), 0, -1) if row[width - 1].strip()), 0)
