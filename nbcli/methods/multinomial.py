"""The textbook: each class draws its words one by one from its own distribution."""

from __future__ import annotations

from nbcli.arrays import Array
from nbcli.counts import Counts
from nbcli.features.keys import View
from nbcli.methods import Settings
from nbcli.methods.data import ModelData
from nbcli.methods.formula import Formula, Method, Term, log_prior, log_share
from nbcli.methods.matrix import FeatureBlock, FeatureMatrix


class WordLikelihood(Term):
    views = (View.OCCURRENCES,)

    def __init__(self, counts: Counts, settings: Settings) -> None:
        self.alpha = settings.alpha
        self.words = counts.words[:, None]
        self.smoothing = settings.alpha * counts.vocabulary_size
        self.known_only = settings.unknown == "ignore" or not counts.vocabulary_size

    def weights(self, block: FeatureBlock) -> Array:
        return log_share(block.counts + self.alpha, self.words + self.smoothing)

    def amounts(self, matrix: FeatureMatrix) -> Array:
        return matrix.repeats


def _formula(data: ModelData) -> Formula:
    counts, settings = data.counts, data.settings
    return Formula(log_prior(counts, settings), [WordLikelihood(counts, settings)])


METHOD = Method(_formula, is_sparse=True)
