"""A batch's features, matched with their counts: a sparse matrix to multiply by."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from nbcli.arrays import (
    KEY,
    SLOTS,
    Array,
    Floats,
    Indexes,
    Keys,
    Mask,
    lengths_of,
    ranges,
    run_bounds,
)
from nbcli.counts import Counts
from nbcli.counts.table import Table
from nbcli.features import Features
from nbcli.features.keys import View, view_bounds, views_of

_BLOCK_VALUES = 1 << 17  # weights worked out at a time, to stay in the processor's cache
_LEAST_FEATURES = 64
_WORTH_SCIPY = 1 << 19  # products that repay its import


class FeatureBlock:
    """Some features, and how often each was seen: a cell for each class that has had it."""

    def __init__(
        self, table: Table, keys: Keys, starts: Indexes, lengths: Indexes, classes: int
    ) -> None:
        self.keys, self.classes = keys, classes
        cells = table[ranges(starts, lengths)]
        self.cell_features = np.arange(len(keys)).repeat(lengths)
        self.cell_classes, self.cell_views = cells.cell_classes(), views_of(cells.cells)
        self.cell_counts: Floats = cells.values.astype(float)

    @cached_property
    def counts(self) -> Floats:
        """As classes by features."""
        counts = np.zeros((self.classes, len(self.keys)))
        counts[self.cell_classes, self.cell_features] = self.cell_counts
        return counts

    @cached_property
    def seen(self) -> Floats:
        """In all classes together."""
        return self.summed(self.cell_counts)

    def summed(self, by_cell: Floats) -> Floats:
        return np.bincount(self.cell_features, by_cell, len(self.keys))

    def values_in(self, table: Table) -> Floats:
        """Another table's values for these features, as classes by features."""
        return look_up(table, self.keys, self.classes)


class CellWeights(NamedTuple):
    """Weights that are zero wherever a class has never had the feature, as most are.

    Each array of `by_cell` stands for a value for every class, and those of `by_feature` follow.
    """

    by_cell: Sequence[Floats]
    by_feature: Sequence[Floats | float]


Weigher: TypeAlias = Callable[[FeatureBlock], "Array | CellWeights"]


def look_up(table: Table, keys: Keys, classes: int) -> Floats:
    """A table's values for these keys, as classes by keys."""
    table = table.covering(keys)
    return FeatureBlock(table, keys, *table.find(keys), classes).counts


class Match:
    """A batch's features, looked up in the counts."""

    def __init__(self, features: Features, counts: Counts) -> None:
        self.features = features
        self.classes = len(counts.labels)
        keys = features.entries & KEY
        self.bounds = run_bounds(keys)
        self.keys = keys.take(self.bounds[:-1])
        self.owners = features.entries.astype(np.int32)
        self.owners &= SLOTS - 1
        self.table = counts.features.table.covering(self.keys)
        self.starts, self.lengths = self.table.find(self.keys)
        self.view_bounds: list[int] = view_bounds(self.keys).tolist()
        self.is_small = len(self.owners) * self.classes < _WORTH_SCIPY
        self._matrices: dict[View, FeatureMatrix] = {}

    def __getitem__(self, view: View) -> FeatureMatrix:
        if view not in self._matrices:
            self._matrices[view] = FeatureMatrix(self, range(view, view + 1))
        return self._matrices[view]

    def has(self, view: View) -> bool:
        return self.view_bounds[view + 1] > self.view_bounds[view]

    def each(self, views: Sequence[View]) -> list[FeatureMatrix]:
        """Those of the views in which the batch has any feature."""
        return [self[view] for view in views if self.has(view)]

    def together(self, views: Sequence[View]) -> list[FeatureMatrix]:
        """Like `each` for consecutive views, but as one where the steps cost more than the sums."""
        if not (self.is_small and len(views) > 1 and len(self.keys)):
            return self.each(views)
        return [FeatureMatrix(self, range(views[0], views[-1] + 1))]

    @cached_property
    def familiarity(self) -> Floats:
        """The share of each document's words and pairs that are known."""
        views = self[View.WORDS], self[View.PAIRS]
        known, every = sum(v.known_features for v in views), sum(v.features for v in views)
        shares: Floats = known / np.maximum(every, 1)
        return shares


class FeatureMatrix:
    """The distinct features of some views, and the entries that put them in documents.

    Each view of each document is an owner of entries; with one view, the owners are the documents.
    """

    def __init__(self, match: Match, views: range) -> None:
        self._table, self._classes, self._is_small = match.table, match.classes, match.is_small
        self.views = slice(views.start, views.stop)
        first, last = match.view_bounds[views.start], match.view_bounds[views.stop]
        self.documents = match.features.documents
        self.keys = match.keys[first:last]
        self._starts, self._lengths = match.starts[first:last], match.lengths[first:last]
        self.known: Mask = self._lengths > 0
        entries = slice(match.bounds[first], match.bounds[last])
        self.bounds = match.bounds[first : last + 1] - entries.start
        self.owners = match.owners[entries]
        self.repeats = match.features.repeats[entries]
        if len(views) > 1:
            view_numbers = views_of(match.features.entries[entries]) - views.start
            self.owners = self.owners * len(views) + view_numbers
        self._owner_count = self.documents * len(views)

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def features(self) -> Array:
        """How many each owner has."""
        return np.bincount(self.owners, minlength=self._owner_count)

    @cached_property
    def known_features(self) -> Floats:
        is_known = self.known.repeat(lengths_of(self.bounds))
        return np.bincount(self.owners, is_known, self._owner_count)

    def weights(
        self,
        weigh: Weigher,
        width: int,
        known_only: bool = True,
        dtype: type = np.float64,
    ) -> Iterator[tuple[int, Array]]:
        """For runs of features: the first one's number, and their weights as features by width."""
        step = max(_BLOCK_VALUES // self._classes, _LEAST_FEATURES)
        for first in range(0, len(self), step):
            run = slice(first, first + step)
            chosen = (self.known[run] | (not known_only)).nonzero()[0]
            places = chosen + first
            starts, lengths = self._starts.take(places), self._lengths.take(places)
            block = FeatureBlock(
                self._table, self.keys.take(places), starts, lengths, self._classes
            )
            found, shape = weigh(block), (len(self.keys[run]), width)
            if not isinstance(found, CellWeights):
                weights = np.zeros(shape, found.dtype)
                weights[chosen] = found.T
                yield first, weights
                continue
            weights = np.zeros(shape, dtype)
            places = chosen.take(block.cell_features) * width + block.cell_classes
            for number, values in enumerate(found.by_cell):
                weights.reshape(-1)[number * self._classes :][places] = values
            for column, shared in enumerate(found.by_feature, width - len(found.by_feature)):
                weights[:, column][chosen] = shared
            yield first, weights

    def sums(
        self,
        weigh: Weigher,
        width: int,
        amounts: Array | None = None,
        known_only: bool = True,
        dtype: type = np.float64,
    ) -> Array:
        """Add up weights for each owner, as owners by width. An entry counts `amounts`."""
        sums: Array = np.zeros((self._owner_count, width), dtype)
        for first, weights in self.weights(weigh, width, known_only, dtype):
            sums = sums.astype(np.result_type(sums, weights), copy=False)
            self._add_products(sums, first, weights, amounts)
        return sums

    def _add_products(self, sums: Array, first: int, weights: Array, amounts: Array | None) -> None:
        bounds = self.bounds[first : first + len(weights) + 1]
        entries = slice(bounds[0], bounds[-1])
        owners: Array = self.owners[entries]
        factors = np.ones(len(owners), weights.dtype) if amounts is None else amounts[entries]
        if self._is_small:
            width = weights.shape[1]
            terms = weights.repeat(lengths_of(bounds), axis=0) * factors[:, None]
            places = owners[:, None] * np.intp(width) + np.arange(width)
            np.add.at(sums.reshape(-1), places.reshape(-1), terms.reshape(-1))
            return
        from scipy.sparse import csc_array

        # With many classes a run is short, and touches few of the documents.
        is_sparse = len(owners) < 2 * len(sums)
        touched, owners = np.unique(owners, return_inverse=True) if is_sparse else (..., owners)
        parts = factors, owners, (bounds - bounds[0]).astype(np.int32)
        height = len(sums[touched, 0])
        sums[touched] += csc_array(parts, shape=(height, len(weights))) @ weights
