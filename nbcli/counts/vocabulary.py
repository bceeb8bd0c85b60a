"""The spellings of the plain words, which the counts know only by their keys."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from nbcli.arrays import Array, Indexes, Keys, run_bounds
from nbcli.features import Extraction
from nbcli.features.keys import View, keys_for, moved_to
from nbcli.tokenizer import hash_words


class Vocabulary(NamedTuple):
    keys: Keys  # sorted, in `View.OCCURRENCES`
    words: Array

    @staticmethod
    def of(words: Sequence[str]) -> Vocabulary:
        """Of words as `Tokens.spell` gives them."""
        keys = keys_for(View.OCCURRENCES, hash_words(words))
        return Vocabulary.union([Vocabulary(keys, np.array(words, object))])

    @staticmethod
    def union(parts: Iterable[Vocabulary]) -> Vocabulary:
        """Each word of the parts once."""
        empty = np.zeros(0, np.uint64), np.zeros(0, object)
        keys, words = map(np.concatenate, zip(empty, *parts, strict=True))
        firsts = _one_of_each(keys)
        return Vocabulary(keys.take(firsts), words.take(firsts))

    def itself(self) -> Vocabulary:
        """Stands wherever a vocabulary is loaded on demand and, unlike a lambda, pickles."""
        return self

    def spell(self, keys: Keys) -> Array:
        """The words of these keys or cells, from any view of plain words."""
        places = self.keys.searchsorted(moved_to(View.OCCURRENCES, keys), "right") - 1
        words: Array = self.words[places]
        return words


class Speller:
    """Spells out a batch's words, leaving out most of those it has spelled before."""

    _REMEMBERED = 1 << 20

    def __init__(self) -> None:
        self._spelled = np.zeros(self._REMEMBERED, np.uint64)

    def __call__(self, extraction: Extraction) -> Vocabulary:
        hashes = extraction.words.hashes
        places = (hashes & (self._REMEMBERED - 1)).view(np.int64)
        fresh = (self._spelled.take(places) != hashes).nonzero()[0]
        self._spelled[places.take(fresh)] = hashes.take(fresh)
        fresh = fresh.take(_one_of_each(hashes.take(fresh)))
        new = hashes.take(fresh)
        words = extraction.tokens.spell(extraction.words.window.tokens.take(fresh))
        return Vocabulary(keys_for(View.OCCURRENCES, new), np.array(words, object))


def _one_of_each(keys: Keys) -> Indexes:
    """In order. Any of equal keys will do, which is several times as quick as `np.unique`."""
    order = keys.argsort()
    return order.take(run_bounds(keys.take(order))[:-1])
