"""Tables as base64 text that can be looked up a block at a time.

A record is a cell and its value, 12 bytes or 16 characters. A second string, the index, has a
record for each block: its first cell and a checksum. Nearly all counts are small, so theirs take
one byte, and those that fill it are in a second table as well.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from copy import copy
from functools import cached_property
from itertools import chain, pairwise

import numpy as np
import pybase64

from nbcli.arrays import KEY, SLOT, Array, Indexes, Keys, distinct, ranges, run_bounds
from nbcli.counts.table import RUN, LazyTable, Table
from nbcli.features.keys import View, view_slice
from nbcli.store.layout import ModelFile, Text, require

BLOCK = 64
_RECORD = np.dtype([("cell", "<u8"), ("value", "<u4")])
_SHORT_RECORD = np.dtype([("cell", "<u8"), ("value", "u1")])
_LARGE = 255
_BLOCKS_WORTH_A_SEEK = 1.5  # Past this many look-ups for each block, reading it all is quicker.


def pack(name: str, table: Table, record: np.dtype[np.void] = _RECORD) -> dict[str, Text]:
    """The members that hold a table."""
    index: list[bytes] = []  # filled while the table is written

    def body() -> Iterator[bytes]:
        for run in _whole_blocks(table):
            bits = run.values.view(np.uint32) if record is _RECORD else run.values.clip(max=_LARGE)
            index.append(_encode(run.cells[::BLOCK], _checksums(run.cells, bits), _RECORD))
            yield _encode(run.cells, bits, record)

    def string(characters: int, pieces: Iterable[bytes]) -> Text:
        return Text(characters + len('""'), chain([b'"'], pieces, [b'"']))

    return {
        name: string(len(table) * _characters(record), body()),
        f"{name}_index": string(-(-len(table) // BLOCK) * _characters(_RECORD), index),
    }


def pack_counts(name: str, table: Table) -> dict[str, Text]:
    """Like `pack`, in short records."""
    large = Table.total([Table.empty(), *(run[run.values >= _LARGE] for run in table.runs())])
    return pack(name, table, _SHORT_RECORD) | pack(f"{name}_large", large)


def _whole_blocks(table: Table) -> Iterator[Table]:
    """The table in runs, of which only the last may end within a block."""
    rest = None
    for run in table.runs():
        run = rest.followed_by(run) if rest else run
        end = len(run) - len(run) % BLOCK
        rest = run[end:]
        yield run[:end]
    if rest:
        yield rest


class StoredTable(LazyTable):
    """A table that is read from its file as far as it is needed, plus a few cells added since."""

    def __init__(self, file: ModelFile, name: str, classes: int, dtype: type) -> None:
        self._file, self._name, self._classes, self._dtype = file, name, classes, dtype
        self._record, self._large = _RECORD, None
        if (large := f"{name}_large") in file:
            self._record, self._large = _SHORT_RECORD, StoredTable(file, large, classes, dtype)
        self._size = self._records(name, self._record)
        self._blocks = self._records(f"{name}_index", _RECORD)
        self._blocks_read = 0
        self._added, self._new_cells = Table(np.zeros(0, np.uint64), np.zeros(0, dtype)), 0
        require(self._blocks == -(-self._size // BLOCK))

    def __len__(self) -> int:
        return self._size + self._new_cells

    def covering(self, keys: Keys) -> Table:
        if "_whole" in vars(self):
            return self._whole
        self._blocks_read += len(keys)
        if self._blocks_read > self._blocks * _BLOCKS_WORTH_A_SEEK or not self._blocks:
            return self._whole
        firsts = self._index.cells
        lowest = np.maximum(firsts.searchsorted(keys, "right") - 1, 0)
        blocks = distinct(ranges(lowest, firsts.searchsorted(keys | SLOT, "right") - lowest))
        return self._read(blocks).plus(self._added)

    def in_view(self, view: View) -> Table:
        if "_whole" in vars(self):
            return self._whole.in_view(view)
        span = view_slice(self._index.cells, view)
        return (
            self._read(np.arange(max(span.start - 1, 0), span.stop)).plus(self._added).in_view(view)
        )

    def plus(self, other: Table) -> Table:
        """One more message need not bring the whole model into memory."""
        known = self.covering(other.keys())
        if "_whole" in vars(self):
            return known.plus(other)
        summed = copy(self)
        summed._added = self._added.plus(other)
        summed._new_cells += int((known.at(other.cells) == 0).sum())
        return summed

    def runs(self) -> Iterator[Table]:
        if "_whole" in vars(self) or not self._blocks:
            yield from (self._whole if self._blocks else self._added).runs()
            return
        step = RUN // BLOCK
        cuts = [0, *self._added.cells.searchsorted(self._index.cells[step::step]), len(self._added)]
        for first, (start, end) in zip(range(0, self._blocks, step), pairwise(cuts), strict=True):
            blocks = np.arange(first, min(first + step, self._blocks))
            yield self._read(blocks).plus(self._added[start:end])

    @cached_property
    def _index(self) -> Table:
        with self._file.checking():
            span = 1, 1 + self._blocks * _characters(_RECORD)
            index = _decode(self._file.read(f"{self._name}_index", [span]), _RECORD)
            require(bool((index.cells[1:] > index.cells[:-1]).all()))
            return index

    @cached_property
    def _whole(self) -> Table:
        whole, start = Table(np.empty(len(self), np.uint64), np.empty(len(self), self._dtype)), 0
        for run in self.runs():
            place = whole[start : (start := start + len(run))]
            place.cells[:], place.values[:] = run.cells, run.values
        return whole

    def _read(self, blocks: Indexes) -> Table:
        """These blocks, as the file has them."""
        if not len(blocks):
            return self._added[:0]
        # Blocks that follow each other are read together. The table's last may be short.
        bounds = run_bounds(blocks - np.arange(len(blocks)))
        edges = np.stack([blocks[bounds[:-1]], blocks[bounds[1:] - 1] + 1], axis=1) * BLOCK
        spans = edges.clip(max=self._size) * _characters(self._record) + len('"')
        index = self._index[blocks]
        with self._file.checking():
            table = _decode(self._file.read(self._name, spans.tolist()), self._record)
            require(np.array_equal(_checksums(table.cells, table.values), index.values))
            require(np.array_equal(table.cells[::BLOCK], index.cells))
            require(table.cell_classes().max() < self._classes)
        if self._large and len(large := (table.values == _LARGE).nonzero()[0]):
            cells = table.cells[large]
            table.values[large] = self._large.covering(cells & KEY).at(cells)
        return Table(table.cells, table.values.view(self._dtype))

    def _records(self, name: str, record: np.dtype[np.void]) -> int:
        records, rest = divmod(self._file.length(name) - len('""'), _characters(record))
        require(not rest)
        return records


def _characters(record: np.dtype[np.void]) -> int:
    return record.itemsize * 4 // 3


def _encode(cells: Keys, values: Array, record: np.dtype[np.void]) -> bytes:
    records = np.empty(len(cells), record)
    records["cell"], records["value"] = cells, values
    return pybase64.b64encode(records.view(np.uint8).data)


def _decode(text: bytes, record: np.dtype[np.void]) -> Table:
    records = np.frombuffer(pybase64.b64decode(text, validate=True), record)
    return Table(records["cell"].astype(np.uint64), records["value"].astype(np.uint32))


def _checksums(cells: Keys, values: Array) -> Array:
    starts = np.arange(0, len(cells), BLOCK)
    sums = np.add.reduceat(cells, starts)
    folded: Array = (sums ^ (sums >> 32)).astype(np.uint32)
    return folded + np.add.reduceat(values, starts, dtype=np.uint32) * np.uint32(0x9E3779B1)
