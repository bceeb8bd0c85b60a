"""Tables of every format, and rows given as mappings, to parcels of rows."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from importlib import import_module
from itertools import chain, islice, repeat

from nbcli.documents import (
    MAX_DOCUMENT_BYTES,
    Batch,
    Parcel,
    Schema,
    Sheet,
    folded,
    name_key,
    place_of,
)
from nbcli.errors import InputError
from nbcli.readers import Reader, ReadOptions
from nbcli.readers.sniffing import ARCHIVE_MAGIC
from nbcli.readers.streams import TABLE_FORMATS, Input, table_suffix
from nbcli.readers.tables.batch import TableParcel
from nbcli.readers.tables.choice import ColumnChoice
from nbcli.readers.tables.grid import Block, Grid
from nbcli.readers.tables.numeric import is_number
from nbcli.readers.tables.profile import PROFILED_ROWS, profiles
from nbcli.readers.tables.records import Record, Records

# What rows that come from no file are called.
SOURCE = "row"
_TOTAL_WORDS = frozenset(
    {"total", "totals", "grand total", "sum", "summe", "gesamt", "итого", "всього", "разом", "合计"}
)
# A web page is passed off as a workbook at times, and is refused as one.
_PAGE_START = rb"(?i)[\xef\xbb\xbf\s]*<(?:!doctype|\?xml|html|meta|table)\b"
_JSON_START = rb"(?:\xef\xbb\xbf)?\s*(?:\[\s*)?\{"


def open_table(
    source: Input, options: ReadOptions, schema: Schema | None, label: str | None
) -> TableSource:
    """Read enough of a file to choose its columns. `label` is given to every row."""
    suffix = table_suffix(source.path)
    if suffix in (None, ".xls"):  # Many programs call their tab-delimited text so.
        suffix = _suffix_for(source.stream.peek())
    schemas = (options.columns, schema or Schema())
    names = [name for given in schemas for name in (*given.label_columns, *given.feature_columns)]
    grid = import_module(TABLE_FORMATS[suffix]).read(source, frozenset(map(name_key, names)))
    if suffix == ".tsv":  # Its tabs say nothing of how a CSV should be.
        grid.dialect = grid.dialect._replace(delimiter=None)
    return TableSource(grid, options, schema, None if label is None else repeat(label))


def _suffix_for(start: bytes) -> str:
    if start.startswith(ARCHIVE_MAGIC) or re.match(_PAGE_START, start):
        return ".xlsx"
    if start.startswith(b"PAR1\x15"):
        return ".parquet"
    return ".jsonl" if re.match(_JSON_START, start) else ".csv"


class TableSource:
    """A grid whose columns have been given their roles, which `schema` has and `notes` explain.

    The schema that it is given has the columns to look for, and None infers them. If `labels` are
    given, one a row, no column is taken for them.
    """

    def __init__(
        self,
        grid: Grid,
        options: ReadOptions,
        schema: Schema | None,
        labels: Iterable[str | None] | None = None,
    ) -> None:
        blocks = _without_totals(grid) if options.labelled else grid.blocks
        head = _first_blocks(blocks, may_wait=options.labelled)
        if options.labelled and not head:
            raise InputError(f"{grid.source}: the table has a header but no rows; add some")
        needs_label = options.labelled and labels is None
        choice = ColumnChoice(grid, profiles(grid.header, head), options, schema, needs_label)
        grid.notes[:0] = choice.notes()
        self._layout, self.schema = choice.settled()
        self.notes, self._blocks, self._labels = grid.notes, chain(head, blocks), iter(labels or ())

    def parcels(self, first: int = 1) -> Iterator[TableParcel]:
        """The rows, numbered from `first`."""
        for block in self._blocks:
            if self._layout.labels and self._layout.grid.overflow:  # Any cell may be the label.
                raise InputError(self._layout.grid.overflow)
            labels = list(islice(self._labels, block.rows))
            yield TableParcel(self._layout, block, first, labels, block.size, block.urgent)
            first += block.rows


def _first_blocks(blocks: Iterator[Block], may_wait: bool) -> list[Block]:
    head: list[Block] = []
    rows = size = 0
    for block in blocks:
        head.append(block)
        rows, size = rows + block.rows, size + block.size
        if rows >= PROFILED_ROWS or size >= MAX_DOCUMENT_BYTES or (block.urgent and not may_wait):
            break
    return head


def _without_totals(grid: Grid) -> Iterator[Block]:
    """The blocks, less a last row that has only numbers beside a word such as "Total"."""
    if (last := next(grid.blocks, None)) is None:
        return
    for block in grid.blocks:
        yield last
        last = block
    columns = last.columns()
    filled = [column for column in columns if column[-1].strip()]
    if (
        len(filled) > 1
        and folded(filled[0][-1]).rstrip(":") in _TOTAL_WORDS
        and filled[0].count(filled[0][-1]) == 1 < last.rows
        and all(is_number(column[-1]) for column in filled[1:])
    ):
        grid.notes.append("Skipped the row of totals at the end.")
        last = Block([column[:-1] for column in columns], last.rows - 1, last.size)
    yield last


def batch_of_rows(
    rows: Sequence[Record],
    schema: Schema,
    labels: Sequence[str | None] | None = None,
    first: int = 1,
) -> Batch:
    """Names match in any case. One that a row lacks is a missing value; others are passed over."""
    records, header = Records(rows), schema.feature_columns
    if records.names and records.names.keys().isdisjoint(map(name_key, header)):
        # They are read as a table is: by its evident text, or not at all.
        header = tuple(records.names.values())
    grid = _grid_of(SOURCE, records, header or ("text",))
    return next(TableSource(grid, ReadOptions(), schema, labels).parcels(first)).open()


def infer_schema(rows: Sequence[Record], named: Schema | None = None) -> Schema:
    """Choose the columns of rows whose labels are kept apart from them."""
    records, options = Records(rows), ReadOptions(labelled=True, columns=named or Schema())
    grid = _grid_of("the rows", records, list(records.names.values()))
    return TableSource(grid, options, None, labels=()).schema


def _grid_of(source: str, records: Records, header: Sequence[str]) -> Grid:
    return Grid(source, header, iter([Block(records.columns(header), len(records))]))


class RecallingReader(Reader):
    """For a report that points back at rows, once all have been read."""

    def __init__(
        self, sources: Sequence[str], options: ReadOptions, keeps_rows: bool = False
    ) -> None:
        super().__init__(sources, options)
        self._grids: dict[str, Grid] = {}
        self._kept: list[TableParcel] = []
        self._keeps_rows = keeps_rows

    def parcels(self) -> Iterator[Parcel]:
        for parcel in super().parcels():
            if isinstance(parcel, TableParcel):
                self._grids[parcel.layout.grid.source] = parcel.layout.grid
                self._kept += [parcel] if self._keeps_rows else []
            yield parcel

    def row_number(self, source: str) -> int | None:
        """Where a spreadsheet shows this document, if one does."""
        path, _, number = source.rpartition(":")
        grid = self._grids.get(path)
        is_row = grid and grid.passed_over is not None and number.isdecimal()
        return grid.row_number(int(number)) if grid and is_row else None

    def place(self, source: str) -> str:
        """The source as people are shown it."""
        return place_of(source, number) if (number := self.row_number(source)) else source

    def rows(self, sources: Collection[str]) -> dict[str, Sheet]:
        """A sheet of one row for each of these that is a row."""
        return {
            source: sheet._replace(rows=[row])
            for batch in (parcel.open() for parcel in self._kept)
            for sheet in [batch.table()]
            for source, row in zip(batch.sources, sheet.rows, strict=True)
            if source in sources
        }
