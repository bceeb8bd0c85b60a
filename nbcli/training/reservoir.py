"""A bounded sample of the training documents: those with the lowest identities.

So it is the same whatever the order of reading, and copies of a document are in or out together.
"""

from __future__ import annotations

import numpy as np

from nbcli.corpus import Corpus
from nbcli.keys import KEY

BLENDED_DOCUMENTS = 10_000
ESTIMATED_DOCUMENTS = 1500  # where the sample serves only to estimate the accuracy

# The work of scoring a document grows with its start, which most views look at, and the classes.
_MOST_WORK = 60_000_000
_MOST_SCORES = 250_000
_LONGEST_CHARGED = 4000
_FIXED_WORK = 4  # as so many classes
_LONGEST_KEPT = 200_000
_MOST_WAITING = 2000


class Reservoir:
    def __init__(self, most: int) -> None:
        # No identity above this can get in any more.
        self.limit: int = int(KEY)
        self._most = most
        self._parts: list[Corpus] = []
        self._waiting = 0

    def add(self, corpus: Corpus) -> None:
        self._parts.append(corpus)
        self._waiting += len(corpus)
        if self._waiting > _MOST_WAITING:
            self.documents(classes=2)

    def documents(self, classes: int) -> Corpus:
        """One copy of each sampled document, in the order of their identities."""
        corpus, classes = Corpus.joined(self._parts), max(classes, 2)
        keys, firsts = np.unique(corpus.digests(), return_index=True)
        work = np.minimum(corpus.lengths()[firsts], _LONGEST_CHARGED) * (classes + _FIXED_WORK)
        room = min(int(work.cumsum().searchsorted(_MOST_WORK)), _MOST_SCORES // classes, self._most)
        if room < len(keys):
            self.limit = min(self.limit, int(keys[room]) - 1)
        self._parts, self._waiting = [corpus.take(firsts[keys <= self.limit])], 0
        return self._parts[0]


def candidates(corpus: Corpus, limit: int) -> Corpus:
    low = corpus.take((corpus.digests() <= limit).nonzero()[0])
    return low.take((low.lengths() <= _LONGEST_KEPT).nonzero()[0])
