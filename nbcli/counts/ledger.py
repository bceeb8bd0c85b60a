"""Which documents a model has learned."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from nbcli.arrays import Array, Indexes, Keys, Mask, distinct
from nbcli.counts.table import Table
from nbcli.features.keys import with_slots


class Ledger(NamedTuple):
    """How many copies of each document there are under each class. Its keys are identities."""

    table: Table = Table.empty()

    @staticmethod
    def of(identities: Keys, classes: Indexes, copies: Array | int = 1) -> Ledger:
        return Ledger(Table.tally(with_slots(identities, classes).repeat(copies)))

    @staticmethod
    def total(parts: Sequence[Ledger]) -> Ledger:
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
        return self.table.at(with_slots(identities, classes))

    def entries(self, identities: Keys) -> Table:
        """What it says of these documents, in the order of their identities."""
        return self.table.rows(distinct(identities))

    def plus(self, other: Ledger) -> Ledger:
        return Ledger(self.table.plus(other.table))

    def minus(self, other: Ledger) -> Ledger:
        return Ledger(self.table.minus(other.table))

    def relabelled(self, classes: Indexes) -> Ledger:
        return Ledger(self.table.relabelled(classes))
