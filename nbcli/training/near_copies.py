"""Documents that are copies of each other, or nearly: min-hashes of their pairs of words.

A text that recurs with another reference number is easy while its copies are in the model, and
says nothing of new texts. So such copies are held out together, as exact ones are.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple
from zlib import crc32

import numpy as np

from nbcli.arrays import Array, Indexes, Keys, bounds_of
from nbcli.counts.ledger import Ledger
from nbcli.documents.parsed import ParsedBatch
from nbcli.features import Extraction
from nbcli.features.windows import combine
from nbcli.methods.data import ModelData
from nbcli.parallel import in_order

_HASHES = 32  # Documents are compared if four in a row agree, which make one 64-bit number.
_RELATED = 0.6  # the share of hashes, and so about that of pairs, in which a family agrees
_FEWEST_WORDS = 4  # In a shorter text the numbers count too.
_MULTIPLIER = np.uint32(0x9E3779B1)
# More copies than any of these are a kind of document that will come again, as in a log.
_LARGEST_FAMILY = 20
_OF_CLASS, _OF_ALL, _ALWAYS_FEW = 0.25, 0.02, 3


class MinHashes(NamedTuple):
    keys: Keys
    sketches: Array  # documents by hashes

    @staticmethod
    def of(batch: ParsedBatch, extraction: Extraction) -> MinHashes:
        """The min-hashes of each document that has a word."""
        window, hashes = extraction.words.window, extraction.words.hashes
        owners = window.texts.view(np.int64)
        kept = ~extraction.tokens.have_digits(window.tokens)
        kept |= (np.bincount(owners[kept], minlength=len(batch)) < _FEWEST_WORDS).take(owners)
        lengths, hashes = np.bincount(owners[kept], minlength=len(batch)), hashes[kept]
        bounds = bounds_of(lengths[lengths > 0])
        before = np.roll(hashes, 1)
        before[bounds[:-1]] = ~hashes[bounds[1:] - 1]  # The two ends make a pair of their own.
        pairs = combine(before + _cells(batch).repeat(lengths), hashes)
        pairs = (pairs >> 32 | 1).astype(np.uint32)
        sketches = np.empty((len(bounds) - 1, _HASHES), np.uint16)
        for number in range(_HASHES):
            pairs *= _MULTIPLIER
            sketches[:, number] = np.minimum.reduceat(pairs, bounds[:-1]) >> 1
        return MinHashes(batch.digests()[lengths > 0], sketches)

    @staticmethod
    def joined(parts: Sequence[MinHashes]) -> MinHashes:
        """One part after another."""
        empty = MinHashes(np.zeros(0, np.uint64), np.zeros((0, _HASHES), np.uint16))
        return MinHashes(*map(np.concatenate, zip(empty, *parts, strict=True)))

    def lowest_alike(self, keys: Keys, agreement: float = _RELATED) -> Keys:
        """For each of these documents, the lowest identity among it and its near copies."""
        own, firsts = np.unique(self.keys, return_index=True)
        return _swapped(keys, own, own[_groups(self.sketches[firsts], agreement)])


def min_hashes_of(corpus: ParsedBatch, jobs: int | None) -> MinHashes:
    """The min-hashes of a whole corpus."""

    def min_hashes(part: ParsedBatch) -> MinHashes:
        return MinHashes.of(part, Extraction(part.contents(), frozenset()))

    return MinHashes.joined(list(in_order(min_hashes, corpus.parcels(), jobs)))


class Families(NamedTuple):
    """Small groups of near copies with one label. The lowest identity is the head of each."""

    followers: Keys  # sorted
    heads: Keys
    copies: Ledger  # the followers', under their heads' identities

    @staticmethod
    def among(min_hashes: MinHashes, ledger: Ledger) -> Families:
        """`ledger` has the documents that the min-hashes are of."""
        keys, classes = ledger.table.cell_keys(), ledger.table.cell_classes()
        heads = min_hashes.lowest_alike(keys)
        groups = keys.searchsorted(heads)
        is_mixed = np.bincount(groups, classes != classes[groups]) > 0
        most = min(max(len(keys) * _OF_ALL, _ALWAYS_FEW), _LARGEST_FAMILY)
        largest = np.minimum(np.bincount(classes) * _OF_CLASS, most)[classes]
        follows = (heads != keys) & ~is_mixed[groups] & (np.bincount(groups)[groups] <= largest)
        copies = Ledger.of(heads[follows], classes[follows], ledger.table.values[follows])
        return Families(keys[follows], heads[follows], copies)

    def under_heads(self, corpus: ParsedBatch) -> ParsedBatch:
        """With each follower known by its head's identity."""
        return corpus.known_as(_swapped(corpus.digests(), self.followers, self.heads))

    def counted_in(self, data: ModelData) -> ModelData:
        """For holding out only: with a ledger in which followers are copies of their heads too."""
        ledger = data.counts.ledger.plus(self.copies) if self.copies.size else data.counts.ledger
        return data._replace(counts=data.counts._replace(ledger=ledger))


def _swapped(keys: Keys, old: Keys, new: Keys) -> Keys:
    """`old` is sorted."""
    if not len(old):
        return keys
    places = old.searchsorted(keys).clip(max=len(old) - 1)
    return np.where(old[places] == keys, new[places], keys)


def _cells(batch: ParsedBatch) -> Keys:
    """A hash of each row's numbers and categories, in which near copies must agree."""
    columns = [numbers.view(np.uint64) for numbers in batch.numbers().values()]
    for values, codes in batch.categories().values():
        names = np.array([*(crc32(value.encode(errors="replace")) for value in values), 0])
        columns.append(names[codes].astype(np.uint64))
    hashes: Keys = np.zeros(len(batch), np.uint64)
    for column in columns:
        hashes = combine(hashes, column)
        hashes ^= hashes >> 32
    return hashes


def _groups(sketches: Array, agreement: float) -> Indexes:
    """For each document, the first of those that a chain of likenesses ties it to."""
    groups = np.arange(len(sketches))
    links = []
    for band in sketches.view(np.uint64).T:
        _, firsts, places = np.unique(band, return_index=True, return_inverse=True)
        later = (firsts[places] != groups).nonzero()[0]
        earlier = firsts[places[later]]
        is_near = (sketches[later] == sketches[earlier]).mean(axis=1) >= agreement
        links.append([later[is_near], earlier[is_near]])
    later, earlier = np.hstack(links)
    while (groups[later] != groups[earlier]).any():
        lowest = np.minimum(groups[later], groups[earlier])
        for ends in later, earlier:
            np.minimum.at(groups, ends, lowest)
        groups = groups[groups]
    return groups
