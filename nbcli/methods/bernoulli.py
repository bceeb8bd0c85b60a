"""Every word of the vocabulary is evidence, by its presence or its absence."""

from __future__ import annotations

import numpy as np

from nbcli.arrays import Array
from nbcli.counts import Counts
from nbcli.features.keys import View
from nbcli.methods.data import ModelData
from nbcli.methods.formula import Formula, Method, Term, log, log_prior, log_share
from nbcli.methods.matrix import FeatureBlock


class Presence(Term):
    """The bias assumes that every word is absent, so a word's weight takes its absence back."""

    views = (View.WORDS,)

    def __init__(self, counts: Counts, alpha: float) -> None:
        self.documents = counts.documents[:, None]
        self.alpha = alpha

    def weights(self, block: FeatureBlock) -> Array:
        lacking = np.maximum(self.documents - block.counts, 0)
        odds: Array = log(block.counts + self.alpha) - log(lacking + self.alpha)
        return odds


def _formula(data: ModelData) -> Formula:
    counts, settings = data.counts, data.settings
    alpha, documents, table = settings.alpha, counts.documents, counts.features.table
    words = table.in_view(View.WORDS)
    classes = words.cell_classes()
    never_seen = counts.features.sizes[View.WORDS] - np.bincount(classes, minlength=len(documents))
    outcomes = documents + 2 * alpha
    lacking = np.maximum(documents[classes] - words.values, 0)
    seen = log_share(lacking + alpha, outcomes[classes])
    absent = never_seen * log_share(documents + alpha, outcomes) + np.zeros(1, seen.dtype)
    np.add.at(absent, classes, seen)
    return Formula(log_prior(counts, settings) + absent, [Presence(counts, alpha)])


METHOD = Method(_formula)
