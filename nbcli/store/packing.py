"""Tables as base64 text that can be looked up a block at a time.

A record is a cell and its value, 12 bytes or 16 characters. A second string, the index, has a
record for each block: its first cell and a checksum.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
import pybase64

from nbcli.arrays import SLOT, Array, Keys, distinct, ranges
from nbcli.counts.table import Table
from nbcli.store.layout import ModelFile

BLOCK = 64
RECORD_CHARACTERS = 16
_RECORD = np.dtype([("cell", "<u8"), ("value", "<u4")])
_CHUNK = BLOCK << 10  # records at a time, so that no second copy of a large table is held
_BLOCKS_WORTH_A_SEEK = 1.5  # Past this many look-ups for each block, reading it all is quicker.


def pack(name: str, table: Table) -> dict[str, list[bytes]]:
    bits = table.values.view(np.uint32)
    chunks = [slice(start, start + _CHUNK) for start in range(0, len(table), _CHUNK)]
    sums = [_checksums(table.cells[chunk], bits[chunk]) for chunk in chunks]
    index = _encode(table.cells[::BLOCK], np.concatenate([bits[:0], *sums]))
    body = [_encode(table.cells[chunk], bits[chunk]) for chunk in chunks]
    return {f"{name}_index": [b'"', index, b'"'], name: [b'"', *body, b'"']}


class StoredTable(Table):
    """A table that is read from its file as far as it is needed."""

    def __init__(self, file: ModelFile, name: str, classes: int, dtype: type) -> None:
        self._file, self._name, self._classes, self._dtype = file, name, classes, dtype
        self._size = self._records(name)
        self._blocks = self._records(f"{name}_index")
        self._blocks_read = 0
        if self._blocks != -(-self._size // BLOCK):
            raise ValueError("the index does not fit the table")

    def __len__(self) -> int:
        return self._size

    @property
    def cells(self) -> Keys:  # type: ignore[override]
        return self._whole.cells

    @property
    def values(self) -> Array:  # type: ignore[override]
        return self._whole.values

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
            return self._verified(_decode(text), blocks)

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
        cells = np.empty(self._size, np.uint64)
        values: Array = np.empty(self._size, self._dtype)
        with self._file.checking():
            for start in range(0, self._size, _CHUNK):
                end = min(start + _CHUNK, self._size)
                offset, size = start * RECORD_CHARACTERS + 1, (end - start) * RECORD_CHARACTERS
                chunk = _decode(self._file.read(self._name, [offset], size))
                chunk = self._verified(chunk, np.arange(start // BLOCK, -(-end // BLOCK)))
                cells[start:end], values[start:end] = chunk.cells, chunk.values
        return Table(cells, values)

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
