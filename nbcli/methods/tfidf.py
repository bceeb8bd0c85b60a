"""Rennie et al. 2003: complement naive Bayes on length-normalised tf-idf, weights normalised."""

from __future__ import annotations

import numpy as np

from nbcli.arrays import Array, Floats, lengths_of
from nbcli.counts import Counts
from nbcli.counts.table import Table
from nbcli.documents.labels import class_numbers
from nbcli.documents.parsed import ParsedBatch
from nbcli.features import WORD_VIEWS, Extraction
from nbcli.features.keys import View, moved_to, with_slots
from nbcli.methods.complement import complement_bias
from nbcli.methods.data import ModelData
from nbcli.methods.formula import FittedWeights, Formula, Method, Term
from nbcli.methods.matrix import FeatureBlock, FeatureMatrix, Match, look_up

_LEAST_ALPHA = 1e-10  # normalised weights cannot be infinite
_SHARPNESS = 1.6  # times the root of the number of classes: where the temperature starts


def _tfidf(matrix: FeatureMatrix, counts: Counts) -> Floats:
    """For each entry, its part of a document's vector of unit length."""
    words = moved_to(View.WORDS, matrix.keys)
    holders = look_up(counts.features.table, words, len(counts.labels)).sum(axis=0)
    idf = (np.log((1 + counts.size) / (1 + holders)) + 1) * matrix.known
    return matrix.unit_length((1 + np.log(matrix.repeats)) * idf.repeat(lengths_of(matrix.bounds)))


class NormalisedComplement(Term):
    views = (View.OCCURRENCES,)

    def __init__(self, counts: Counts, sums: Table, alpha: float) -> None:
        self.counts, self.sums, self.alpha = counts, sums, max(alpha, _LEAST_ALPHA)
        classes, values = sums.cell_classes(), sums.values.astype(float)
        everywhere, cells = Table(sums.cells, values).by_key()
        everywhere += self.alpha
        own = np.bincount(classes, values, len(counts.labels))
        self.log_totals = np.log(everywhere.sum() - own)[:, None]
        # The sum of a class's logs over the vocabulary, as if it held no words, then corrected.
        with_own = everywhere.repeat(cells)
        lowered = np.log(np.maximum(with_own - values, self.alpha) / with_own)
        logs = np.log(everywhere).sum() + np.bincount(classes, lowered, len(own))
        self.norms = np.minimum(logs[:, None] - len(everywhere) * self.log_totals, -_LEAST_ALPHA)

    def weights(self, block: FeatureBlock) -> Array:
        sums = block.values_in(self.sums)
        weights: Array = (
            np.log(sums.sum(axis=0) - sums + self.alpha) - self.log_totals
        ) / self.norms
        return weights

    def amounts(self, matrix: FeatureMatrix) -> Floats:
        return _tfidf(matrix, self.counts)


def class_sums(counts: Counts, corpus: ParsedBatch, *_: object) -> FittedWeights:
    """Each word's tf-idf, summed over the documents of each class."""
    cells = counts.features.table.in_view(View.OCCURRENCES).cells
    sums = np.zeros(len(cells))
    for part in corpus.parcels():
        matrix = Match(Extraction(part.contents(), WORD_VIEWS).features(), counts)[View.OCCURRENCES]
        classes = class_numbers(part.labels, counts.labels)[matrix.owners]
        entries = with_slots(matrix.keys.repeat(lengths_of(matrix.bounds)), classes)
        np.add.at(sums, cells.searchsorted(entries), _tfidf(matrix, counts))
    return FittedWeights(Table(cells, sums.astype(np.float32)))


def _formula(data: ModelData) -> Formula:
    counts, settings = data.counts, data.settings
    terms = [NormalisedComplement(counts, data.fitted, settings.alpha)] if data.fitted else []
    for term in terms if data.is_calibrated else ():
        # Normalising shrinks all the weights with the vocabulary. Undo what they have in common.
        term.norms /= -term.norms.mean() * _SHARPNESS * len(counts.labels) ** 0.5
    return Formula(complement_bias(counts, settings), terms)


METHOD = Method(_formula, prior="uniform", fit=class_sums)
