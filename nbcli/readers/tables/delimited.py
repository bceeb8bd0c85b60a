"""CSV and TSV."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, repeat
from typing import TYPE_CHECKING, BinaryIO

from nbcli.documents import MAX_DOCUMENT_BYTES, Dialect
from nbcli.errors import InputError
from nbcli.readers.tables.cells import TEXT_NAMES, name_key, shown
from nbcli.readers.tables.grid import (
    Grid,
    PlainBlock,
    Row,
    RowBlock,
    cell_blocks,
    line_chunks,
    shares,
)
from nbcli.readers.tables.header import MAX_TITLE_ROWS, SAMPLE_ROWS, Heading

if TYPE_CHECKING:
    from _csv import Reader

# In a tie the earlier wins, since it is less likely to be part of a value.
DELIMITERS = "\t;,|"
# The delimiter of a table of one column: a control character that text does not have.
NO_DELIMITER = "\x1f"
# The share of rows that a delimiter must split.
SPLIT_SHARE = 0.75
_DECIMAL_MARKS = {",": ".", ";": ","}
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*', re.IGNORECASE)


def read(source: str, stream: BinaryIO, wanted: frozenset[str]) -> Grid:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_DOCUMENT_BYTES))
    encodings = [("utf-8", False)]
    chunks = line_chunks(source, stream, encodings.append)
    lines: list[str] = []
    size = 0
    for chunk in chunks:
        lines += chunk
        size += sum(map(len, chunk))
        if len(lines) >= SAMPLE_ROWS or size > MAX_DOCUMENT_BYTES:
            break
    preamble = ""
    if lines and (declared := _SEPARATOR_LINE.fullmatch(lines[0])) and declared[1] != '"':
        delimiter, lines, preamble = declared[1], lines[1:], f"sep={declared[1]}\n"
    else:
        delimiter = _sniff(lines[: 5 * SAMPLE_ROWS], wanted)
    parser = _Parser(source, delimiter)
    head = parser.feed(lines)
    while len(head) < MAX_TITLE_ROWS and parser.pending:
        head += parser.feed(next(chunks, None))
    heading = Heading(source, head, wanted, delimiter)
    first_blocks = cell_blocks(heading.fit(head[heading.start :]))
    blocks = chain(first_blocks, _blocks(chunks, parser, heading))
    decimal = _DECIMAL_MARKS.get(delimiter)
    own = None if delimiter == NO_DELIMITER else delimiter
    encoding, is_marked = encodings[-1]
    dialect = Dialect(own, decimal or ".", encoding, "\ufeff" * is_marked + preamble)
    return heading.grid(blocks)._replace(decimal=decimal, dialect=dialect)


def _blocks(chunks: Iterator[list[str]], parser: _Parser, heading: Heading) -> Iterator[RowBlock]:
    for lines in chunks:
        if parser.pending or not _is_plain(lines, heading):
            yield from cell_blocks(heading.fit(parser.feed(lines)))
            continue
        parser.lines_read += len(lines)
        heading.rows_read += len(lines)
        for share in shares(lines, 0):
            yield PlainBlock("\n".join(share), len(share), len(heading.header), heading.delimiter)
    yield from cell_blocks(heading.fit(parser.feed(None)))


def _is_plain(lines: Sequence[str], heading: Heading) -> bool:
    """Whether every line is a data row, and splitting it is all the parsing it needs."""
    text = "\n".join(["", *lines, ""])
    return (
        '"' not in text
        and set(map(str.count, lines, repeat(heading.delimiter))) == {len(heading.header) - 1}
        and not re.search(rf"\n[\s{re.escape(heading.delimiter)}]*\n", text)
        and heading.delimiter.join(heading.header_row or ()) not in lines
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

    def __init__(self, source: str, delimiter: str) -> None:
        self.source = source
        self.delimiter = delimiter
        self.lines_read = 0
        # The lines of a row whose quote is still open.
        self.pending: list[str] = []
        self._retry_size = 0

    def feed(self, lines: list[str] | None) -> list[Row]:
        """The rows that these lines complete. None is the end of the file."""
        self.pending += [line + "\n" for line in lines or ()]
        size = sum(map(len, self.pending))
        if lines is not None and size < self._retry_size:
            return []
        rows, used = self._parse(self.pending, final=lines is None)
        self.lines_read += used
        del self.pending[:used]
        size = sum(map(len, self.pending))
        if size > MAX_DOCUMENT_BYTES:
            raise self._unclosed(0)
        # Waiting for twice as much keeps the time for one huge cell linear.
        self._retry_size = min(2 * size, MAX_DOCUMENT_BYTES)
        return rows

    def _parse(self, lines: list[str], final: bool) -> tuple[list[Row], int]:
        rows: list[Row] = []
        used = 0
        while used < len(lines):
            start = used
            rest = map(lines.__getitem__, range(start, len(lines)))
            reader = _reader(rest, self.delimiter, strict=True)
            try:
                for row in reader:
                    end = start + reader.line_num
                    if end > used + 1 and self._are_rows(lines[used:end], len(row)):
                        break
                    rows.append(self._with_spaces(row, lines[used:end]))
                    used = end
                else:
                    break
            except csv.Error:
                if not final and start + reader.line_num == len(lines):
                    break
            rows.append(self._with_stray_quotes(used))
            used += 1
        return rows, used

    def _with_spaces(self, row: Row, lines: list[str]) -> Row:
        """Spaces that start a cell are skipped to find its quote. Where there is none they stay."""
        text, gap = "".join(lines), self.delimiter + " "
        if text.startswith(" ") or (gap in text and text.count(gap) > "\n".join(row).count(gap)):
            whole = next(csv.reader(lines, delimiter=self.delimiter))
            if len(whole) == len(row):
                return [a if a.lstrip(" ") == b else b for a, b in zip(whole, row, strict=True)]
        return row

    def _are_rows(self, lines: Sequence[str], width: int) -> bool:
        """Whether two stray quotes have swallowed whole rows of a tab-separated file."""
        return self.delimiter == "\t" and all(line.count("\t") >= width - 1 > 0 for line in lines)

    def _with_stray_quotes(self, position: int) -> Row:
        line = self.pending[position]
        if self.delimiter in ("\t", NO_DELIMITER):
            return line.removesuffix("\n").split(self.delimiter)
        row: Row = next(_reader([line], self.delimiter))
        if row[-1].endswith("\n"):
            raise self._unclosed(position)
        return row

    def _unclosed(self, position: int) -> InputError:
        return InputError(
            f"{self.source}: line {self.lines_read + position + 1}, "
            f"{shown(self.pending[position].strip())}, opens a quote that is not closed; "
            'close it, and write each quote inside a cell as ""'
        )
