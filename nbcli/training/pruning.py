"""Make a model smaller by dropping its rarest features."""

from __future__ import annotations

import numpy as np

from nbcli.arrays import Mask
from nbcli.counts.by_feature import FeatureCounts
from nbcli.counts.table import Table
from nbcli.errors import InputError
from nbcli.features.keys import View, moved_to, view_slice, views_of
from nbcli.methods.blend.calibration import Sample
from nbcli.methods.data import LabelFit, ModelData
from nbcli.store import to_bytes

_CLOSE_ENOUGH = 0.97  # of the size that was asked for


def prune(data: ModelData, features: int | None, size: int | None) -> ModelData:
    """Keep at most this many features, in a file of at most this many bytes."""
    data.require_counts("be pruned", "run nb train on less text")
    if features is not None and features < 1:
        raise InputError("a model needs at least one feature; ask for more")
    ranking = _Ranking(data)
    most = min(data.counts.feature_count, features or data.counts.feature_count)
    pruned = ranking.keeping(most)
    if size is None or len(to_bytes(pruned)) <= size:
        return pruned

    # Scores of the whole model say little of a much smaller one, and they take room.
    bare = {label: LabelFit(fit.blend) for label, fit in data.label_fits.items()}
    ranking.data = data._replace(sample=Sample.empty, label_fits=bare)
    if (least := len(to_bytes(pruned := ranking.keeping(1)))) > size:
        raise InputError(f"the ledger and settings alone take {least:,} bytes; allow more")
    fewest = 1
    while fewest < most and least < size * _CLOSE_ENOUGH:
        middle = (fewest + most + 1) // 2
        if (taken := len(to_bytes(trial := ranking.keeping(middle)))) <= size:
            fewest, pruned, least = middle, trial, taken
        else:
            most = middle - 1
    return pruned


class _Ranking:
    """Features by the number of their documents; among equals, plain words first."""

    def __init__(self, data: ModelData) -> None:
        self.data = data
        table = data.counts.features.table
        self.keys, (seen, self.lengths) = table.keys(), table.by_key()
        self.seen = seen.astype(np.int64)
        views = views_of(self.keys)
        worth = 2 * self.seen + (views == View.WORDS)
        order = np.lexsort((moved_to(View.WORDS, self.keys), -worth))
        self.order = order[views[order] != View.OCCURRENCES]

    def keeping(self, count: int) -> ModelData:
        data, old = self.data, self.data.counts.features
        if count >= len(self.order):
            return data
        kept = np.zeros(len(self.keys), bool)
        kept[self.order[:count]] = True
        kept[view_slice(self.keys, View.OCCURRENCES)] = kept[view_slice(self.keys, View.WORDS)]
        table: Table = old.table[kept.repeat(self.lengths)]
        # The totals stay, so that each remaining feature keeps its weight.
        sizes = FeatureCounts.of(table, len(data.counts.labels)).sizes
        counts = data.counts._replace(features=FeatureCounts(table, old.totals, sizes))

        # Every text will now seem less familiar, and the least familiar most of all.
        lowering = (self._recognised(kept) / self._recognised(kept | True)) ** 2
        blend, sample = _less_familiar(LabelFit(data.blend, data.sample), lowering)
        fits = {label: _less_familiar(fit, lowering) for label, fit in data.label_fits.items()}
        return data._replace(
            counts=counts, blend=blend, sample=sample, pruned=True, label_fits=fits
        )

    def _recognised(self, kept: Mask) -> float:
        """How many words and pairs of the training documents others would have made known."""
        counted = np.isin(views_of(self.keys), [View.WORDS, View.PAIRS]) & (self.seen > 1)
        return float(self.seen[counted & kept].sum() + 1)


def _less_familiar(fit: LabelFit, lowering: float) -> LabelFit:
    floors = {label: floor * lowering for label, floor in fit.blend.floors.items()}
    sample = fit.sample()
    sample = sample._replace(familiarity=sample.familiarity * np.float16(lowering))
    return LabelFit(fit.blend._replace(floors=floors), sample.itself)
