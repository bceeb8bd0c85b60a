"""Cells to a batch of documents."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import compress, count, islice
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nbcli.arrays import Indexes
from nbcli.documents import (
    TEXT_COLUMN_BREAK,
    UNSEEN_NAMED,
    Batch,
    Categories,
    Content,
    Dialect,
    Sheet,
)
from nbcli.errors import InputError
from nbcli.readers.batches import NumberedSources
from nbcli.readers.tables.cells import (
    MISSING,
    category_of,
    is_own_column,
    name_key,
    shown,
    visible_text,
)
from nbcli.readers.tables.grid import Cells, RowBlock
from nbcli.readers.tables.numeric import NumberStyle, parse_numbers, plain_number, readings
from nbcli.readers.text import text_digest

_SAMPLE_ROWS = 200


class ColumnLayout(NamedTuple):
    """Where in a table each column of the schema is, by the schema's name for it."""

    source: str
    header: Sequence[str]
    # Several of the table's columns may stand for one text.
    text: Mapping[str, Sequence[int]]
    category: Mapping[str, int]
    number: Mapping[str, tuple[int, NumberStyle]]
    # As the `Grid` has them.
    dialect: Dialect = Dialect()
    passed_over: Sequence[int] | None = None
    has_numbers: bool = False

    def row_number(self, number: int) -> int:
        """Where the row of data that `source` calls `number` is in its spreadsheet."""
        return number + bisect_left(self.passed_over or (), number)


class OpenBlock:
    """A block whose first row has the number `first`, parsed once for all its batches."""

    def __init__(self, layout: ColumnLayout, block: RowBlock, first: int) -> None:
        self.layout, self._block, self.first = layout, block, first
        self.parsed = block.parse({at for at, style in layout.number.values() if style.is_plain})

    @cached_property
    def sheet(self) -> Sheet:
        """The rows as they are given back."""
        header, dialect = self.layout.header, self.layout.dialect
        kept = [column for column, name in enumerate(header) if not is_own_column(name)]
        columns = list(map(self._block.columns().__getitem__, kept))
        sheet = Sheet(
            [header[column] for column in kept], list(zip(*columns, strict=True)), dialect
        )
        if self.layout.has_numbers:
            return sheet
        texts = {column for group in self.layout.text.values() for column in group}
        samples = {
            place: set(columns[place][:_SAMPLE_ROWS]) - MISSING
            for place, column in enumerate(kept)
            if column not in texts
        }
        found = (readings(cell) for cells in samples.values() for cell in cells)
        marks = Counter(mark for values in found if len(values) == 1 for mark in values)
        decimal = max(dialect.decimal + ".,", key=marks.__getitem__)
        numeric = (
            place
            for place, cells in samples.items()
            if all(plain_number(cell, decimal) is not None for cell in cells)
        )
        return sheet._replace(dialect=dialect._replace(decimal=decimal), numeric=frozenset(numeric))


class TableBatch(Batch):
    """The rows at `positions` of a block."""

    has_rows = True

    def __init__(self, block: OpenBlock, positions: Indexes, labels: Sequence[str | None]) -> None:
        super().__init__(NumberedSources(block.layout.source, block.first, positions), labels)
        self._block, self._layout, self._positions = block, block.layout, positions

    def take(self, positions: Sequence[int]) -> Self:
        chosen = np.asarray(positions, np.intp)
        labels = [self.labels[position] for position in chosen.tolist()]
        return type(self)(self._block, self._positions[chosen], labels)

    def contents(self) -> Sequence[Content]:
        if not self._layout.text:
            return [Content("")] * len(self)
        texts = [self._texts(name, visible_text) for name in self._layout.text]
        return list(map(Content, _joined(texts)))

    def numbers(self) -> Mapping[str, NDArray[np.float64]]:
        return self._numbers_and_faults[0]

    def faults(self) -> Mapping[int, str]:
        return self._numbers_and_faults[1]

    def categories(self) -> Mapping[str, Categories]:
        return self._categories

    def note_unseen(self, seen: Callable[[str, str], bool]) -> None:
        for name, (values, codes) in self.categories().items():
            new = (code for code, value in enumerate(values) if not seen(name, value))
            for code in islice(new, UNSEEN_NAMED + 1):
                cell = self._cells(self._layout.category[name])[int((codes == code).argmax())]
                self.unseen.append(f"{name}={cell.strip()[:40]}")

    def digests(self) -> NDArray[np.uint64]:
        hashes = {name: _digests(self._texts(name)) for name in self._layout.text}
        if len(hashes) == 1 and not self._layout.category and not self._layout.number:
            return hashes.popitem()[1]
        for name, (values, codes) in self.categories().items():
            hashes[name] = _digests([*values, ""])[codes]
        for name, numbers in self.numbers().items():
            # NaN has many bit patterns, and zero has two.
            hashes[name] = np.where(np.isnan(numbers), np.inf, numbers + 0.0).view(np.uint64)
        total = np.zeros(len(self), np.uint64)
        for name, column in hashes.items():
            total += _scrambled(column ^ np.uint64(text_digest(name_key(name))))
        return total

    def table(self) -> Sheet:
        whole = self._block.sheet
        return whole._replace(rows=[whole.rows[position] for position in self._positions.tolist()])

    def row_numbers(self) -> list[int] | None:
        if self._layout.passed_over is None:
            return None
        return list(map(self._layout.row_number, (self._positions + self._block.first).tolist()))

    def _cells(self, column: int) -> Sequence[str]:
        cells = self._block.parsed.cells[column]
        if len(cells) == len(self) and (np.diff(self._positions) == 1).all():
            return cells
        return [cells[position] for position in self._positions.tolist()]

    def _texts(self, name: str, read: Callable[[str], str] | None = None) -> Sequence[str]:
        columns = self._layout.text[name]
        stripped = (map(str.strip, self._cells(at)) for at in columns)
        texts = [list(map(read, cells) if read else cells) for cells in stripped]
        if len({name_key(self._layout.header[at]) for at in columns}) == len(columns):
            return _joined(texts)
        # An export repeats a column as often as its fullest row needs, which varies.
        return ["\n".join(filter(None, cells)) for cells in zip(*texts, strict=True)]

    @cached_property
    def _categories(self) -> dict[str, Categories]:
        return {name: _encode(self._cells(at)) for name, at in self._layout.category.items()}

    @cached_property
    def _numbers_and_faults(self) -> tuple[dict[str, NDArray[np.float64]], dict[int, str]]:
        """A bad number is missing, and its row has a fault. Nothing may be learned from it."""
        numbers, faults = {}, dict[int, str]()
        for name, (column, style) in self._layout.number.items():
            if column in self._block.parsed.floats:
                values = self._block.parsed.floats[column][self._positions]
            else:
                cells, title = self._cells(column), shown(self._layout.header[column])
                values, causes = parse_numbers(cells, style)
                for at in compress(count(), map(causes.get, cells)) if causes else ():
                    cell = shown(cells[at].strip())
                    faults.setdefault(at, f"{cell} in column {title} {causes[cells[at]]}")
            numbers[name] = np.where(np.isinf(values), np.nan, values)
        if faults and any(self.labels):
            raise InputError(f"{self.places()[min(faults)]}: {faults[min(faults)]}")
        return numbers, faults


def _joined(columns: Cells) -> Sequence[str]:
    if len(columns) == 1:
        return columns[0]
    return list(map(TEXT_COLUMN_BREAK.join, zip(*columns, strict=True)))


def _encode(cells: Sequence[str]) -> Categories:
    spellings: dict[str, int] = defaultdict(count().__next__)
    spelt = np.fromiter(map(spellings.__getitem__, cells), np.intp, len(cells))
    values: dict[str, int] = {}
    codes = [
        values.setdefault(value, len(values)) if value else -1
        for value in map(category_of, spellings)
    ]
    return Categories(list(values), np.array(codes, np.intp)[spelt])


def _digests(texts: Sequence[str]) -> NDArray[np.uint64]:
    return np.fromiter(map(text_digest, texts), np.uint64, len(texts))


def _scrambled(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The finaliser of SplitMix64, so that a sum of columns is as good as a hash of them."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))
