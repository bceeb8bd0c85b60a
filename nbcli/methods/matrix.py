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
    bounds_of,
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
        self, keys: Keys, classes: int, cell_features: Indexes, cell_classes: Indexes, values: Array
    ) -> None:
        self.keys, self.classes = keys, classes
        self.cell_features, self.cell_classes = cell_features, cell_classes
        self.cell_views = views_of(keys).take(cell_features)
        self.cell_counts: Floats = values.astype(float)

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
        """For each feature, the sum of its cells' values."""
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


class Lookup:
    """Where a table has the counts of some sorted, distinct keys."""

    def __init__(self, table: Table, keys: Keys, classes: int) -> None:
        self.table, self.keys, self.classes = table.covering(keys), keys, classes
        self._starts, self._lengths = self.table.find(keys)
        self.known: Mask = self._lengths > 0

    def block(self, places: Indexes) -> FeatureBlock:
        """The counts of the keys at these places."""
        lengths = self._lengths.take(places)
        cells = self.table[ranges(self._starts.take(places), lengths)]
        features = np.arange(len(places)).repeat(lengths)
        keys = self.keys.take(places)
        return FeatureBlock(keys, self.classes, features, cells.cell_classes(), cells.values)

    def weights(
        self, run: slice, weigh: Weigher, width: int, known_only: bool, dtype: type
    ) -> Array:
        """For a run of the keys, as keys by width."""
        is_weighed = self.known[run] | (not known_only)
        chosen = is_weighed.nonzero()[0]
        block = self.block(chosen + run.start)
        return _spread(weigh(block), block, chosen, (len(is_weighed), width), dtype)


class LabelLookup(Lookup):
    """Where the classes are sets of labels: the counts with one label, and without it."""

    def __init__(self, table: Table, keys: Keys, classes: int) -> None:
        super().__init__(table, keys, classes)
        self._cells, self.classes = self.block(np.arange(len(keys))), 2
        self._by_set = self._cells.cell_classes.astype(np.uint16).argsort(kind="stable")
        self._set_bounds = bounds_of(np.bincount(self._cells.cell_classes, minlength=classes))
        # Most features never came with a given label. Among those, all of one view and total count
        # weigh the same, so each such group is weighed once.
        totals = views_of(keys) << 48 | self._cells.seen.astype(np.int64)
        _, self._firsts, self._groups = np.unique(totals, return_index=True, return_inverse=True)

    def choose(self, sets: Indexes) -> None:
        """Turn to the label that these sets have."""
        own = self._by_set[ranges(self._set_bounds[sets], lengths_of(self._set_bounds)[sets])]
        features, counts = self._cells.cell_features[own], self._cells.cell_counts[own]
        self._with_label = np.bincount(features, counts, len(self.keys))

    def weights(
        self, run: slice, weigh: Weigher, width: int, known_only: bool, dtype: type
    ) -> Array:
        rows = self._groups[run] - (lowest := self._groups[run].min())
        groups = self._firsts[lowest : lowest + rows.max() + 1]
        own = (self._with_label[run] > 0).nonzero()[0]
        rows[own] = np.arange(len(own)) + len(groups)
        places = np.append(groups, own + run.start)
        inside = np.append(np.zeros(len(groups)), self._with_label[run][own])
        chosen = (self.known[places] | (not known_only)).nonzero()[0]
        counts = np.stack([inside, self._cells.seen[places] - inside], axis=1)[chosen]
        features, sides = counts.nonzero()
        block = FeatureBlock(self.keys[places[chosen]], 2, features, sides, counts[features, sides])
        weights = _spread(weigh(block), block, chosen, (len(places), width), dtype)
        by_feature: Array = weights.take(rows, axis=0)
        return by_feature


def _spread(
    found: Array | CellWeights,
    block: FeatureBlock,
    rows: Indexes,
    shape: tuple[int, int],
    dtype: type,
) -> Array:
    """A block's weights in these rows of an array of zeros."""
    if not isinstance(found, CellWeights):
        weights = np.zeros(shape, found.dtype)
        weights[rows] = found.T
        return weights
    weights, width = np.zeros(shape, dtype), shape[1]
    places = rows.take(block.cell_features) * width + block.cell_classes
    for number, values in enumerate(found.by_cell):
        weights.reshape(-1)[number * block.classes :][places] = values
    for column, shared in enumerate(found.by_feature, width - len(found.by_feature)):
        weights[:, column][rows] = shared
    return weights


def look_up(table: Table, keys: Keys, classes: int) -> Floats:
    """A table's values for these keys, as classes by keys."""
    return Lookup(table, keys, classes).block(np.arange(len(keys))).counts


class Match:
    """A batch's features, looked up in the counts."""

    def __init__(self, features: Features, counts: Counts, labels: int = 0) -> None:
        """Where the classes are sets, `labels` says how many labels they are made of."""
        self.features = features
        keys = features.entries & KEY
        self.bounds = run_bounds(keys)
        self.keys = keys.take(self.bounds[:-1])
        self.owners = features.entries.astype(np.int32)
        self.owners &= SLOTS - 1
        kind = LabelLookup if labels else Lookup
        self.lookup = kind(counts.features.table, self.keys, len(counts.labels))
        self.table, self.classes = self.lookup.table, self.lookup.classes
        self.view_bounds: list[int] = view_bounds(self.keys).tolist()
        self.is_small = len(keys) * (labels or self.classes) < _WORTH_SCIPY
        self._matrices: dict[range, FeatureMatrix] = {}

    def __getitem__(self, view: View) -> FeatureMatrix:
        return self._matrix(range(view, view + 1))

    def has(self, view: View) -> bool:
        """Whether the batch has any feature in the view."""
        return self.view_bounds[view + 1] > self.view_bounds[view]

    def each(self, views: Sequence[View]) -> list[FeatureMatrix]:
        """Those of the views in which the batch has any feature."""
        return [self[view] for view in views if self.has(view)]

    def together(self, views: Sequence[View]) -> list[FeatureMatrix]:
        """Like `each` for consecutive views, but as one where the steps cost more than the sums."""
        if not (self.is_small and len(views) > 1 and len(self.keys)):
            return self.each(views)
        return [self._matrix(range(views[0], views[-1] + 1))]

    @cached_property
    def familiarity(self) -> Floats:
        """The share of each document's words and pairs that are known."""
        words, pairs = self[View.WORDS], self[View.PAIRS]
        known, every = words.known_features + pairs.known_features, words.features + pairs.features
        familiarity: Floats = known / np.maximum(every, 1)
        return familiarity

    def _matrix(self, views: range) -> FeatureMatrix:
        if views not in self._matrices:
            self._matrices[views] = FeatureMatrix(self, views)
        return self._matrices[views]


def label_matches(features: Features, counts: Counts, has: Mask) -> Iterator[Match]:
    """The features, matched with each label's counts in turn. Each is good only until the next.

    `has` says which of the sets has which of the labels.
    """
    match = Match(features, counts, has.shape[1])
    assert isinstance(match.lookup, LabelLookup)
    for own in has.T:
        match.lookup.choose(own.nonzero()[0])
        yield match


class FeatureMatrix:
    """The distinct features of some views, and the entries that put them in documents.

    Each view of each document is an owner of entries; with one view, the owners are the documents.
    """

    def __init__(self, match: Match, views: range) -> None:
        self._lookup, self._is_small = match.lookup, match.is_small
        self.views = slice(views.start, views.stop)
        self._first, last = match.view_bounds[views.start], match.view_bounds[views.stop]
        self.documents = match.features.documents
        self.keys = match.keys[self._first : last]
        self.known = match.lookup.known[self._first : last]
        entries = slice(match.bounds.item(self._first), match.bounds.item(last))
        self.bounds = match.bounds[self._first : last + 1] - entries.start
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
        """How many each owner has that the model knows."""
        is_known = self.known.repeat(lengths_of(self.bounds))
        return np.bincount(self.owners, is_known, self._owner_count)

    def unit_length(self, amounts: Floats) -> Floats:
        """The entries' amounts, scaled so that each owner's have a length of at most 1."""
        squares = np.maximum(np.bincount(self.owners, amounts**2), 1)
        scaled: Floats = amounts / np.sqrt(squares)[self.owners]
        return scaled

    def weights(
        self, weigh: Weigher, width: int, known_only: bool = True, dtype: type = np.float64
    ) -> Iterator[tuple[int, Array]]:
        """For runs of features: the first one's number, and their weights as features by width."""
        step = max(_BLOCK_VALUES // self._lookup.classes, _LEAST_FEATURES)
        for first in range(0, len(self), step):
            run = slice(self._first + first, self._first + min(first + step, len(self)))
            yield first, self._lookup.weights(run, weigh, width, known_only, dtype)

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
        if self._is_small:
            terms, width = weights.T.repeat(lengths_of(bounds), axis=1), weights.shape[1]
            terms = terms if amounts is None else terms * amounts[entries]
            places = np.arange(width)[:, None] + owners * np.intp(width)
            np.add.at(sums.reshape(-1), places.reshape(-1), terms.reshape(-1))
            return
        from scipy.sparse import csc_array

        # With many classes a run is short, and touches few of the documents.
        is_sparse = len(owners) < 2 * len(sums)
        touched, owners = np.unique(owners, return_inverse=True) if is_sparse else (..., owners)
        factors = np.ones(len(owners), weights.dtype) if amounts is None else amounts[entries]
        parts = factors, owners, (bounds - bounds[0]).astype(np.int32)
        height = len(sums[touched, 0])
        sums[touched] += csc_array(parts, shape=(height, len(weights))) @ weights
