"""Every word of the vocabulary is evidence, by its presence or its absence."""

from __future__ import annotations

import numpy as np

from nbcli.arrays import Array
from nbcli.counts import Counts
from nbcli.keys import View, slots_of, view_slice
from nbcli.methods.base import Formula, Term, log, log_prior, log_share
from nbcli.methods.rows import Block
from nbcli.settings import Settings


class Presence(Term):
    """The bias assumes that every word is absent, so a word's weight takes its absence back."""

    views = (View.WORDS,)

    def __init__(self, counts: Counts, alpha: float) -> None:
        self.documents = counts.documents[:, None]
        self.alpha = alpha

    def weights(self, block: Block) -> Array:
        lacking = np.maximum(self.documents - block.counts, 0)
        odds: Array = log(block.counts + self.alpha) - log(lacking + self.alpha)
        return odds


def formula(counts: Counts, settings: Settings) -> Formula:
    alpha, documents, table = settings.alpha, counts.documents, counts.features.table
    words = table[view_slice(table.cells, View.WORDS)]
    classes = slots_of(words.cells)
    never_seen = counts.features.sizes[View.WORDS] - np.bincount(classes, minlength=len(documents))
    outcomes = documents + 2 * alpha
    lacking = np.maximum(documents[classes] - words.values, 0)
    seen = log_share(lacking + alpha, outcomes[classes])
    absent = never_seen * log_share(documents + alpha, outcomes) + np.zeros(1, seen.dtype)
    np.add.at(absent, classes, seen)
    return Formula(log_prior(counts, settings) + absent, [Presence(counts, alpha)])
