"""A sparse table of one value for each key and class, kept as two sorted arrays."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from nbcli.arrays import Array, Indexes, Keys, lengths_of, ranges, run_bounds
from nbcli.counts.directory import Directory
from nbcli.keys import KEY, SLOT, keys_among, slots_of, with_slots

_MANY_KEYS = 10_000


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
        """The sum of tables of counts, whose cells may be out of order or repeated."""
        # Sorting values is far quicker than sorting indexes, so a count rides along in the bits
        # of the slot that the classes leave free. The few that do not fit are added afterwards.
        classes = max(int(np.bitwise_or.reduce(table.cells) & SLOT) for table in tables)
        spare = np.uint64(int(SLOT).bit_length() - classes.bit_length())
        most = 1 << int(spare)
        packed = np.empty(sum(map(len, tables)), np.uint64)
        for table, part in zip(
            tables, np.split(packed, np.cumsum([*map(len, tables)])), strict=False
        ):
            np.bitwise_or(table.cells & KEY, (table.cells & SLOT) << spare, out=part)
            part |= np.minimum(table.values, most) - 1
        packed.sort()
        # Unsigned sums wrap around, so the differences of a running sum are still right.
        sums = np.zeros(len(packed) + 1, np.uint32)
        np.bitwise_and(packed, most - 1, out=sums[1:], casting="unsafe")
        packed ^= sums[1:]
        sums[1:] += 1
        runs = run_bounds(packed)
        cells, values = packed.take(runs[:-1]), lengths_of(sums.cumsum(out=sums).take(runs))
        del packed, sums, runs
        cells = with_slots(cells, (cells & SLOT) >> spare)
        for table in tables:
            large = table[(table.values > most).nonzero()[0]]
            np.add.at(values, cells.searchsorted(large.cells), large.values - np.uint32(most))
        return Table(cells, values)

    def keys(self) -> Keys:
        return keys_among(self.cells)

    def find(self, keys: Keys) -> tuple[Indexes, Indexes]:
        """Where each key's cells start, and how many there are."""
        if len(keys) >= _MANY_KEYS and len(self) >= _MANY_KEYS:
            self._sought += len(keys)
            if self._sought > len(self) // 4:  # by when it would have paid for itself
                return self._directory.find(keys)
        starts = self.cells.searchsorted(keys)
        if not len(self):
            return starts, starts
        lengths = (self.cells.take(starts, mode="clip") & KEY == keys).astype(np.intp)
        # Few features are in a second class, and only those need a second search.
        longer = (self.cells.take(starts + 1, mode="clip") & KEY == keys).nonzero()[0]
        lengths[longer] = self.cells.searchsorted(keys[longer] | SLOT, "right") - starts[longer]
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

    def followed_by(self, other: Table) -> Table:
        """With another table whose cells all come later."""
        return Table(np.append(self.cells, other.cells), np.append(self.values, other.values))

    def plus(self, other: Table) -> Table:
        positions, present = self._locate(other.cells)
        values = self.values.copy()
        values[positions[present]] += other.values[present]
        places, new = positions[~present], other[~present]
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
        """With class `c` as `classes[c]`, which must keep the classes in order."""
        if (classes == np.arange(len(classes))).all():
            return self
        return Table(with_slots(self.cells, classes.take(slots_of(self.cells))), self.values)

    @cached_property
    def _directory(self) -> Directory:
        return Directory(self.cells)

    def _locate(self, cells: Keys) -> tuple[Indexes, Array]:
        positions = self.cells.searchsorted(cells)
        if not len(self):
            return positions, np.zeros(len(cells), bool)
        return positions, self.cells.take(positions, mode="clip") == cells
