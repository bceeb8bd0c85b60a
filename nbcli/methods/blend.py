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
from nbcli.keys import View
from nbcli.methods.base import Term
from nbcli.methods.rows import Block, Match, Rows

BLENDED_VIEWS = [view for view in View if view != View.OCCURRENCES]
# docs/methods.md gives each one's formula.
KINDS = ("likelihood", "telling", "decisive", "centroid", "length", "average")
_SHARE_ALPHA = 0.5


class Members(Term):
    def __init__(self, view: View, counts: Counts, factors: Sequence[float] = ()) -> None:
        self.view, self.factors = view, factors
        self.classes, self.size = len(counts.labels), counts.size
        totals, documents = counts.features.totals[view] + 1.0, counts.documents + 1.0
        self.width = 2 * self.classes + 1
        self._levelling = (totals.sum() / self.classes / totals)[:, None]
        self._centroid_scale = (1 / np.sqrt(documents * totals))[:, None]
        # What every known feature adds to two of the kinds.
        self._likelihood = -np.log(totals + counts.features.sizes[view])
        self._length = np.log(totals / documents)

    def weights(self, block: Block) -> Array:
        """The first five kinds folded into one; then what `average` divides, and by what."""
        *kinds, certainty = self._kinds(block)
        weights = np.empty((2 * self.classes + 1, len(block.keys)))
        folded = weights[: self.classes]
        folded[:] = (self.factors[0] * self._likelihood + self.factors[4] * self._length)[:, None]
        weights[self.classes : -1], weights[-1] = kinds[1], certainty
        for factor, kind in zip(self.factors, kinds, strict=False):
            kind *= factor
            folded += kind
        return weights

    def finish(self, values: Array, sums: Array, rows: Rows) -> Array:
        folded, telling = values[:, : self.classes], values[:, self.classes : -1]
        scores: Array = folded * _scales(rows) + telling * (self.factors[5] / (sums[:, -1:] + 1))
        return scores

    def each(self, rows: Rows) -> Floats:
        """The members' scores, as documents by classes by kinds."""
        width = 4 * self.classes + 1
        sums = rows.sums(lambda block: np.vstack(self._kinds(block)), width, dtype=np.float32)
        scores = np.empty((rows.documents, self.classes, len(KINDS)), np.float32)
        scores[:, :, :4] = sums[:, :-1].reshape(rows.documents, 4, self.classes).swapaxes(1, 2)
        scores[:, :, 5] = scores[:, :, 1] / (sums[:, -1:] + 1)
        known = rows.known_features[:, None]
        scores[:, :, 0] += known * (self._likelihood - self._likelihood.mean())
        scores[:, :, 4] = known * self._length
        scores[:, :, :5] *= _scales(rows)[:, :, None]
        return scores

    def _kinds(self, block: Block) -> list[Floats]:
        """The four kinds of weight that depend on a feature's counts, and its certainty."""
        counts, even = block.counts, _SHARE_ALPHA / self.classes
        # The feature's share in each class, had all classes been the same size.
        shares = counts * self._levelling.astype(counts.dtype)
        shares += even
        lifts = np.log(shares / even)
        sums = shares.sum(axis=0)
        # 0 for a feature that all classes share alike, 1 for one that belongs to a single class.
        entropy = np.log(sums / even) - (shares * lifts).sum(axis=0) / sums
        certainty = 1 - entropy / log(max(self.classes, 2))
        telling = lifts * certainty
        rarity = np.log((self.size + 1) / block.seen)
        centroid = counts * self._centroid_scale.astype(counts.dtype) * (rarity * rarity)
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
    present = [view for view in views if len(match[view]) and counts.features.sizes[view]]
    return {group_of(view): Members(view, counts).each(match[view]) for view in present}
