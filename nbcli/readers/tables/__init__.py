"""Tables of every format, and rows given as mappings, to parcels of rows."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache, lru_cache, partial
from importlib import import_module
from itertools import chain, compress
from typing import BinaryIO, NamedTuple

import numpy as np

from nbcli.documents import MAX_DOCUMENT_BYTES, Batch, Parcel, Schema, Sheet, folded, place_of
from nbcli.documents.labels import set_of
from nbcli.errors import InputError
from nbcli.readers import Reader, ReadOptions
from nbcli.readers.streams import TABLE_FORMATS
from nbcli.readers.tables.batch import ColumnLayout, OpenBlock, TableBatch
from nbcli.readers.tables.cells import category_of, labels_of, name_key, shown
from nbcli.readers.tables.choice import ColumnChoice
from nbcli.readers.tables.grid import CellBlock, Grid, RowBlock, cell_blocks
from nbcli.readers.tables.numeric import is_number
from nbcli.readers.tables.profile import PROFILED_ROWS, Kind, number_styles, profiles
from nbcli.readers.tables.records import Record, header_of, rows_of

# What rows that come from no file are called.
SOURCE = "row"
_TICKS: dict[str | None, bool] = dict.fromkeys(("1", "true", "yes", "y", "x"), True)
_TICKS |= dict.fromkeys(("0", "false", "no", "n", None), False)
TOTAL_WORDS = frozenset(
    {"total", "totals", "grand total", "sum", "summe", "gesamt", "итого", "всього", "разом", "合计"}
)


def open_table(
    source: str,
    stream: BinaryIO,
    suffix: str,
    options: ReadOptions,
    schema: Schema | None,
    label: str | None,
) -> TableFile:
    """Read enough of a table to choose its columns.

    `schema` has the columns to look for, or is None to infer them. `label` is given to every row.
    """
    schemas = (options.columns, schema or Schema())
    names = [name for given in schemas for name in (*given.label_columns, *given.feature_columns)]
    wanted = frozenset(map(name_key, names))
    grid = import_module(TABLE_FORMATS[suffix]).read(source, stream, wanted)
    if suffix == ".tsv":  # Its tabs say nothing of how a CSV should be.
        grid = grid._replace(dialect=grid.dialect._replace(delimiter=None))
    return TableFile(source, grid, options, schema, label)


class TableParcel(NamedTuple):
    layout: ColumnLayout
    block: RowBlock
    first: int
    # The positions of the label columns, the label of every row, or each row's; "" is none.
    label: tuple[int, ...] | str | list[str | None] | None
    na_is_class: bool = False

    @property
    def size(self) -> int:
        return self.block.size

    @property
    def urgent(self) -> bool:
        return self.block.urgent

    def open(self) -> Batch:
        block, rows = OpenBlock(self.layout, self.block, self.first), self.block.rows
        positions = np.arange(rows)
        if isinstance(self.label, tuple):
            found = self._labels({at: block.parsed.cells[at] for at in self.label})
            labels: Sequence[str | None] = [label or "" for label in found]
        else:
            labels = self.label if isinstance(self.label, list) else [self.label] * rows
        if "" in labels:
            positions = np.flatnonzero([label != "" for label in labels])
            labels = list(filter(None, labels))
        batch = TableBatch(block, positions, labels)
        if len(batch) < rows:
            batch.skipped["rows without a label"] = rows - len(batch)
        return batch

    def _labels(self, columns: Mapping[int, Sequence[str]]) -> list[str | None]:
        read = lru_cache(None, typed=True)(partial(labels_of, na_is_class=self.na_is_class))
        if len(columns) == 1:
            return list(map(read, *columns.values()))
        names = [self.layout.header[at] for at in columns]
        if len(set(map(name_key, names))) == 1:  # An export repeats the column for each label.
            rows = (list(map(read, row)) for row in zip(*columns.values(), strict=True))
            return [set_of(filter(None, row)) if any(row) else None for row in rows]

        @cache
        def ticked(*cells: str) -> str | None:
            marks = [category_of(cell) for cell in cells]
            for name, mark in zip(names, marks, strict=True):
                if mark not in _TICKS:
                    raise InputError(
                        f"{self.layout.source}: column {shown(name)} has {shown(mark or '')}; "
                        "with several --label columns, each holds 1 or 0"
                    )
            return set_of(compress(names, map(_TICKS.get, marks))) if any(marks) else None

        return list(map(ticked, *columns.values()))


class TableFile:
    """`schema` is what the rows are read as, and `notes` tell the user how that was chosen."""

    def __init__(
        self,
        source: str,
        grid: Grid,
        options: ReadOptions,
        schema: Schema | None,
        label: str | None,
    ) -> None:
        self.notes, self._overflows = grid.notes, grid.overflows
        blocks = _without_totals(grid) if options.labelled else grid.blocks
        head = _first_blocks(blocks, may_wait=options.labelled)
        if options.labelled and not head:
            raise InputError(f"{source}: the table has a header but no rows; add some")
        self._blocks = chain(head, blocks)
        needs_label = options.labelled and label is None
        _refuse_faults(grid, options, schema or options.columns, needs_label)
        choice = ColumnChoice(source, profiles(grid.header, head), options, schema, needs_label)
        self.notes[:0] = choice.notes()
        labels = choice.repeats(*choice.labels) if len(choice.labels) == 1 else choice.labels
        self._label = tuple(column.position for column in labels) or label
        self._na_is_class = choice.na_is_class
        self._layout = _layout(source, grid, choice)
        self.schema = choice.schema
        if schema is None:
            styles = {name: style for name, (_, style) in self._layout.number.items()}
            self.schema = self.schema._replace(
                decimals={name: style.decimal for name, style in styles.items() if style.decimal},
                units={name: style.unit for name, style in styles.items()},
            )

    def parcels(self) -> Iterator[TableParcel]:
        first = 1
        for block in self._blocks:
            if self._overflows and isinstance(self._label, tuple):  # Any cell may be the label.
                raise InputError(self._overflows[0])
            yield TableParcel(self._layout, block, first, self._label, self._na_is_class)
            first += block.rows


class RecallingReader(Reader):
    """For a report that points back at rows, once all have been read."""

    def __init__(
        self, sources: Sequence[str], options: ReadOptions, keeps_rows: bool = False
    ) -> None:
        super().__init__(sources, options)
        self._layouts: dict[str, ColumnLayout] = {}
        self._keeps_rows = keeps_rows
        self._kept: list[TableParcel] = []

    def parcels(self) -> Iterator[Parcel]:
        for parcel in super().parcels():
            if isinstance(parcel, TableParcel):
                self._layouts[parcel.layout.source] = parcel.layout
                if self._keeps_rows:
                    self._kept.append(parcel)
            yield parcel

    def row_number(self, source: str) -> int | None:
        path, _, number = source.rpartition(":")
        layout = self._layouts.get(path)
        if layout and layout.passed_over is not None and number.isdecimal():
            return layout.row_number(int(number))
        return None

    def place(self, source: str) -> str:
        return place_of(source, number) if (number := self.row_number(source)) else source

    def rows(self, sources: Collection[str]) -> dict[str, Sheet]:
        """A sheet of one row for each of these that is a row."""
        found = {}
        for batch in (parcel.open() for parcel in self._kept):
            for position, source in enumerate(batch.sources):
                if source in sources and (sheet := batch.take([position]).table()):
                    found[source] = sheet
        return found


def _layout(source: str, grid: Grid, choice: ColumnChoice) -> ColumnLayout:
    schema = choice.schema
    texts = [[c.position for c in choice.repeats(column)] for column in choice.used[Kind.TEXT]]
    groups = [list(chain(*texts))] if len(schema.text) == 1 else texts
    categories = [column.position for column in choice.used[Kind.CATEGORY]]
    numbers = dict(zip(schema.number, choice.used[Kind.NUMBER], strict=True))
    styles = number_styles(source, numbers, grid, schema)
    return ColumnLayout(
        source,
        grid.header,
        dict(zip(schema.text, groups, strict=True)),
        dict(zip(schema.category, categories, strict=True)),
        {name: (column.position, styles[name]) for name, column in numbers.items()},
        grid.dialect,
        grid.passed_over,
        grid.has_numbers,
    )


def _refuse_faults(grid: Grid, options: ReadOptions, given: Schema, needs_label: bool) -> None:
    """A column that cannot be read matters unless the names that are given rule it out."""
    labels = (options.columns.label_columns or given.label_columns) if needs_label else ()
    is_open = not given.feature_columns or (needs_label and not labels)
    needed = set(map(name_key, (*given.feature_columns, *labels)))
    for position, name in enumerate(grid.header):
        is_needed = is_open or name_key(name) in needed
        is_ignored = name_key(name) in map(name_key, options.ignore)
        if position in grid.faults and is_needed and not is_ignored:
            raise InputError(grid.faults[position])


def _first_blocks(blocks: Iterator[RowBlock], may_wait: bool) -> list[RowBlock]:
    head: list[RowBlock] = []
    rows = size = 0
    while rows < PROFILED_ROWS and size < MAX_DOCUMENT_BYTES and (block := next(blocks, None)):
        head.append(block)
        rows += block.rows
        size += block.size
        if block.urgent and not may_wait:
            break
    return head


def _without_totals(grid: Grid) -> Iterator[RowBlock]:
    """The blocks, less a last row that has only numbers beside a word such as "Total"."""
    last = next(grid.blocks, None)
    if last is None:
        return
    for block in grid.blocks:
        yield last
        last = block
    columns = last.columns()
    filled = [column for column in columns if column[-1].strip()]
    if (
        len(filled) > 1
        and folded(filled[0][-1]).rstrip(":") in TOTAL_WORDS
        and filled[0].count(filled[0][-1]) == 1 < last.rows
        and all(is_number(column[-1]) for column in filled[1:])
    ):
        grid.notes.append("Skipped the row of totals at the end.")
        last = CellBlock([column[:-1] for column in columns], last.rows - 1, last.size)
    yield last


def batch_of_rows(
    rows: Sequence[Record],
    schema: Schema,
    labels: Sequence[str | None] | None = None,
    first: int = 1,
) -> Batch:
    """Names match in any case. One that a row lacks is a missing value; others are passed over."""
    header: Sequence[str] = schema.feature_columns
    cells = rows_of(rows, header)
    if not any(map(any, cells)):
        own = header_of(rows)
        # Rows with none of the names are read as a table is: by its evident text, or not at all.
        header = header if not own or set(map(name_key, own)) & set(map(name_key, header)) else own
        cells = rows_of(rows, header)
    block = CellBlock(list(zip(*cells, strict=True)) or [()] * len(header), len(rows), size=0)
    grid = Grid(header, iter(()), [])
    columns = profiles(header, [block])
    if not header:
        layout = ColumnLayout(SOURCE, header, {}, {}, {})
    else:
        layout = _layout(SOURCE, grid, ColumnChoice(SOURCE, columns, ReadOptions(), schema, False))
    return TableParcel(layout, block, first, None if labels is None else list(labels)).open()


def infer_schema(rows: Sequence[Record], named: Schema | None = None) -> Schema:
    """Type the columns of rows whose labels are kept apart from them."""
    header = header_of(rows)
    grid = Grid(header, cell_blocks(rows_of(rows, header)), [])
    options = ReadOptions(labelled=True, columns=named or Schema())
    return TableFile("the rows", grid, options, None, label="").schema
