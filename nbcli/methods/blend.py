"""The default method: several naive Bayes weights for each view, mixed by fitted factors.

A member's score is one kind of weight summed over a document's known features in one view, over
the square root of their number. The mix is linear, so scoring folds it into one weight a feature.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from nbcli.arrays import Array, Floats
from nbcli.counts import Counts
from nbcli.keys import View
from nbcli.methods.base import Term
from nbcli.methods.rows import Block, Match, Rows

BLENDED_VIEWS = [view for view in View if view != View.OCCURRENCES]
KINDS = ("sharp", "smooth", "telling", "centroid", "length")
_SHARP_ALPHA = 0.03


class Members(Term):
    def __init__(self, view: View, counts: Counts, factors: Sequence[float] = ()) -> None:
        self.view, self.factors = view, factors
        self.classes, self.size = len(counts.labels), counts.size
        totals = counts.features.totals[view][:, None] + 1.0
        documents = counts.documents[:, None] + 1.0
        vocabulary = counts.features.sizes[view]
        self.levelling = totals.mean() / totals
        self.per_document = 1 / documents
        # The part of each kind of weight that is the same for every feature.
        sharp, smooth = -np.log(totals + _SHARP_ALPHA * vocabulary), -np.log(totals + vocabulary)
        self.constants = np.hstack(
            [sharp, smooth, 0 * totals, 0 * totals, np.log(totals / documents)]
        )

    def varying(self, block: Block) -> list[Floats]:
        """The rest of each kind of weight; the last kind has no such part."""
        counts, dtype = block.counts, block.counts.dtype
        shares = counts * self.levelling.astype(dtype)
        shares += 0.5 / self.classes
        shares /= shares.sum(axis=0)
        logs = np.log(shares)
        # 0 for a feature that all classes share alike, 1 for one that belongs to a single class.
        certainty = 1 + (shares * logs).sum(axis=0) / float(np.log(max(self.classes, 2)))
        rarity = np.log((self.size + 1) / block.seen) ** 2
        centroid = counts * self.per_document.astype(dtype) * rarity
        return [np.log(counts / _SHARP_ALPHA + 1), np.log(counts + 1), certainty * logs, centroid]

    def weights(self, block: Block) -> Array:
        weights: Array = (self.constants @ self.factors)[:, None]
        for factor, kind in zip(self.factors, self.varying(block), strict=False):
            kind *= factor
            kind += weights
            weights = kind
        return weights

    def scales(self, rows: Rows) -> Floats:
        scales: Floats = 1 / np.sqrt(np.maximum(rows.known_features, 1))
        return scales

    def each(self, rows: Rows) -> Floats:
        """The members' scores, as documents by classes by kinds."""
        width = (len(KINDS) - 1) * self.classes
        sums = rows.sums(lambda block: np.vstack(self.varying(block)), width, dtype=np.float32)
        scores = rows.known_features[:, None, None] * self.constants
        scores[:, :, :-1] += sums.reshape(rows.documents, -1, self.classes).swapaxes(1, 2)
        scaled: Floats = scores * self.scales(rows)[:, None, None]
        return scaled


def group_of(view: View) -> str:
    return view.name.lower()


def smoothed_log_prior(counts: Counts) -> Floats:
    logs: Floats = np.log(counts.documents + 1.0)
    logs -= logs.mean()
    return logs


def member_scores(match: Match, counts: Counts) -> dict[str, Floats]:
    views = [view for view in BLENDED_VIEWS if len(match[view])]
    return {group_of(view): Members(view, counts).each(match[view]) for view in views}
