"""A fitted member of the blend: weights on features scaled by their rarity, to unit length."""

from __future__ import annotations

import numpy as np

from nbcli.arrays import Array, Floats
from nbcli.counts import Counts
from nbcli.counts.table import Table
from nbcli.keys import View
from nbcli.methods.base import Term
from nbcli.methods.rows import Block, Rows


class Fitted(Term):
    def __init__(self, view: View, counts: Counts, table: Table, factor: float = 1.0) -> None:
        self.view, self.size, self.table, self.factor = view, counts.size, table, factor

    def rarity(self, block: Block) -> Floats:
        """Inverse document frequency. A feature of a single document has nothing to teach."""
        rarity: Floats = (np.log((self.size + 1) / (block.seen + 1)) + 1) * (block.seen > 1)
        return rarity[None, :]

    def weights(self, block: Block) -> Array:
        weights: Array = block.values_in(self.table) * (self.rarity(block) * self.factor)
        return weights

    def scales(self, rows: Rows) -> Floats:
        squares = rows.sums(lambda block: self.rarity(block) ** 2, 1)[:, 0]
        scales: Floats = 1 / np.sqrt(np.maximum(squares, 1))
        return scales
