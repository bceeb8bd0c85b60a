"""What every method comes down to: a bias, and terms that give each feature a weight."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence, Set
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nbcli.arrays import Array, Floats
from nbcli.counts import Counts
from nbcli.counts.table import Table
from nbcli.documents import Progress
from nbcli.features import WORD_VIEWS
from nbcli.features.keys import View
from nbcli.methods import Settings
from nbcli.methods.matrix import CellWeights, FeatureBlock, FeatureMatrix

if TYPE_CHECKING:
    from nbcli.documents.parsed import ParsedBatch
    from nbcli.methods.data import ModelData

_MOST_KEPT = 1 << 18  # weights; more are worked out again, to save memory


class Term(ABC):
    """A part of a score: for each of some views, a sum over a document's features, scaled."""

    views: Sequence[View]
    known_only = True
    # How many values `weights` gives a feature, where that is not one for each class.
    width: int | None = None

    @abstractmethod
    def weights(self, block: FeatureBlock) -> Array | CellWeights:
        """As values by features."""

    def amounts(self, matrix: FeatureMatrix) -> Array | None:
        """How much each entry counts; None is once."""
        return None

    def finish(self, values: Array, sums: Array, matrix: FeatureMatrix) -> Array:
        """Rows of values to a score for each class: linear in `values`, given an owner's sums."""
        return values

    def scores(self, matrix: FeatureMatrix, classes: int) -> Array:
        """As documents by the matrix's views by classes."""
        sums = matrix.sums(
            self.weights, self.width or classes, self.amounts(matrix), self.known_only
        )
        return self.finish(sums, sums, matrix).reshape(matrix.documents, -1, classes)

    def by_feature(self, matrix: FeatureMatrix, classes: int) -> Iterator[Array]:
        """The scores of a single document in one view, as runs of features by classes."""
        amounts, width = self.amounts(matrix), self.width or classes

        def runs() -> Iterator[Array]:
            for first, values in matrix.weights(self.weights, width, self.known_only):
                yield values if amounts is None else values * amounts[first:][: len(values), None]

        kept = list(runs()) if len(matrix) * width <= _MOST_KEPT else None
        sums = np.sum([values.sum(axis=0, keepdims=True) for values in kept or runs()], axis=0)
        return (self.finish(values, sums, matrix) for values in kept or runs())


class Formula(NamedTuple):
    bias: Array
    terms: Sequence[Term]


class Budget(NamedTuple):
    """The most that training holds out, to calibrate on or to estimate its accuracy."""

    documents: int = 1500
    scores: int = 250_000  # documents times classes
    work: int = 60_000_000  # characters times classes
    characters: int = 40_000_000


class FittedWeights(NamedTuple):
    table: Table
    # For a member of the blend, each document's scores from a fit that left it out.
    held_out: Floats | None = None


class Method(NamedTuple):
    """All that the rest of nb knows of a method. The defaults are safe for any formula."""

    formula: Callable[[ModelData], Formula]
    views: Set[View] = WORD_VIEWS  # that are counted for it
    prior: str = "empirical"
    # It reads no counts but those of a document's own features, so holding out can skip the rest.
    is_sparse: bool = False
    # It mixes members by fitted factors, and is the multinomial until it has documents enough.
    blends: bool = False
    # Makes the weights that take the documents, and not just their counts.
    fit: Callable[[Counts, ParsedBatch, int | None, Progress], FittedWeights] | None = None
    budget: Budget = Budget()


def log(values: Array) -> Array:
    """A logarithm that takes zero to -1j, so that unsmoothed zeros add and cancel without NaN."""
    zero = values == 0
    logs: Array = np.log(np.where(zero, 1, values))
    return logs - 1j * zero if zero.any() else logs


def log_share(part: Array, whole: Array) -> Array:
    """Nothing out of nothing is taken as impossible."""
    logs: Array = log(part) - log(whole).real
    return logs


def resolved(scores: Array) -> Floats:
    """Scores as plain floats. A class with more zeros against it than need be is ruled out."""
    if not np.iscomplexobj(scores):
        return scores
    best = np.maximum(scores.imag.max(axis=-1, keepdims=True), 0)
    return np.where(scores.imag < best - 1e-9, -np.inf, scores.real)


def log_prior(counts: Counts, settings: Settings) -> Array:
    """The textbook's: the logarithm of each class's share of the documents."""
    documents = np.ones(len(counts.labels)) if settings.has_uniform_prior else counts.documents
    return log_share(documents, documents.sum())
