"""Which documents a model has learned."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nbcli.arrays import Array, Indexes, Keys, Mask, distinct
from nbcli.counts.table import Table
from nbcli.features.keys import with_slots


class Ledger(NamedTuple):
    """How many copies of each document there are under each class. Its keys are identities."""

    table: Table = Table.empty()

    @staticmethod
    def of(identities: Keys, classes: Indexes, copies: Array | int = 1) -> Ledger:
        """So many copies of each document, under its class."""
        return Ledger(Table.tally(with_slots(identities, classes).repeat(copies)))

    @staticmethod
    def total(parts: Sequence[Ledger]) -> Ledger:
        """With the copies of all the parts."""
        return Ledger(Table.total([part.table for part in parts]))

    @property
    def size(self) -> int:
        """Counting every copy."""
        return int(self.table.values.sum())

    def knows(self, identities: Keys) -> Mask:
        """Under any class."""
        known: Mask = self.table.covering(identities).find(identities)[1] > 0
        return known

    def copies(self, identities: Keys, classes: Indexes) -> Array:
        """How many of each document there are under the given class."""
        return self.table.at(with_slots(identities, classes))

    def entries(self, identities: Keys) -> Table:
        """What it says of these documents, in the order of their identities."""
        return self.table.rows(distinct(identities))

    def matching(self, identities: Keys, classes: Indexes) -> Table:
        """A learned copy for each of these documents while they last, of its own class if any.

        A class of -1 is one that the ledger does not have.
        """
        held, given = self.entries(identities), np.sort(identities)
        own = Ledger.of(identities[classes >= 0], classes[classes >= 0]).table.at(held.cells)
        own = np.minimum(own, held.values).astype(np.intp)
        keys, spare = held.cell_keys(), held.values - own
        wanted = given.searchsorted(keys, "right") - given.searchsorted(keys)
        wanted -= np.repeat(*Table(held.cells, own).by_key())
        before = spare.cumsum() - spare
        wanted -= before - before[keys.searchsorted(keys)]
        copies = own + wanted.clip(0, spare)
        return Table(held.cells, copies.astype(np.uint32))[copies > 0]

    def plus(self, other: Ledger) -> Ledger:
        """With the other's copies too."""
        return Ledger(self.table.plus(other.table))

    def minus(self, other: Ledger) -> Ledger:
        """Without the other's copies."""
        return Ledger(self.table.minus(other.table))

    def relabelled(self, classes: Indexes) -> Ledger:
        """With class `c` as `classes[c]`."""
        return Ledger(self.table.relabelled(classes))
