"""A bounded sample of the training documents: those with the lowest identities.

So it is the same whatever the order of reading, and copies of a document are in or out together.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from nbcli.corpus import Corpus
from nbcli.keys import KEY

_LONGEST_CHARGED = 4000  # characters; most views look only at a document's start
_FIXED_WORK = 4  # on each character, as so many classes
_LONGEST_KEPT = 1_000_000
_MOST_WAITING = 2000


class Budget(NamedTuple):
    documents: int
    scores: int  # documents times classes
    work: int  # characters times classes
    characters: int


_BLEND = Budget(10_000, 250_000, 60_000_000, 40_000_000)
_BUDGETS = {"auto": _BLEND, "hybrid": Budget(30_000, 800_000, 600_000_000, 400_000_000)}
# The other methods need a sample only to estimate their accuracy.
_ESTIMATE = _BLEND._replace(documents=1500)


class Reservoir:
    def __init__(self, method: str) -> None:
        # No identity above this can get in any more.
        self.limit: int = int(KEY)
        self._budget = _BUDGETS.get(method, _ESTIMATE)
        self._parts: list[Corpus] = []
        self._waiting = self._characters = 0

    def add(self, corpus: Corpus) -> None:
        self._parts.append(corpus)
        self._waiting += len(corpus)
        self._characters += corpus.size
        if self._waiting > _MOST_WAITING or self._characters > self._budget.characters // 4:
            self.documents(classes=2)

    def documents(self, classes: int) -> Corpus:
        """One copy of each sampled document, in the order of their identities."""
        corpus, classes = Corpus.joined(self._parts), max(classes, 2)
        keys, firsts = np.unique(corpus.digests(), return_index=True)
        lengths = corpus.lengths()[firsts]
        work = np.minimum(lengths, _LONGEST_CHARGED) * (classes + _FIXED_WORK)
        budget = self._budget
        affordable = int(work.cumsum().searchsorted(budget.work))
        fitting = int(lengths.cumsum().searchsorted(budget.characters))
        room = min(affordable, fitting, budget.scores // classes, budget.documents)
        if room < len(keys):
            self.limit = min(self.limit, int(keys[room]) - 1)
        self._parts = [corpus.take(firsts[keys <= self.limit])]
        self._waiting = self._characters = 0
        return self._parts[0]


def candidates(corpus: Corpus, limit: int) -> Corpus:
    low = corpus.take((corpus.digests() <= limit).nonzero()[0])
    return low.take((low.lengths() <= _LONGEST_KEPT).nonzero()[0])
