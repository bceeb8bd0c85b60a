"""The accumulator: everything that is counted about labelled documents.

Counts add and subtract exactly, in any order and any grouping.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nbcli.arrays import Array, Indexes, Keys
from nbcli.counts.by_feature import FeatureCounts, count_features, count_hard
from nbcli.counts.ledger import Ledger
from nbcli.counts.table import Table
from nbcli.counts.vectors import VectorSums
from nbcli.counts.vocabulary import LazyUnion, Vocabulary
from nbcli.documents import Schema
from nbcli.documents.labels import class_names, class_numbers
from nbcli.features import Features
from nbcli.features.keys import VIEWS, View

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
    # Classifying has no use for the spellings, so they are read only on demand.
    vocabulary: Callable[[], Vocabulary] = Vocabulary.empty
    vectors: VectorSums | None = None

    @staticmethod
    def empty() -> Counts:
        features = FeatureCounts.of(Table.empty(), 0)
        return Counts([], np.zeros(0, np.int64), features, Ledger(), Ledger(), None)

    @property
    def size(self) -> int:
        return int(self.documents.sum())

    @property
    def words(self) -> Array:
        """The number of plain words in each class."""
        words: Array = self.features.totals[View.OCCURRENCES]
        return words

    @property
    def vocabulary_size(self) -> int:
        return int(self.features.sizes[View.OCCURRENCES])

    @property
    def feature_count(self) -> int:
        """A plain word is one feature, though it has two counts."""
        return int(self.features.sizes.sum()) - self.vocabulary_size

    @property
    def has_only_columns(self) -> bool:
        """Whether the documents are rows without a word of text."""
        return self.columns is not None and not self.words.any()

    def marks_of(self, documents: ParsedBatch) -> Array:
        """How many times each of these learned documents counts as hard."""
        classes = class_numbers(documents.labels, self.labels)
        return self.hard.copies(documents.digests(), classes)

    def plus(self, other: Counts) -> Counts:
        labels = class_names(other.labels, settled=self.labels)
        mine, theirs = self.with_labels(labels), other.with_labels(labels)
        return Counts(
            labels,
            mine.documents + theirs.documents,
            mine.features.changed(theirs.features.table, +1),
            mine.ledger.plus(theirs.ledger),
            mine.hard.plus(theirs.hard),
            _columns_changed(mine.columns, theirs.columns, +1),
            LazyUnion(self.vocabulary, other.vocabulary),
            _vectors_changed(mine.vectors, theirs.vectors, +1),
        )

    def minus(self, other: Counts) -> Counts:
        """Take out documents that are among these. A class left with none is dropped."""
        theirs = other.with_labels(self.labels)
        documents = self.documents - theirs.documents
        left = self._replace(
            documents=documents,
            features=self.features.changed(theirs.features.table, -1).fitting(documents),
            ledger=self.ledger.minus(theirs.ledger),
            hard=self.hard.minus(theirs.hard),
            columns=_columns_changed(self.columns, theirs.columns, -1),
            vectors=_vectors_changed(self.vectors, theirs.vectors, -1),
        )
        return left.with_labels([self.labels[c] for c in left.documents.nonzero()[0].tolist()])

    def holding_out(self, other: Counts, keys: Keys) -> Counts:
        """A cheap `minus` that keeps every class and is good only for looking up `keys`."""
        theirs = other.with_labels(self.labels)
        return self._replace(
            documents=self.documents - theirs.documents,
            features=self.features.holding_out(theirs.features.table, keys),
            columns=_columns_changed(self.columns, theirs.columns, -1),
            vectors=_vectors_changed(self.vectors, theirs.vectors, -1),
        )

    def with_labels(self, labels: Sequence[str]) -> Counts:
        """With classes added, or empty ones dropped."""
        return self.regrouped(labels, class_numbers(self.labels, labels))

    def regrouped(self, labels: Sequence[str], places: Indexes) -> Counts:
        """With class `c` as `labels[places[c]]`. Classes that meet are added up."""
        if len(labels) == len(places) and (places == np.arange(len(labels))).all():
            return self._replace(labels=labels)
        kept = places >= 0
        documents = np.zeros(len(labels), np.int64)
        totals = np.zeros((VIEWS, len(labels)), np.int64)
        np.add.at(documents, places[kept], self.documents[kept])
        np.add.at(totals.T, places[kept], self.features.totals.T[kept])
        features = FeatureCounts(
            self.features.table.relabelled(places), totals, self.features.sizes
        )
        columns = deepcopy(self.columns)
        if columns:
            columns.relabel(places.clip(0).tolist())
        ledger, hard = self.ledger.relabelled(places), self.hard.relabelled(places)
        vectors = self.vectors and self.vectors.regrouped(len(labels), places)
        return Counts(labels, documents, features, ledger, hard, columns, self.vocabulary, vectors)


def total(parts: Sequence[Counts]) -> Counts:
    """The sum of many counts; quicker than `plus` for large ones."""
    labels = class_names(label for part in parts for label in part.labels)
    aligned = [part.with_labels(labels) for part in parts]
    columns = vectors = None
    for part in aligned:
        vectors = _vectors_changed(vectors, part.vectors, +1)
        if columns and part.columns:
            columns.add(part.columns)
        else:
            columns = columns or deepcopy(part.columns)
    return Counts(
        labels,
        np.sum([part.documents for part in aligned], axis=0),
        FeatureCounts.of(Table.total([part.features.table for part in aligned]), len(labels)),
        Ledger.total([part.ledger for part in aligned]),
        Ledger.total([part.hard for part in aligned]),
        columns,
        Vocabulary.union([part.vocabulary() for part in parts]).itself,
        vectors,
    )


def count(
    batch: ParsedBatch,
    features: Features,
    copies: Indexes | None = None,
    marks: Array | None = None,
) -> Counts:
    """The counts of labelled documents that have these features, without spellings.

    `marks` say how many times each counts as hard.
    """
    labels = class_names(batch.labels)
    classes = class_numbers(batch.labels, labels)
    rows = np.arange(len(batch)).repeat(1 if copies is None else copies)
    columns = None
    if batch.categories() or batch.numbers():
        from nbcli.counts.columns import Columns

        numbers = {name: values[rows] for name, values in batch.numbers().items()}
        categories = {n: c._replace(codes=c.codes[rows]) for n, c in batch.categories().items()}
        schema = Schema(category=tuple(categories), number=tuple(numbers))
        columns = Columns.of(schema, numbers, categories, classes[rows])
    vectors = None
    if batch.vectors is not None:
        vectors = VectorSums.of(batch.vectors[rows], classes[rows], len(labels))
    table, hard = count_features(features.in_ordinary_views(), classes, copies), Ledger()
    if marks is not None and marks.any():
        table = table.followed_by(count_hard(features, classes, marks))
        hard = Ledger.of(batch.digests(), classes, marks)
    return Counts(
        labels,
        np.bincount(classes[rows], minlength=len(labels)),
        FeatureCounts.of(table, len(labels)),
        Ledger.of(batch.digests()[rows], classes[rows]),
        hard,
        columns,
        vectors=vectors,
    )


def _vectors_changed(
    vectors: VectorSums | None, change: VectorSums | None, sign: int
) -> VectorSums | None:
    return vectors.changed(change, sign) if vectors and change else vectors or change


def _columns_changed(columns: Columns | None, change: Columns | None, sign: int) -> Columns | None:
    if not (columns and change):
        return columns or change
    changed = deepcopy(columns)
    changed.add(change, sign)
    return changed
