"""CSV and TSV."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from io import StringIO
from itertools import chain, repeat
from typing import TYPE_CHECKING

from nbcli.documents import MAX_DOCUMENT_BYTES, Dialect, name_key
from nbcli.errors import InputError
from nbcli.readers.streams import Input
from nbcli.readers.tables.cells import TEXT_NAMES, shown
from nbcli.readers.tables.grid import Block, Grid, Row, even_slices, line_chunks
from nbcli.readers.tables.header import MAX_TITLE_ROWS, SAMPLE_ROWS, SheetGrid
from nbcli.readers.text import MARKS

if TYPE_CHECKING:
    from _csv import Reader

# In a tie the earlier wins, since it is less likely to be part of a value.
DELIMITERS = "\t;,|"
# The delimiter of a table of one column: a control character that text does not have.
NO_DELIMITER = "\x1f"
# The share of rows that a delimiter must split.
SPLIT_SHARE = 0.75
_SEPARATOR_LINE = re.compile(r'"?sep=([^"])"?[,;\t]*', re.IGNORECASE)


def read(source: Input, wanted: frozenset[str]) -> Grid:
    """The delimiter is the one that a `sep=` line declares, or else that the rows show."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_DOCUMENT_BYTES))
    preamble = "\ufeff" * source.stream.peek().startswith(MARKS)
    parser = _Parser(source)
    while len(parser.lines) < SAMPLE_ROWS and parser.draw():
        pass
    if parser.lines and (declared := _SEPARATOR_LINE.fullmatch(parser.lines[0])):
        parser.delimiter, preamble = declared[1], f"{preamble}sep={declared[1]}\n"
        parser.taken(1)
    else:
        parser.delimiter = _sniff(parser.lines[: 5 * SAMPLE_ROWS], wanted)
    head = parser.rows()
    while len(head) < MAX_TITLE_ROWS and parser.lines:
        head += parser.rows()
    grid = SheetGrid(source.path, head, wanted, parser.delimiter)
    own = None if parser.delimiter == NO_DELIMITER else parser.delimiter
    grid.dialect = Dialect(own, "," if own == ";" else ".", parser.encoding, preamble)
    grid.blocks = chain(grid.fit(head[grid.start :]), _blocks(parser, grid))
    grid.has_numbers = False
    return grid


def _blocks(parser: _Parser, grid: SheetGrid) -> Iterator[Block]:
    while parser.lines or parser.draw():
        if not _is_plain(parser.lines, grid):
            yield from grid.fit(parser.rows())
            continue
        lines = parser.taken(len(parser.lines))
        grid.rows_read += len(lines)
        for part in map(lines.__getitem__, even_slices(len(lines))):
            text = "\n".join(part)
            yield Block(text, len(part), len(text), grid.delimiter)


def _is_plain(lines: Sequence[str], grid: SheetGrid) -> bool:
    """Whether every line is a data row, and splitting it is all the parsing it needs."""
    text = "\n".join(["", *lines, ""])
    return (
        '"' not in text
        and set(map(str.count, lines, repeat(grid.delimiter))) == {len(grid.header) - 1}
        and not re.search(rf"\n[\s{re.escape(grid.delimiter)}]*\n", text)
        and grid.delimiter.join(grid.header_row or ()) not in lines
    )


def _sniff(lines: Sequence[str], wanted: frozenset[str]) -> str:
    """The delimiter that splits the most rows alike."""
    lines = [line + "\n" for line in lines if line.strip()]
    if not lines:
        return NO_DELIMITER

    def agreement(delimiter: str) -> float:
        widths = [len(row) for row in _reader(lines, delimiter)]
        first = next((row for row, width in enumerate(widths[:MAX_TITLE_ROWS]) if width > 1), None)
        if first is None:
            return 0
        # Below a lone "text", lines are texts, whatever their commas.
        if first and name_key(lines[0].strip('"\n')) in wanted | TEXT_NAMES:
            return 0
        split = Counter(width for width in widths[first:] if width > 1)
        if split.total() <= first / 2 or split.total() < SPLIT_SHARE * (len(widths) - first):
            return 0
        return max(split.values()) / len(widths)

    best = max(DELIMITERS, key=agreement)
    return best if agreement(best) else NO_DELIMITER


def _reader(lines: Iterable[str], delimiter: str, strict: bool = False) -> Reader:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


class _Parser:
    """Lines to rows, telling quotes that enclose a cell from quotes that are just text."""

    def __init__(self, source: Input) -> None:
        source.is_live = False  # What the first rows show must not depend on a pipe's pauses.
        self._source, self._chunks = source.path, line_chunks(source)
        self.delimiter, self.encoding = NO_DELIMITER, "utf-8"
        # The lines that have been read and not yet parsed, and how many came before them.
        self.lines: list[str] = []
        self._lines_taken = 0

    def draw(self) -> bool:
        """Read more lines, unless there are none or those at hand are as much as a row may be."""
        if sum(map(len, self.lines)) <= MAX_DOCUMENT_BYTES:
            for lines, encoding, _ in self._chunks:
                self.lines += lines
                self.encoding = encoding
                return True
        return False

    def taken(self, count: int) -> list[str]:
        """Remove the first lines, and return them."""
        lines, self.lines = self.lines[:count], self.lines[count:]
        self._lines_taken += count
        return lines

    def rows(self) -> list[Row]:
        """The rows that start in the lines at hand. A quote that is still open draws more."""
        rows, used, count = [], 0, len(self.lines)
        while used < count:
            start, reader = used, _reader(self._lines_from(used), self.delimiter, strict=True)
            with suppress(csv.Error):
                while used < count:
                    row, end = next(reader), start + reader.line_num
                    text = self.lines[used] if end == used + 1 else "\n".join(self.lines[used:end])
                    if end > used + 1 and self._are_rows(self.lines[used:end], len(row)):
                        break
                    rows.append(self._with_spaces(row, text))
                    used = end
            if used < count:
                rows.append(self._with_stray_quotes(used))
                used += 1
        self.taken(used)
        return rows

    def _lines_from(self, position: int) -> Iterator[str]:
        while position < len(self.lines) or self.draw():
            yield self.lines[position] + "\n"
            position += 1

    def _with_spaces(self, row: Row, text: str) -> Row:
        """Spaces that start a cell are skipped to find its quote. Where there is none they stay."""
        gap = self.delimiter + " "
        if text.startswith(" ") or (gap in text and text.count(gap) > "\n".join(row).count(gap)):
            whole = next(csv.reader(StringIO(text), delimiter=self.delimiter))
            if len(whole) == len(row):
                return [a if a.lstrip(" ") == b else b for a, b in zip(whole, row, strict=True)]
        return row

    def _are_rows(self, lines: Sequence[str], width: int) -> bool:
        """Whether two stray quotes have swallowed whole rows of a tab-separated file."""
        return self.delimiter == "\t" and all(line.count("\t") >= width - 1 > 0 for line in lines)

    def _with_stray_quotes(self, position: int) -> Row:
        line = self.lines[position]
        if self.delimiter in ("\t", NO_DELIMITER):
            return line.split(self.delimiter)
        row: Row = next(_reader([line + "\n"], self.delimiter))
        if row[-1].endswith("\n"):
            raise InputError(
                f"{self._source}: line {self._lines_taken + position + 1}, {shown(line.strip())}, "
                'opens a quote that is not closed; close it, and write each quote in a cell as ""'
            )
        return row
