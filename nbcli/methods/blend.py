"""The default method: several naive Bayes weights for each view, mixed by fitted factors.

A member's score is one kind of weight summed over a document's known features in one view, and
scaled for the document's length. The mix is linear, so every feature has an exact share in it.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from math import log

import numpy as np

from nbcli.arrays import Array, Floats
from nbcli.counts import Counts
from nbcli.keys import VIEWS, View
from nbcli.methods.base import Term
from nbcli.methods.rows import Block, Match, Rows

BLENDED_VIEWS = [view for view in View if view != View.OCCURRENCES]
# docs/methods.md gives each one's formula.
KINDS = ("likelihood", "telling", "decisive", "centroid", "length", "average")
_SHARE_ALPHA = 0.5


class Members(Term):
    """Its arrays are classes, or kinds, by views."""

    def __init__(self, counts: Counts, factors: Sequence[Sequence[float]] = ()) -> None:
        """`factors` has those of each blended view."""
        self.views = [view for view in BLENDED_VIEWS if counts.features.sizes[view]]
        self.classes, self.size = len(counts.labels), counts.size
        self.width = 2 * self.classes + 1
        self._factors = np.zeros((len(KINDS), VIEWS))
        self._factors[:, BLENDED_VIEWS[: len(factors)]] = np.reshape(factors, (-1, len(KINDS))).T
        totals, documents = counts.features.totals.T + 1.0, counts.documents[:, None] + 1.0
        self._levelling = totals.mean(axis=0) / totals
        self._centroid_scale = 1 / np.sqrt(documents * totals)
        # What every known feature adds to two of the kinds.
        self._likelihood = -np.log(totals + counts.features.sizes)
        self._length = np.log(totals / documents)
        self._constants = self._factors[0] * self._likelihood + self._factors[4] * self._length

    def weights(self, block: Block) -> Array:
        """The first five kinds folded into one; then what `average` divides, and by what."""
        *kinds, certainty = self._kinds(block)
        factors = self._factors[:, block.views]
        weights = np.empty((2 * self.classes + 1, len(block.keys)))
        folded = weights[: self.classes]
        folded[:] = self._constants[:, block.views]
        weights[self.classes : -1], weights[-1] = kinds[1] * factors[5], certainty
        for factor, kind in zip(factors, kinds, strict=False):
            kind *= factor
            folded += kind
        return weights

    def finish(self, values: Array, sums: Array, rows: Rows) -> Array:
        folded, telling = values[:, : self.classes], values[:, self.classes : -1]
        scores: Array = folded * _scales(rows) + telling / (sums[:, -1:] + 1)
        return scores

    def each(self, rows: Rows) -> Floats:
        """One view's members' scores, as documents by classes by kinds."""
        width = 4 * self.classes + 1
        sums = rows.sums(lambda block: np.vstack(self._kinds(block)), width, dtype=np.float32)
        scores = np.empty((rows.documents, self.classes, len(KINDS)), np.float32)
        scores[:, :, :4] = sums[:, :-1].reshape(rows.documents, 4, self.classes).swapaxes(1, 2)
        scores[:, :, 5] = scores[:, :, 1] / (sums[:, -1:] + 1)
        known, likelihood = rows.known_features[:, None], self._likelihood[:, rows.views].T
        scores[:, :, 0] += known * (likelihood - likelihood.mean())
        scores[:, :, 4] = known * self._length[:, rows.views].T
        scores[:, :, :5] *= _scales(rows)[:, :, None]
        return scores

    def _kinds(self, block: Block) -> list[Floats]:
        """The four kinds of weight that depend on a feature's counts, and its certainty."""
        counts, even = block.counts, _SHARE_ALPHA / self.classes
        # The feature's share in each class, had all classes been the same size.
        shares = counts * self._levelling[:, block.views].astype(counts.dtype)
        shares += even
        lifts = np.log(shares / even)
        sums = shares.sum(axis=0)
        # 0 for a feature that all classes share alike, 1 for one that belongs to a single class.
        entropy = np.log(sums / even) - (shares * lifts).sum(axis=0) / sums
        certainty = 1 - entropy / log(max(self.classes, 2))
        telling = lifts * certainty
        rarity = np.log((self.size + 1) / block.seen)
        centroid = (
            counts * self._centroid_scale[:, block.views].astype(counts.dtype) * (rarity * rarity)
        )
        likelihood = np.log(counts + 1)
        return [likelihood, telling, telling * telling * certainty, centroid, certainty]


def _scales(rows: Rows) -> Floats:
    scales: Floats = 1 / np.sqrt(rows.features[:, None] + 1)
    return scales


def group_of(view: View) -> str:
    return view.name.lower()


def smoothed_log_prior(counts: Counts) -> Floats:
    logs: Floats = np.log(counts.documents + 1.0)
    logs -= logs.mean()
    return logs


def member_scores(match: Match, counts: Counts, views: Collection[View]) -> dict[str, Floats]:
    members = Members(counts)
    present = [view for view in members.views if view in views and len(match[view])]
    return {group_of(view): members.each(match[view]) for view in present}
