"""A fitted member of the blend: weights on features scaled by their rarity, to unit length."""

from __future__ import annotations

import numpy as np

from nbcli.arrays import Array, Floats
from nbcli.counts import Counts
from nbcli.counts.table import Table
from nbcli.features import ORDINARY_VIEWS
from nbcli.keys import View
from nbcli.methods.base import Term
from nbcli.methods.rows import Block, Rows


class Fitted(Term):
    views = sorted(ORDINARY_VIEWS - {View.OCCURRENCES})

    def __init__(self, counts: Counts, table: Table, factor: float = 1.0) -> None:
        self.size, self.table, self.factor = counts.size, table, factor
        self.width = len(counts.labels) + 1

    def rarity(self, block: Block) -> Floats:
        """Inverse document frequency. A feature of a single document has nothing to teach."""
        rarity: Floats = (np.log((self.size + 1) / (block.seen + 1)) + 1) * (block.seen > 1)
        return rarity[None, :]

    def weights(self, block: Block) -> Array:
        rarity = self.rarity(block)
        return np.vstack([block.values_in(self.table) * rarity, rarity**2])

    def finish(self, values: Array, sums: Array, rows: Rows) -> Array:
        scores: Array = values[:, :-1] * (self.factor / np.sqrt(np.maximum(sums[:, -1:], 1)))
        return scores
