"""The default method: several naive Bayes weights for each view, mixed by fitted factors.

A member's score is one kind of weight summed over a document's known features in one view, and
scaled for the document's length. The mix is linear, so every feature has an exact weight in it.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import reduce
from math import log
from typing import TYPE_CHECKING

import numpy as np

from nbcli.arrays import Array, Floats
from nbcli.counts import Counts
from nbcli.documents.labels import sides_of
from nbcli.features import ALL_VIEWS
from nbcli.features.keys import VIEWS, View
from nbcli.methods.blend.calibration import PRIOR, by_class
from nbcli.methods.formula import Budget, Formula, Method, Term
from nbcli.methods.matrix import CellWeights, FeatureBlock, FeatureMatrix, Match

if TYPE_CHECKING:
    from nbcli.methods.data import ModelData

BLENDED_VIEWS = [view for view in View if view != View.OCCURRENCES]
# docs/methods.md gives each one's formula.
KINDS = ("likelihood", "telling", "decisive", "centroid", "length", "average")
LIKELIHOOD, TELLING, DECISIVE, CENTROID, LENGTH, AVERAGE = range(len(KINDS))
_CERTAINTY, _KNOWN = -2, -1  # A feature's last two weights: its certainty, and 1 to count it.
_SMOOTHING = 0.5  # added to a feature's counts, in equal parts
_PRIOR_DOCUMENTS = 30  # added to the classes' own, in equal parts


class Members(Term):
    """Its arrays are views by classes, or kinds by views."""

    def __init__(self, counts: Counts, factors: Sequence[Sequence[float]] = ()) -> None:
        """`factors` has those of each blended view."""
        self.views = [view for view in BLENDED_VIEWS if counts.features.sizes[view]]
        self.classes, self.size = len(counts.labels), counts.size
        self.width = 2 * self.classes + 2
        self._factors = np.zeros((len(KINDS), VIEWS))
        self._factors[:, BLENDED_VIEWS[: len(factors)]] = np.reshape(factors, (-1, len(KINDS))).T
        totals, documents = counts.features.totals + 1.0, counts.documents + 1.0
        self._balancing = totals.mean(axis=1, keepdims=True) / totals
        self._centroid_scale = 1 / np.sqrt(documents * totals)
        # What every known feature adds to two of the kinds.
        self._likelihood = -np.log(totals + counts.features.sizes[:, None])
        self._length = np.log(totals / documents)
        self._constants = self._factors[LIKELIHOOD, :, None] * self._likelihood
        self._constants += self._factors[LENGTH, :, None] * self._length

    def weights(self, block: FeatureBlock) -> CellWeights:
        """The kinds that depend on counts, folded into one; then what `average` divides."""
        kinds, by_feature = self._kinds(block)
        factors = self._factors.take(block.cell_views, axis=1)
        folded = reduce(np.add, map(np.multiply, kinds, factors))
        return CellWeights([folded, kinds[TELLING] * factors[AVERAGE]], by_feature)

    def finish(self, values: Array, sums: Array, matrix: FeatureMatrix) -> Array:
        folded, telling = values[:, : self.classes], values[:, self.classes : _CERTAINTY]
        constants = self._constants[matrix.views]
        known = values[:, _KNOWN].reshape(-1, len(constants), 1)
        folded = folded + (known * constants).reshape(folded.shape)
        scores: Array = folded * _scales(matrix) + telling / (sums[:, _CERTAINTY, None] + 1)
        return scores

    def each(self, matrix: FeatureMatrix) -> Floats:
        """The members' scores, as documents by the matrix's views by classes by kinds."""
        sums = matrix.sums(self._kinds, LENGTH * self.classes + 2, dtype=np.float32)
        likelihood, owners = self._likelihood[matrix.views], (matrix.documents, -1)
        certainty, known = (sums[:, at].reshape(*owners, 1) for at in (_CERTAINTY, _KNOWN))
        by_kind = np.moveaxis(sums[:, :_CERTAINTY].reshape(*owners, LENGTH, self.classes), 2, 0)
        scores = np.empty((len(KINDS), *by_kind.shape[1:]), np.float32)
        scores[:LENGTH], scores[AVERAGE] = by_kind, by_kind[TELLING] / (certainty + 1)
        scores[LIKELIHOOD] += known * (likelihood - likelihood.mean(axis=1, keepdims=True))
        scores[LENGTH] = known * self._length[matrix.views]
        scores[:AVERAGE] *= _scales(matrix).reshape(*owners, 1)
        return np.ascontiguousarray(np.moveaxis(scores, 0, -1))

    def _kinds(self, block: FeatureBlock) -> CellWeights:
        """The kinds before `length`, which depend on a feature's counts."""
        counts, features = block.cell_counts, block.cell_features
        places = block.cell_views * self.classes + block.cell_classes
        # The feature's count in each class, had all classes been the same size.
        balanced, alpha = counts * self._balancing.take(places), _SMOOTHING / self.classes
        smoothed, sums = balanced + alpha, block.summed(balanced) + _SMOOTHING
        lifts = np.log(smoothed / alpha)
        # 0 for a feature that all classes share alike, 1 for one that belongs to a single class.
        entropy = np.log(sums / alpha) - block.summed(smoothed * lifts) / sums
        certainty = 1 - entropy / log(max(self.classes, 2))
        telling = lifts * (own_certainty := certainty.take(features))
        rarity = np.log((self.size + 1) / block.seen)
        centroid = counts * self._centroid_scale.take(places) * (rarity * rarity).take(features)
        kinds = np.log(counts + 1), telling, telling * telling * own_certainty, centroid
        return CellWeights(kinds, [certainty, 1.0])


def _scales(matrix: FeatureMatrix) -> Floats:
    scales: Floats = 1 / np.sqrt(matrix.features[:, None] + 1)
    return scales


def group_of(view: View) -> str:
    """The name under which a view's factors are stored."""
    return view.name.lower()


def log_sizes(counts: Counts, smoothing: float = 1.0) -> Floats:
    """The logarithms of the classes' numbers of documents, centred."""
    logs: Floats = np.log(np.maximum(counts.documents + smoothing, 1))
    logs -= logs.mean()
    return logs


def log_prior(counts: Counts) -> Floats:
    """Smoothed, since a few documents, often picked by hand, say little of how many will come."""
    # One of several labels is not picked for, so a rare one is really rare.
    is_label = list(counts.labels) == sides_of(counts.labels[0])
    return log_sizes(counts, 0 if is_label else _PRIOR_DOCUMENTS / len(counts.labels))


def leads(scores: Floats, part: Floats) -> tuple[Floats, Floats]:
    """Each best class's lead over the runner-up, and how much of it is due to `part`."""
    rows, others = np.arange(len(scores)), np.maximum(scores, -1e9)
    others[rows, best := scores.argmax(axis=1)] = -np.inf
    rival = others.argmax(axis=1)
    whole = np.maximum(scores[rows, best], -1e9) - others[rows, rival]
    return whole + 1e-9, part[rows, best] - part[rows, rival]


def member_scores(match: Match, counts: Counts, views: Collection[View]) -> dict[str, Floats]:
    """For each view that the batch has: documents by classes by the view's members."""
    members = Members(counts)
    present = [view for view in members.views if view in views and match.has(view)]
    found: dict[View, Floats] = {}
    for matrix in match.together(present):
        found |= zip(list(View)[matrix.views], members.each(matrix).swapaxes(0, 1), strict=True)
    return {group_of(view): found[view] for view in present}


def formula(data: ModelData) -> Formula:
    """The blend with the model's fitted factors and biases."""
    counts, blend = data.counts, data.blend
    bias = by_class(blend.biases, counts.labels) + blend.of(PRIOR)[0] * log_sizes(counts)
    if data.settings.has_uniform_prior:
        bias -= log_prior(counts) / blend.temperature.scale
    return Formula(bias, [Members(counts, [blend.of(group_of(view)) for view in BLENDED_VIEWS])])


METHOD = Method(formula, ALL_VIEWS, is_sparse=True, blends=True, budget=Budget(documents=10_000))
