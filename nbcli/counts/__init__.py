"""Everything that is counted about labelled documents.

Counts add and subtract exactly, in any order and any grouping.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nbcli.arrays import Array, Indexes, Keys, by_group
from nbcli.counts.by_feature import FeatureCounts, count_features, count_hard
from nbcli.counts.ledger import Ledger
from nbcli.counts.table import Table
from nbcli.counts.vectors import VectorSums
from nbcli.counts.vocabulary import Vocabulary
from nbcli.documents.labels import class_names, class_numbers
from nbcli.features import Features
from nbcli.features.keys import View

if TYPE_CHECKING:
    from nbcli.counts.columns import Columns
    from nbcli.documents.parsed import ParsedBatch


class Counts(NamedTuple):
    labels: Sequence[str]  # in the order of `class_names`
    documents: Array  # by class
    features: FeatureCounts
    ledger: Ledger
    hard: Ledger  # the documents that are counted in the hard views
    columns: Columns | None
    # Classifying has no use for them, so they are read and joined only on demand.
    spellings: tuple[Callable[[], Vocabulary], ...] = ()
    vectors: VectorSums | None = None

    @staticmethod
    def empty() -> Counts:
        """Of no documents and no classes."""
        features = FeatureCounts.of(Table.empty(), 0)
        return Counts([], np.zeros(0, np.int64), features, Ledger(), Ledger(), None)

    @property
    def size(self) -> int:
        """The number of documents."""
        return int(self.documents.sum())

    @property
    def words(self) -> Array:
        """The number of plain words in each class."""
        words: Array = self.features.totals[View.OCCURRENCES]
        return words

    @property
    def vocabulary_size(self) -> int:
        """The number of distinct plain words."""
        return int(self.features.sizes[View.OCCURRENCES])

    @property
    def feature_count(self) -> int:
        """A plain word is one feature, though it has two counts."""
        return int(self.features.sizes.sum()) - self.vocabulary_size

    @property
    def has_only_columns(self) -> bool:
        """Whether the documents are rows without a word of text."""
        return self.columns is not None and not self.words.any()

    def vocabulary(self) -> Vocabulary:
        """The spellings of the plain words."""
        parts = [read() for read in self.spellings]
        return parts[0] if len(parts) == 1 else Vocabulary.union(parts)

    def hard_copies(self, documents: ParsedBatch) -> Array:
        """How many times each of these learned documents counts as hard."""
        classes = class_numbers(documents.labels, self.labels)
        return self.hard.copies(documents.digests(), classes)

    def plus(self, other: Counts) -> Counts:
        """With more documents, of any classes."""
        labels = class_names(other.labels, settled=self.labels)
        mine, theirs = self.with_labels(labels), other.with_labels(labels)
        return mine._changed(theirs, +1)._replace(
            features=mine.features.changed(theirs.features.table, +1),
            ledger=mine.ledger.plus(theirs.ledger),
            hard=mine.hard.plus(theirs.hard),
            spellings=self.spellings + other.spellings,
        )

    def minus(self, other: Counts) -> Counts:
        """Take out documents that are among these. A class left with none is dropped."""
        left = self._changed(theirs := other.with_labels(self.labels), -1)
        features = self.features.changed(theirs.features.table, -1)
        return left._replace(
            features=features.consistent_with(left.documents),
            ledger=self.ledger.minus(theirs.ledger),
            hard=self.hard.minus(theirs.hard),
        ).with_labels([self.labels[c] for c in left.documents.nonzero()[0].tolist()])

    def holding_out(self, other: Counts, keys: Keys) -> Counts:
        """A cheap `minus` that keeps every class and is good only for looking up `keys`."""
        left = self._changed(theirs := other.with_labels(self.labels), -1)
        return left._replace(features=self.features.holding_out(theirs.features.table, keys))

    def with_labels(self, labels: Sequence[str]) -> Counts:
        """With classes added, or empty ones dropped."""
        return self.regrouped(labels, class_numbers(self.labels, labels))

    def regrouped(self, labels: Sequence[str], places: Indexes) -> Counts:
        """With class `c` as `labels[places[c]]`. Classes that meet are added up."""
        if len(labels) == len(places) and (places == np.arange(len(labels))).all():
            return self._replace(labels=labels)
        table, totals, sizes = self.features
        return Counts(
            labels,
            by_group(self.documents, places, len(labels)),
            FeatureCounts(
                table.relabelled(places), by_group(totals.T, places, len(labels)).T, sizes
            ),
            self.ledger.relabelled(places),
            self.hard.relabelled(places),
            self.columns and self.columns.regrouped(places.clip(0).tolist()),
            self.spellings,
            self.vectors and self.vectors.regrouped(len(labels), places),
        )

    def _changed(self, other: Counts, sign: int = 1) -> Counts:
        """With the other's documents, columns and vectors added or subtracted; not its tables."""
        columns, vectors = self.columns or other.columns, self.vectors or other.vectors
        if self.columns and other.columns:
            columns = self.columns.changed(other.columns, sign)
        if self.vectors and other.vectors:
            vectors = self.vectors.changed(other.vectors, sign)
        documents = self.documents + sign * other.documents
        return self._replace(documents=documents, columns=columns, vectors=vectors)


def total(parts: Sequence[Counts]) -> Counts:
    """The sum of many counts; quicker than `plus` for large ones."""
    labels = class_names(label for part in parts for label in part.labels)
    parts = [part.with_labels(labels) for part in parts]
    return reduce(Counts._changed, parts)._replace(
        features=FeatureCounts.of(Table.total([p.features.table for p in parts]), len(labels)),
        ledger=Ledger.total([part.ledger for part in parts]),
        hard=Ledger.total([part.hard for part in parts]),
        spellings=(Vocabulary.union(read() for p in parts for read in p.spellings).itself,),
    )


def count(
    batch: ParsedBatch,
    features: Features,
    copies: Indexes | None = None,
    hard: Array | None = None,
) -> Counts:
    """The counts of labelled documents that have these features, without spellings.

    `hard` says how many times each counts as hard.
    """
    labels = class_names(batch.labels)
    classes = class_numbers(batch.labels, labels)
    rows = np.arange(len(batch)).repeat(1 if copies is None else copies)
    columns = None
    if batch.categories() or batch.numbers():
        from nbcli.counts.columns import Columns

        numbers = {name: values[rows] for name, values in batch.numbers().items()}
        categories = {n: c._replace(codes=c.codes[rows]) for n, c in batch.categories().items()}
        columns = Columns.of(numbers, categories, classes[rows])
    vectors = None
    if batch.vectors is not None:
        vectors = VectorSums.of(batch.vectors[rows], classes[rows], len(labels))
    table, hard_ledger = count_features(features.in_ordinary_views(), classes, copies), Ledger()
    if hard is not None and hard.any():
        table = table.plus(count_hard(features, classes, hard))
        hard_ledger = Ledger.of(batch.digests(), classes, hard)
    return Counts(
        labels,
        np.bincount(classes[rows], minlength=len(labels)),
        FeatureCounts.of(table, len(labels)),
        Ledger.of(batch.digests()[rows], classes[rows]),
        hard_ledger,
        columns,
        vectors=vectors,
    )
