"""A sparse table of one value for each key and class, kept as two sorted arrays."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from nbcli.arrays import (
    KEY,
    SLOTS,
    Array,
    Indexes,
    Keys,
    bounds_of,
    distinct,
    lengths_of,
    ranges,
    run_bounds,
)
from nbcli.features.keys import View, keys_among, slots_of, view_slice, with_slots

_LEAST_DIRECTORY = 1 << 16  # cells; fewer stay in the processor's cache


class Table:
    """Values are counts, or for a fitted model weights. A table never changes once made."""

    _sought = 0

    def __init__(self, cells: Keys, values: Array) -> None:
        self.cells = cells
        self.values = values

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, chosen: slice | Array) -> Table:
        return Table(self.cells[chosen], self.values[chosen])

    @staticmethod
    def empty() -> Table:
        return Table(np.zeros(0, np.uint64), np.zeros(0, np.uint32))

    @staticmethod
    def tally(cells: Keys) -> Table:
        """Count how often each cell is named."""
        if (cells[1:] < cells[:-1]).any():
            cells = np.sort(cells)
        runs = run_bounds(cells)
        return Table(cells.take(runs[:-1]), lengths_of(runs).astype(np.uint32))

    @staticmethod
    def total(tables: Sequence[Table]) -> Table:
        """The sum of tables, whose cells may be out of order or repeated."""
        cells = np.concatenate([table.cells for table in tables])
        order = cells.argsort(kind="stable")  # which merges the runs that are in order already
        cells, values = cells.take(order), np.concatenate([t.values for t in tables]).take(order)
        starts = run_bounds(cells)[:-1]
        return Table(cells.take(starts), np.add.reduceat(values, starts, dtype=values.dtype))

    def keys(self) -> Keys:
        """Each key once."""
        return keys_among(self.cells)

    def cell_keys(self) -> Keys:
        """The key of each cell."""
        return self.cells & KEY

    def cell_classes(self) -> Indexes:
        """The class of each cell."""
        return slots_of(self.cells)

    def in_view(self, view: View) -> Table:
        """Just the cells of one view."""
        return self[view_slice(self.cells, view)]

    def by_key(self) -> tuple[Array, Indexes]:
        """For each key, its values summed over the classes, and how many cells it has."""
        runs = run_bounds(self.cell_keys())
        return np.add.reduceat(self.values, runs[:-1]), lengths_of(runs)

    def find(self, keys: Keys) -> tuple[Indexes, Indexes]:
        """Where each key's cells start, and how many there are."""
        starts = self._search(keys)
        if not len(self):
            return starts, starts
        lengths = (self.cells.take(starts, mode="clip") & KEY == keys).astype(np.intp)
        # Few features are in a second class, and only those need a second search.
        longer = (self.cells.take(starts + 1, mode="clip") & KEY == keys).nonzero()[0]
        lengths[longer] = self._search(keys[longer] + np.uint64(SLOTS)) - starts[longer]
        return starts, lengths

    def covering(self, keys: Keys) -> Table:
        """A table in memory that holds at least these keys' cells."""
        return self

    def rows(self, keys: Keys) -> Table:
        """Just the cells of these sorted, distinct keys."""
        table = self.covering(keys)
        return table[ranges(*table.find(keys))]

    def at(self, cells: Keys) -> Array:
        """The values of these cells; zero where the table has none."""
        positions, present = self._locate(cells)
        values = np.zeros(len(cells), self.values.dtype)
        values[present] = self.values[positions[present]]
        return values

    def plus(self, other: Table) -> Table:
        """The sum of two tables; quicker than `total` when the other is small."""
        if not len(other):
            return self
        positions, present = self._locate(other.cells)
        values, places, new = self.values.copy(), positions[~present], other[~present]
        values[positions[present]] += other.values[present]
        return Table(
            np.insert(self.cells, places, new.cells), np.insert(values, places, new.values)
        )

    def minus(self, other: Table) -> Table:
        """A count stops at zero, and its cell is then dropped."""
        positions, present = self._locate(other.cells)
        positions, values = positions[present], self.values.copy()
        values[positions] -= np.minimum(values[positions], other.values[present])
        return Table(self.cells, values)[values != 0]

    def relabelled(self, classes: Indexes) -> Table:
        """With class `c` as `classes[c]`. Classes that meet are added up."""
        if (classes == np.arange(len(classes))).all():
            return self
        moved = Table(with_slots(self.cells, classes.take(self.cell_classes())), self.values)
        return moved if (np.diff(classes[classes >= 0]) > 0).all() else Table.total([moved])

    def _search(self, keys: Keys) -> Indexes:
        """A binary search, until the table has had enough of them to repay a directory."""
        cells, self._sought = self.cells, self._sought + len(keys)
        if len(cells) < _LEAST_DIRECTORY or self._sought < len(cells) // 4:
            return cells.searchsorted(keys)
        starts = self._directory.take(self._buckets(keys), mode="clip").astype(np.intp)
        for step in 4, 2, 1:
            starts += (cells[step - 1 :].take(starts, mode="clip") < keys) * step
        further = (cells.take(starts, mode="clip") < keys).nonzero()[0]
        starts[further] = cells.searchsorted(keys.take(further))
        return starts

    @cached_property
    def _directory(self) -> Array:
        return bounds_of(np.bincount(self._buckets(self.cells))).astype(np.uint32)

    def _buckets(self, keys: Keys) -> Indexes:
        """Hashes are even, so a key's top bits say where it is to within a few cells."""
        return (keys >> np.uint64(64 - len(self).bit_length())).view(np.int64)

    def _locate(self, cells: Keys) -> tuple[Indexes, Array]:
        positions = self.cells.searchsorted(cells)
        if not len(self):
            return positions, np.zeros(len(cells), bool)
        return positions, self.cells.take(positions, mode="clip") == cells


class LazyTable(Table):
    """Made whole only when something asks for all of it."""

    @cached_property
    def _whole(self) -> Table:
        raise NotImplementedError

    @property
    def cells(self) -> Keys:  # type: ignore[override]
        return self._whole.cells

    @property
    def values(self) -> Array:  # type: ignore[override]
        return self._whole.values


class RegroupedTable(LazyTable):
    """Another table `relabelled`, as far as it is needed."""

    def __init__(self, table: Table, classes: Indexes) -> None:
        self._table, self._classes = table, classes

    def covering(self, keys: Keys) -> Table:
        if len(self._table) < 3 * len(keys):
            return self._whole
        return self._table.rows(distinct(keys)).relabelled(self._classes)

    @cached_property
    def _whole(self) -> Table:
        return self._table.relabelled(self._classes)
