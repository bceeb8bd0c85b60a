"""A class is likely when all the other classes together explain the words badly."""

from __future__ import annotations

import numpy as np

from nbcli.arrays import Array
from nbcli.counts import Counts
from nbcli.methods import Settings
from nbcli.methods.data import ModelData
from nbcli.methods.formula import Formula, Method, log_prior, log_share
from nbcli.methods.matrix import FeatureBlock
from nbcli.methods.multinomial import WordLikelihood


class Complement(WordLikelihood):
    def weights(self, block: FeatureBlock) -> Array:
        others = self.words.sum() - self.words
        return -log_share(block.seen - block.counts + self.alpha, others + self.smoothing)


def complement_bias(counts: Counts, settings: Settings) -> Array:
    """Rennie's rule has no prior, so there is one only on request."""
    uniform = settings.has_uniform_prior
    return np.zeros(len(counts.labels)) if uniform else log_prior(counts, settings)


def _formula(data: ModelData) -> Formula:
    term = Complement(data.counts, data.settings._replace(unknown="ignore"))
    return Formula(complement_bias(data.counts, data.settings), [term])


METHOD = Method(_formula, prior="uniform", is_sparse=True)
