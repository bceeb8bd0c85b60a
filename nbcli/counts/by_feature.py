"""The counts of features by class, with the totals that methods need of each view."""

from __future__ import annotations

from collections.abc import Set
from itertools import pairwise, permutations
from typing import NamedTuple

import numpy as np

from nbcli.arrays import KEY, Array, Indexes, Keys, run_bounds
from nbcli.counts.table import Table
from nbcli.features import Features
from nbcli.features.keys import VIEWS, View, moved_to, slots_of, view_bounds, views_of


class FeatureCounts(NamedTuple):
    table: Table
    totals: Array  # views by classes: the sum of the counts
    sizes: Array  # the number of distinct features in each view

    @staticmethod
    def of(table: Table, classes: int) -> FeatureCounts:
        """A table, with its totals worked out."""
        totals, sizes = np.zeros((VIEWS, classes), np.int64), np.zeros(VIEWS, np.int64)
        for view, (start, end) in enumerate(pairwise(view_bounds(table.cells).tolist())):
            cells = table.cells[start:end]
            totals[view] = np.bincount(slots_of(cells), table.values[start:end], classes)
            sizes[view] = len(run_bounds(cells & KEY)) - 1
        return FeatureCounts(table, totals, sizes)

    @property
    def views(self) -> frozenset[View]:
        """Those that have any feature."""
        return frozenset(view for view in View if self.sizes[view])

    def in_views(self, views: Set[View]) -> FeatureCounts:
        """Without the counts of any other view."""
        if self.views <= views:
            return self
        kept = np.array([view in views for view in View])
        table = self.table[kept.take(views_of(self.table.cells))]
        return FeatureCounts(table, self.totals * kept[:, None], self.sizes * kept)

    def changed(self, change: Table, sign: int) -> FeatureCounts:
        """With `change` added, or for a negative sign subtracted."""
        before = self.table.rows(change.keys())
        table, after = (
            t.plus(change) if sign > 0 else t.minus(change) for t in (self.table, before)
        )
        return self._replace(table=table)._retotalled(before, after)

    def holding_out(self, change: Table, keys: Keys) -> FeatureCounts:
        """With `change` subtracted, and good only for looking up `keys`, which must include its."""
        before = self.table.rows(keys)
        after = before.minus(change)
        return self._replace(table=after)._retotalled(before, after)

    def consistent_with(self, documents: Array) -> FeatureCounts:
        """Without what these numbers of documents by class cannot account for.

        Subtraction is inexact after pruning, and for a document that is now read otherwise.
        """
        words = self.table.in_view(View.WORDS)
        excess = words.values - documents.take(words.cell_classes())
        parts = [Table(words.cells, excess.astype(words.values.dtype))[excess > 0]]
        # A word has two counts, of which only one may have gone to zero.
        for view, twin in permutations((View.OCCURRENCES, View.WORDS)):
            words = self.table.in_view(view)
            parts.append(words[self.table.at(moved_to(twin, words.cells)) == 0])
        if not documents.all():
            parts.append(self.table[documents.take(self.table.cell_classes()) == 0])
        return self.changed(Table.total(parts), -1) if any(map(len, parts)) else self

    def _retotalled(self, before: Table, after: Table) -> FeatureCounts:
        old, new = (FeatureCounts.of(table, self.totals.shape[1]) for table in (before, after))
        totals, sizes = self.totals + new.totals - old.totals, self.sizes + new.sizes - old.sizes
        return FeatureCounts(self.table, totals, sizes)


def count_hard(features: Features, classes: Indexes, copies: Array) -> Table:
    """Count each document in the hard views so many times, which is mostly none."""
    hard = features.in_hard_views()
    counted = hard._replace(entries=hard.entries[copies.take(slots_of(hard.entries)) > 0])
    return count_features(counted, classes, copies)


def count_features(features: Features, classes: Indexes, copies: Array | None = None) -> Table:
    """Count each document under its class, `copies` times over."""
    documents = slots_of(features.entries)
    cells = (classes ^ np.arange(len(classes))).astype(np.uint64).take(documents)
    cells ^= features.entries  # which puts the class in place of the document
    table = Table.tally(cells)
    # So far every entry counts once. Repeated words and further copies are the exceptions.
    amounts = features.repeats
    if copies is not None and (copies > 1).any():
        amounts = copies.take(documents).astype(np.intp)
        amounts[: len(features.repeats)] *= features.repeats
    more = (amounts > 1).nonzero()[0]
    positions = table.cells.searchsorted(cells[more])
    np.add.at(table.values, positions, (amounts[more] - 1).astype(np.uint32))
    return table
