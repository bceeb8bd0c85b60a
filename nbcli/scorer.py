"""The one scorer behind classify, explain, eval, filter and serve."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from nbcli.arrays import SLOTS, Array, Floats, Mask
from nbcli.documents import Batch
from nbcli.features import Extraction, Features
from nbcli.features.keys import View
from nbcli.methods.blend.calibration import Temperature, by_class, column_group
from nbcli.methods.data import ModelData
from nbcli.methods.formula import resolved
from nbcli.methods.matrix import Match
from nbcli.results import Doubt, Scores

if TYPE_CHECKING:
    from nbcli.methods.densities import ColumnScorer

_MOST_SCORES = 1 << 21  # documents times classes, worked on at a time
_STRONGEST_COLUMN = 10.0  # in nats: under the blend, one outlier cannot decide alone


def documents_at_a_time(classes: int) -> int:
    return min(SLOTS, _MOST_SCORES // max(classes, 1))


def tempered(likelihoods: Floats) -> Floats:
    """Column log likelihoods as the blend takes them: against the best class, and bounded."""
    finite = np.maximum(likelihoods, np.finfo(float).min / 2)
    bounded: Floats = np.maximum(finite - finite.max(axis=-1, keepdims=True), -_STRONGEST_COLUMN)
    return bounded


def column_scorer(data: ModelData, densities: Mapping[str, str]) -> ColumnScorer | None:
    counts = data.counts
    if counts.columns is None:
        return None
    from nbcli.methods.densities import ColumnScorer

    return ColumnScorer(counts.columns, len(counts.labels), data.settings.alpha, densities)


class Scorer:
    def __init__(self, data: ModelData) -> None:
        self.data = data
        self.classes = len(data.counts.labels)
        self.bias, self.terms = data.formula()
        self.views = {View.WORDS, *(view for term in self.terms for view in term.views)}
        self.columns = column_scorer(data, data.densities)
        self._floors = by_class(data.blend.floors, data.counts.labels)

    def score(self, batch: Batch) -> Scores:
        step = documents_at_a_time(self.classes)
        if len(batch) <= step:
            return self.score_features(batch, Extraction(batch.contents(), self.views).features())
        positions = range(len(batch))
        parts = [self.score(batch.take(positions[at : at + step])) for at in positions[::step]]
        return Scores.joined(parts)

    def score_features(self, batch: Batch, features: Features) -> Scores:
        match = Match(features, self.data.counts)
        by_column, evident = self.column_scores(batch)
        log_scores = self.sums(match, by_column)

        doubts = np.zeros(len(batch), np.uint8)
        has_columns = evident.any(axis=1)
        if self.data.is_blended:
            # The blend's scores mean something only against each other; show them as log chances.
            log_scores = _normalised(log_scores * self.temperatures(log_scores))
            is_foreign = match.familiarity() < self._floors[log_scores.argmax(axis=1)]
            doubts[is_foreign & ~has_columns] = Doubt.UNFAMILIAR
        doubts[np.isneginf(log_scores.max(axis=1))] = Doubt.RULED_OUT
        doubts[(match[View.WORDS].known_features == 0) & ~has_columns] = Doubt.NOTHING_KNOWN
        if self.classes < 2:
            doubts[:] = Doubt.ONE_CLASS
        return Scores(self.data.counts.labels, log_scores, doubts)

    def sums(self, match: Match, by_column: Floats) -> Floats:
        """The bias and all the evidence added up, as documents by classes."""
        scores: Array = np.tile(self.bias, (match.features.documents, 1))
        for term in self.terms:
            for matrix in match.together(term.views):
                scores = scores + term.scores(matrix, self.classes)
        sums: Floats = resolved(scores) + by_column.sum(axis=1)
        return sums

    def temperatures(self, sums: Floats) -> Floats:
        """The factor on each document's sums, as a column."""
        temperature = self.data.blend.temperature if self.data.is_blended else Temperature()
        return temperature.factors(sums)

    def column_scores(self, batch: Batch) -> tuple[Floats, Mask]:
        """As documents by columns by classes, and which values gave any evidence."""
        if self.columns is None or not (batch.numbers() or batch.categories()):
            return np.zeros((len(batch), 0, self.classes)), np.zeros((len(batch), 0), bool)
        likelihoods, evident = self.columns.log_likelihoods(batch.numbers(), batch.categories())
        if not self.data.is_blended:
            return likelihoods, evident
        factors = np.array([self.data.blend.of(column_group(name)) for name in self.columns.names])
        return np.where(np.isneginf(likelihoods), -np.inf, tempered(likelihoods) * factors), evident


def _normalised(log_scores: Floats) -> Floats:
    top = np.nan_to_num(log_scores.max(axis=1, keepdims=True), neginf=0)
    shares = np.exp(log_scores - top).sum(axis=1, keepdims=True)
    normalised: Floats = log_scores - top - np.log(np.maximum(shares, 1))
    return normalised
