"""The textbook: each class draws its words one by one from its own distribution."""

from __future__ import annotations

from nbcli.arrays import Array
from nbcli.counts import Counts
from nbcli.keys import View
from nbcli.methods.base import Formula, Term, log_prior, log_share
from nbcli.methods.rows import Block, Rows
from nbcli.settings import Settings


class WordLikelihood(Term):
    views = (View.OCCURRENCES,)

    def __init__(self, counts: Counts, settings: Settings) -> None:
        self.alpha = settings.alpha
        self.words = counts.words[:, None]
        self.smoothing = settings.alpha * counts.vocabulary_size
        self.known_only = settings.unknown == "ignore" or not counts.vocabulary_size

    def weights(self, block: Block) -> Array:
        return log_share(block.counts + self.alpha, self.words + self.smoothing)

    def amounts(self, rows: Rows) -> Array:
        return rows.repeats


def formula(counts: Counts, settings: Settings) -> Formula:
    return Formula(log_prior(counts, settings), [WordLikelihood(counts, settings)])
