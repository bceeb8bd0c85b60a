"""A block of a table's cells as a batch of documents."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property, lru_cache, partial
from itertools import compress, count, islice
from typing import NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from nbcli.documents import (
    TEXT_COLUMN_BREAK,
    UNSEEN_NAMED,
    Batch,
    Categories,
    Content,
    Sheet,
    name_key,
)
from nbcli.documents.labels import set_of
from nbcli.errors import InputError
from nbcli.readers.batches import Mapped, numbered, picked, plain_contents
from nbcli.readers.tables.cells import (
    MISSING,
    category_of,
    is_own_column,
    labels_of,
    shown,
    visible_text,
)
from nbcli.readers.tables.grid import Block, Columns, Grid
from nbcli.readers.tables.numeric import NumberStyle, parse_numbers, plain_number, readings
from nbcli.readers.text import text_digest

_SAMPLE_ROWS = 200
_Item = TypeVar("_Item")
_TICKS: dict[str | None, bool] = dict.fromkeys(("1", "true", "yes", "y", "x"), True)
_TICKS |= dict.fromkeys(("0", "false", "no", "n", None), False)


class Layout(NamedTuple):
    """Where in a grid each column of the schema is, by the schema's name for it."""

    grid: Grid
    labels: Sequence[int]
    na_is_class: bool
    text: Mapping[str, Sequence[int]]  # Several of the table's columns may stand for one text.
    category: Mapping[str, int]
    number: Mapping[str, tuple[int, NumberStyle]]

    def labels_in(self, columns: Columns) -> list[str | None]:
        """Each row's class, or "" if it has none."""
        cells = [columns[at] for at in self.labels]
        names = [self.grid.header[at] for at in self.labels]
        read = lru_cache(None, typed=True)(partial(labels_of, na_is_class=self.na_is_class))

        def listed(*row: str) -> str:
            labels = list(filter(None, map(read, row)))
            return set_of(labels) if labels else ""

        @cache
        def ticked(*row: str) -> str:
            ticks = list(map(category_of, row))
            for name, mark in zip(names, ticks, strict=True):
                if mark not in _TICKS:
                    raise InputError(
                        f"{self.grid.source}: column {shown(name)} has {shown(mark or '')}; "
                        "with several --label columns, each holds 1 or 0"
                    )
            return set_of(compress(names, map(_TICKS.get, ticks))) if any(ticks) else ""

        if len(cells) == 1:
            return [label or "" for label in map(read, *cells)]
        # An export may repeat the column for each label.
        return list(map(listed if len(set(map(name_key, names))) == 1 else ticked, *cells))

    def sheet_of(self, block: Block) -> Sheet:
        """The rows as they are given back, with what a CSV's cells show of its numbers."""
        grid, columns = self.grid, block.columns()
        kept = [at for at, name in enumerate(grid.header) if not is_own_column(name)]
        rows = list(zip(*picked(columns, kept), strict=True))
        sheet = Sheet(picked(grid.header, kept), rows, grid.dialect)
        if grid.has_numbers:
            return sheet
        samples = {
            place: set(columns[at][:_SAMPLE_ROWS]) - MISSING
            for place, at in enumerate(kept)
            if not any(at in texts for texts in self.text.values())
        }
        found = (readings(cell) for cells in samples.values() for cell in cells)
        marks = Counter(mark for values in found if len(values) == 1 for mark in values)
        decimal = max(grid.dialect.decimal + ".,", key=marks.__getitem__)
        numeric = frozenset(
            place
            for place, cells in samples.items()
            if all(plain_number(cell, decimal) is not None for cell in cells)
        )
        return sheet._replace(dialect=grid.dialect._replace(decimal=decimal), numeric=numeric)


class TableParcel(NamedTuple):
    """A block whose first row has the number `first`. A row whose label is "" is left out."""

    layout: Layout
    block: Block
    first: int
    labels: Sequence[str | None]  # if they are given apart from the table
    size: int
    urgent: bool

    def open(self) -> TableBatch:
        layout, block, labels = self.layout, self.block, self.labels
        columns = block.columns({at for at, style in layout.number.values() if style.is_plain})
        labels = layout.labels_in(columns) if layout.labels else labels or [None] * block.rows
        sheet = cache(partial(layout.sheet_of, block))
        batch = TableBatch(self, columns, sheet, range(block.rows), labels)
        if "" in labels:
            batch = batch.take([at for at, label in enumerate(labels) if label != ""])
            batch.skipped["rows without a label"] = block.rows - len(batch)
        return batch


class TableBatch(Batch):
    """The rows at `positions` of a parcel. Its columns and its sheet are made once for all."""

    has_rows = True

    def __init__(
        self,
        parcel: TableParcel,
        columns: Columns,
        sheet: Callable[[], Sheet],
        positions: Sequence[int],
        labels: Sequence[str | None],
    ) -> None:
        self._parcel, self._columns, self._sheet = parcel, columns, sheet
        self._layout, self._grid, self._positions = parcel.layout, parcel.layout.grid, positions
        sources = numbered(self._grid.source, parcel.first, parcel.block.rows)
        super().__init__(self._own(sources), labels)

    def take(self, positions: Sequence[int]) -> Self:
        own, labels = picked(self._positions, positions), picked(self.labels, positions)
        return type(self)(self._parcel, self._columns, self._sheet, own, labels)

    def contents(self) -> Sequence[Content]:
        if not self._layout.text:
            return [Content("")] * len(self)
        texts = [self._texts(name, visible_text) for name in self._layout.text]
        return plain_contents(_joined(texts))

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
        return self._sheet()._replace(rows=self._own(self._sheet().rows))

    def row_numbers(self) -> list[int] | None:
        if self._grid.passed_over is None:
            return None
        return [self._grid.row_number(self._parcel.first + at) for at in self._positions]

    def _own(self, items: Sequence[_Item]) -> Sequence[_Item]:
        return items if isinstance(self._positions, range) else picked(items, self._positions)

    def _cells(self, column: int) -> Sequence[str]:
        return self._own(self._columns[column])

    def _texts(self, name: str, read: Callable[[str], str] = str.strip) -> Sequence[str]:
        columns = self._layout.text[name]
        texts = [list(map(read, self._cells(at))) for at in columns]
        if len({name_key(self._grid.header[at]) for at in columns}) == len(columns):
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
        positions = np.fromiter(self._positions if self._layout.number else (), np.intp)
        for name, (column, style) in self._layout.number.items():
            whole = self._columns[column]
            if isinstance(whole, Mapped) and whole.items.dtype.kind in "fiu":
                values = whole.items[positions].astype(np.float64)
            else:
                values, causes = parse_numbers(cells := self._cells(column), style)
                for at in compress(count(), map(causes.get, cells)) if causes else ():
                    cell, title = shown(cells[at].strip()), shown(self._grid.header[column])
                    faults.setdefault(at, f"{cell} in column {title} {causes[cells[at]]}")
            numbers[name] = np.where(np.isinf(values), np.nan, values)
        if faults and any(self.labels):
            raise InputError(f"{self.places()[min(faults)]}: {faults[min(faults)]}")
        return numbers, faults


def _joined(columns: Columns) -> Sequence[str]:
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
