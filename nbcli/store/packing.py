"""Tables as base64 text that can be looked up a block at a time.

A record is a cell and its value, 12 bytes or 16 characters. A second string, the index, has a
record for each block: its first cell and a checksum.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from copy import copy
from functools import cached_property
from itertools import chain, pairwise

import numpy as np
import pybase64

from nbcli.arrays import SLOT, Array, Keys, distinct, ranges
from nbcli.counts.table import LazyTable, Table
from nbcli.features.keys import View, view_slice
from nbcli.store.layout import ModelFile, Text

BLOCK = 64
RECORD_CHARACTERS = 16
_RECORD = np.dtype([("cell", "<u8"), ("value", "<u4")])
_CHUNK = BLOCK << 9  # records at a time, so that no second copy of a large table is held
_BLOCKS_WORTH_A_SEEK = 1.5  # Past this many look-ups for each block, reading it all is quicker.


def pack(name: str, table: Table) -> dict[str, Text]:
    index: list[bytes] = []  # filled while the table is written

    def body() -> Iterator[bytes]:
        for run in _whole_blocks(table):
            bits = run.values.view(np.uint32)
            index.append(_encode(run.cells[::BLOCK], _checksums(run.cells, bits)))
            yield _encode(run.cells, bits)

    def string(records: int, pieces: Iterable[bytes]) -> Text:
        return Text(records * RECORD_CHARACTERS + len('""'), chain([b'"'], pieces, [b'"']))

    return {
        name: string(len(table), body()),
        f"{name}_index": string(-(-len(table) // BLOCK), index),
    }


def _whole_blocks(table: Table) -> Iterator[Table]:
    """The table in runs, of which only the last may end within a block."""
    rest = None
    for run in table.runs() if isinstance(table, StoredTable) else _cut(table):
        run = rest.followed_by(run) if rest else run
        end = len(run) - len(run) % BLOCK
        rest = run[end:]
        yield run[:end]
    if rest:
        yield rest


def _cut(table: Table) -> Iterator[Table]:
    return (table[start : start + _CHUNK] for start in range(0, len(table), _CHUNK))


class StoredTable(LazyTable):
    """A table that is read from its file as far as it is needed, plus a few cells added since."""

    def __init__(self, file: ModelFile, name: str, classes: int, dtype: type) -> None:
        self._file, self._name, self._classes, self._dtype = file, name, classes, dtype
        self._size = self._records(name)
        self._blocks = self._records(f"{name}_index")
        self._blocks_read = 0
        self._added, self._new_cells = Table(np.zeros(0, np.uint64), np.zeros(0, dtype)), 0
        if self._blocks != -(-self._size // BLOCK):
            raise ValueError("the index does not fit the table")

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
        block_characters = BLOCK * RECORD_CHARACTERS
        offsets = (blocks * block_characters + 1).tolist()
        with self._file.checking():
            text = self._file.read(self._name, offsets, block_characters)
            records = np.minimum(self._size - blocks * BLOCK, BLOCK).sum()  # The last may be short.
            text = text[: records * RECORD_CHARACTERS]
            return self._verified(_decode(text), blocks).plus(self._added)

    def in_view(self, view: View) -> Table:
        if "_whole" in vars(self):
            return self._whole.in_view(view)
        blocks = view_slice(self._index.cells, view)
        return self._read(max(blocks.start - 1, 0), blocks.stop).plus(self._added).in_view(view)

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
        """All of it, a part at a time."""
        if "_whole" in vars(self) or not self._blocks:
            yield from _cut(self._whole if self._blocks else self._added)
            return
        step = _CHUNK // BLOCK
        cuts = [0, *self._added.cells.searchsorted(self._index.cells[step::step]), len(self._added)]
        for first, (start, end) in zip(range(0, self._blocks, step), pairwise(cuts), strict=True):
            yield self._read(first, first + step).plus(self._added[start:end])

    @cached_property
    def _index(self) -> Table:
        with self._file.checking():
            text = self._file.read(f"{self._name}_index", [1], self._blocks * RECORD_CHARACTERS)
            index = _decode(text)
            if (index.cells[1:] <= index.cells[:-1]).any():
                raise ValueError("the index is out of order")
            return index

    @cached_property
    def _whole(self) -> Table:
        whole, start = Table(np.empty(len(self), np.uint64), np.empty(len(self), self._dtype)), 0
        for run in self.runs():
            place = whole[start : (start := start + len(run))]
            place.cells[:], place.values[:] = run.cells, run.values
        return whole

    def _read(self, first: int, last: int) -> Table:
        """These blocks, as the file has them."""
        start, end = first * BLOCK, min(last * BLOCK, self._size)
        offset, size = start * RECORD_CHARACTERS + 1, (end - start) * RECORD_CHARACTERS
        with self._file.checking():
            records = _decode(self._file.read(self._name, [offset], size))
            return self._verified(records, np.arange(first, min(last, self._blocks)))

    def _verified(self, table: Table, blocks: Array) -> Table:
        index = self._index[blocks]
        if not (
            np.array_equal(_checksums(table.cells, table.values), index.values)
            and np.array_equal(table.cells[::BLOCK], index.cells)
            and table.cell_classes().max(initial=-1) < self._classes
        ):
            raise ValueError("a block is not as it was written")
        return Table(table.cells, table.values.view(self._dtype))

    def _records(self, name: str) -> int:
        records, rest = divmod(self._file.length(name) - len('""'), RECORD_CHARACTERS)
        if rest:
            raise ValueError("not a whole number of records")
        return records


def _encode(cells: Keys, values: Array) -> bytes:
    records = np.empty(len(cells), _RECORD)
    records["cell"], records["value"] = cells, values
    return pybase64.b64encode(records.view(np.uint8).data)


def _decode(text: bytes) -> Table:
    records = np.frombuffer(pybase64.b64decode(text, validate=True), _RECORD)
    return Table(records["cell"].astype(np.uint64), records["value"].astype(np.uint32))


def _checksums(cells: Keys, values: Array) -> Array:
    starts = np.arange(0, len(cells), BLOCK)
    sums = np.add.reduceat(cells, starts)
    folded: Array = (sums ^ (sums >> 32)).astype(np.uint32)
    return folded + np.add.reduceat(values, starts, dtype=np.uint32) * np.uint32(0x9E3779B1)
