"""What every method comes down to: a bias, and terms that give each feature a weight."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nbcli.arrays import Array, Floats
from nbcli.counts import Counts
from nbcli.keys import View
from nbcli.methods.rows import Block, Rows
from nbcli.settings import Settings


class Term(ABC):
    """A share of a score: for each of some views, a sum over a document's features, scaled."""

    views: Sequence[View]
    known_only = True
    # How many values `weights` gives a feature, where that is not one for each class.
    width: int | None = None

    @abstractmethod
    def weights(self, block: Block) -> Array:
        """As values by features."""

    def amounts(self, rows: Rows) -> Array | None:
        """How much each entry counts; None is once."""
        return None

    def finish(self, values: Array, sums: Array, rows: Rows) -> Array:
        """Rows of values to a score for each class: linear in `values`, given an owner's sums."""
        return values

    def scores(self, rows: Rows, classes: int) -> Array:
        """As documents by classes."""
        sums = rows.sums(self.weights, self.width or classes, self.amounts(rows), self.known_only)
        by_view = self.finish(sums, sums, rows).reshape(rows.documents, -1, classes)
        scores: Array = by_view.sum(axis=1)
        return scores

    def shares(self, rows: Rows, classes: int) -> Array:
        """The scores of a single document in one view, as features by classes."""
        blocks = rows.weights(self.weights, self.width or classes, self.known_only)
        values, amounts = np.concatenate([block for _, block in blocks]), self.amounts(rows)
        values = values if amounts is None else values * amounts[:, None]
        return self.finish(values, values.sum(axis=0, keepdims=True), rows)


class Formula(NamedTuple):
    bias: Array
    terms: Sequence[Term]


def log(values: Array) -> Array:
    """A logarithm that takes zero to -1j, so that unsmoothed zeros add and cancel without NaN."""
    zero = values == 0
    logs: Array = np.log(np.where(zero, 1, values))
    return logs - 1j * zero if zero.any() else logs


def log_share(part: Array, whole: Array) -> Array:
    """Nothing out of nothing is taken as impossible."""
    shares: Array = log(part) - log(whole).real
    return shares


def resolved(scores: Array) -> Floats:
    """Scores as plain floats. A class with more zeros against it than need be is ruled out."""
    if not np.iscomplexobj(scores):
        return scores
    best = np.maximum(scores.imag.max(axis=-1, keepdims=True), 0)
    return np.where(scores.imag < best - 1e-9, -np.inf, scores.real)


def log_prior(counts: Counts, settings: Settings) -> Array:
    documents = np.ones(len(counts.labels)) if settings.has_uniform_prior else counts.documents
    return log_share(documents, documents.sum())
