"""A bounded sample of the training documents: those with the lowest identities.

So it is the same whatever the order of reading, and copies of a document are in or out together.
"""

from __future__ import annotations

import numpy as np

from nbcli.arrays import Keys
from nbcli.corpus import Corpus
from nbcli.keys import KEY

_MOST_DOCUMENTS = 10_000
_MOST_CHARACTERS = 10_000_000
_LONGEST_CHARGED = 4000  # most of the work on a document is done on its start
_LONGEST_KEPT = 200_000


class Reservoir:
    def __init__(self) -> None:
        # No identity above this can get in any more.
        self.limit: int = int(KEY)
        self._parts: list[Corpus] = []
        self._waiting = 0

    def add(self, corpus: Corpus) -> None:
        self._parts.append(corpus)
        self._waiting += len(corpus)
        if self._waiting > _MOST_DOCUMENTS // 4:
            self.documents()

    def documents(self) -> Corpus:
        """One copy of each sampled document, in the order of their identities."""
        corpus = Corpus.joined(self._parts)
        keys, firsts = np.unique(corpus.digests(), return_index=True)
        costs = np.minimum(corpus.lengths()[firsts], _LONGEST_CHARGED).cumsum()
        room = min(int(costs.searchsorted(_MOST_CHARACTERS)), _MOST_DOCUMENTS)
        if room < len(keys):
            self.limit = min(self.limit, int(keys[room]) - 1)
        self._parts, self._waiting = [corpus.take(firsts[keys <= self.limit])], 0
        return self._parts[0]


def candidates(corpus: Corpus, limit: int) -> Corpus:
    keys: Keys = corpus.digests()
    low = corpus.take((keys <= limit).nonzero()[0])
    return low.take((low.lengths() <= _LONGEST_KEPT).nonzero()[0])
