"""Tables as base64 text that can be looked up a block at a time. docs/model-format.md has more.

A block holds each cell as its step from the one before, with its value, and leaves out the bytes
that are zero in all of them. A second string, the index, has an entry for each block.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
import pybase64

from nbcli.arrays import KEY, SLOT, Array, Indexes, Keys, bounds_of, distinct, ranges, run_bounds
from nbcli.counts.table import LazyTable, Table
from nbcli.store.layout import ModelFile, require

_BLOCK = 60  # cells; a multiple of three, so that a block's text is base64 by itself
_RUN = 512  # blocks at a time, to stay in the processor's cache
_RECORD = np.dtype([("cell", "<u8"), ("value", "<u4")])
_ENTRY = np.dtype([("first", "<u8"), ("checksum", "<u4"), ("places", "<u2"), ("size", "u1")])
_PLACES = 1 << np.arange(_RECORD.itemsize, dtype=np.uint16)  # a bit for each byte of a record
_OLD_BLOCK = 64
_BLOCKS_WORTH_A_SEEK = 1.5  # Past this many look-ups for each block, reading it all is quicker.


def pack(name: str, table: Table, classes: int) -> dict[str, list[bytes]]:
    """The two members that hold a table, as pieces of JSON."""
    starts = range(0, len(table), _RUN * _BLOCK)
    runs = [_packed(table[start : start + _RUN * _BLOCK], classes) for start in starts]
    return {
        name: [b'"', *(body for body, _ in runs), b'"'],
        f"{name}_index": [b'"', *(index for _, index in runs), b'"'],
    }


def _packed(table: Table, classes: int) -> tuple[bytes, bytes]:
    values, starts = table.values.view(np.uint32), np.arange(0, len(table), _BLOCK)
    numbers = (table.cells & KEY) >> _spare_bits(classes) | table.cells & SLOT
    records = np.zeros((len(starts), _BLOCK), _RECORD)
    flat = records.reshape(-1)[: len(table)]
    flat["cell"][1:], flat["value"] = np.diff(numbers), values
    records["cell"][:, 0] = 0

    largest = np.zeros((len(starts), 1), _RECORD)
    for field in "cell", "value":
        np.bitwise_or.reduce(records[field], axis=1, out=largest[field][:, 0])
    kept = largest.view(np.uint8) > 0
    index = np.zeros(len(starts), _ENTRY)
    index["first"], index["checksum"] = table.cells[starts], _checksums(table.cells, values, starts)
    index["places"], index["size"] = kept @ _PLACES, np.diff(starts, append=len(table))
    body = _by_place(records)[kept]
    return pybase64.b64encode(body.tobytes()), pybase64.b64encode(index.tobytes())


def stored_table(file: ModelFile, name: str, classes: int, dtype: type) -> Table:
    """A table that is read from its file as far as it is needed."""
    return (_Stored if file.header["version"] > 2 else _StoredInFull)(file, name, classes, dtype)


class _Stored(LazyTable):
    def __init__(self, file: ModelFile, name: str, classes: int, dtype: type) -> None:
        self._file, self._name, self._classes, self._dtype = file, name, classes, dtype
        self._keys_sought = 0

    def __len__(self) -> int:
        return int(self._index["size"].sum())

    def covering(self, keys: Keys) -> Table:
        self._keys_sought += len(keys)
        if "_whole" in vars(self) or self._keys_sought >= len(self._index) * _BLOCKS_WORTH_A_SEEK:
            return self._whole
        firsts = self._index["first"]
        lowest = np.maximum(firsts.searchsorted(keys, "right") - 1, 0)
        blocks = distinct(ranges(lowest, firsts.searchsorted(keys | SLOT, "right") - lowest))
        return self._read(blocks) if len(blocks) else Table(keys[:0], np.zeros(0, self._dtype))

    @cached_property
    def _whole(self) -> Table:
        whole, start = Table(np.empty(len(self), np.uint64), np.empty(len(self), self._dtype)), 0
        for first in range(0, len(self._index), _RUN):
            run = self._read(np.arange(first, min(first + _RUN, len(self._index))))
            place = whole[start : (start := start + len(run))]
            place.cells[:], place.values[:] = run.cells, run.values
        return whole

    @cached_property
    def _index(self) -> Array:
        with self._file.checking():
            name = f"{self._name}_index"
            index = self._entries(self._bytes(name, [[0, self._file.length(name) - len('""')]]))
            require(bool((index["first"][1:] > index["first"][:-1]).all()))
            require(self._characters(index).sum() == self._file.length(self._name) - len('""'))
            return index

    @cached_property
    def _bounds(self) -> Indexes:
        return bounds_of(self._characters(self._index))

    def _read(self, blocks: Indexes) -> Table:
        runs = run_bounds(blocks - np.arange(len(blocks)))  # Neighbours are read together.
        spans = self._bounds[np.stack([blocks[runs[:-1]], blocks[runs[1:] - 1] + 1], axis=1)]
        index = self._index[blocks]
        starts = bounds_of(index["size"])[:-1]
        with self._file.checking():
            table = self._unpacked(self._bytes(self._name, spans.tolist()), index)
            require(
                np.array_equal(_checksums(table.cells, table.values, starts), index["checksum"])
            )
            require(np.array_equal(table.cells[starts], index["first"]))
            require(
                len(table) == index["size"].sum() and table.cell_classes().max() < self._classes
            )
        return Table(table.cells, table.values.view(self._dtype))

    def _bytes(self, name: str, spans: list[list[int]]) -> bytes:
        return pybase64.b64decode(self._file.read(name, spans, len('"')), validate=True)

    def _entries(self, content: bytes) -> Array:
        return np.frombuffer(content, _ENTRY)

    def _characters(self, index: Array) -> Array:
        characters: Array = np.bitwise_count(index["places"]).astype(np.intp) * (_BLOCK * 4 // 3)
        return characters

    def _unpacked(self, content: bytes, index: Array) -> Table:
        records = np.zeros((len(index), _BLOCK), _RECORD)
        kept = index["places"][:, None] & _PLACES > 0
        _by_place(records)[kept] = np.frombuffer(content, np.uint8).reshape(-1, _BLOCK)
        spare, size = _spare_bits(self._classes), index["size"].sum()
        records["cell"][:, 0] = (index["first"] & KEY) >> spare | index["first"] & SLOT
        numbers = records["cell"].cumsum(axis=1).ravel()[:size]
        cells = (numbers << spare) & KEY | numbers & (SLOT >> spare)
        return Table(cells, records["value"].astype(np.uint32).ravel()[:size])


class _StoredInFull(_Stored):
    """Versions 1 and 2 have whole records, and in the index a first cell and a checksum."""

    def _entries(self, content: bytes) -> Array:
        index = np.zeros(len(stored := np.frombuffer(content, _RECORD)), _ENTRY)
        cells = self._file.length(self._name) // 16
        index["first"], index["checksum"] = stored["cell"], stored["value"]
        index["size"] = np.diff(np.arange(0, cells, _OLD_BLOCK), append=cells)
        return index

    def _characters(self, index: Array) -> Array:
        characters: Array = index["size"].astype(np.intp) * 16
        return characters

    def _unpacked(self, content: bytes, index: Array) -> Table:
        records = np.frombuffer(content, _RECORD)
        return Table(records["cell"].astype(np.uint64), records["value"].astype(np.uint32))


def _spare_bits(classes: int) -> int:
    """Those of a cell's slot that so few classes never use."""
    return int(SLOT).bit_length() - max(classes - 1, 0).bit_length()


def _by_place(records: Array) -> Array:
    """The same memory, as blocks by the bytes of a record by records."""
    return records.view(np.uint8).reshape(*records.shape, -1).swapaxes(1, 2)


def _checksums(cells: Keys, values: Array, starts: Indexes) -> Array:
    sums = np.add.reduceat(cells, starts)
    folded: Array = (sums ^ (sums >> 32)).astype(np.uint32)
    return folded + np.add.reduceat(values, starts, dtype=np.uint32) * np.uint32(0x9E3779B1)
