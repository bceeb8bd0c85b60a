"""Documents that are copies of each other, or nearly: min-hashes of their word pairs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from nbcli.arrays import Array, Indexes, Keys, lengths_of, ranges
from nbcli.documents.parsed import ParsedBatch
from nbcli.evaluation.marks import Marks, excerpts
from nbcli.features.windows import combine
from nbcli.parallel import in_order
from nbcli.tokenizer import tokenize
from nbcli.tokenizer.hashing import SCRAMBLE

_BANDS, _BAND = 8, 6  # documents are compared if all the hashes of one band agree
_NEARLY = 0.85  # the share of hashes that must agree, which estimates that of word pairs
_FEWEST_WORDS = 8  # in a shorter text, one word makes all the difference


class Duplicates(NamedTuple):
    likeness: str  # "identical", "same words" or "nearly identical"
    sources: Sequence[str]
    labels: Sequence[str]  # one for each source
    counts: Mapping[str, int]  # by label, the commonest first
    excerpt: str


class _Prints(NamedTuple):
    wording: Keys  # equal where the words and the other cells are
    is_long: Array
    sketches: Array  # min-hashes, for just the long documents


def find_duplicates(corpus: ParsedBatch, marks: Marks, jobs: int | None) -> list[Duplicates]:
    """Groups with more than one label come first, and then the largest."""
    parts = in_order(_prints, (part for part in corpus.parcels() if len(part)), jobs)
    prints = _Prints(*map(np.concatenate, zip(*parts, strict=True)))
    groups = _groups(prints)
    members = (np.bincount(groups)[groups] > 1).nonzero()[0]
    members = members[groups[members].argsort(kind="stable")]
    starts = np.unique(groups[members], return_index=True)[1]
    found = []
    texts = excerpts(corpus, members[starts])
    for group, excerpt in zip(np.split(members, starts)[1:], texts, strict=True):
        labels = [marks.labels[number] for number in marks.truth[group].tolist()]
        sources = [corpus.sources[position] for position in group.tolist()]
        likeness = _likeness(corpus.digests()[group], prints.wording[group])
        counts = dict(Counter(labels).most_common())
        found.append(Duplicates(likeness, sources, labels, counts, excerpt))
    return sorted(found, key=lambda group: (len(group.counts) == 1, -len(group.sources)))


def _likeness(digests: Keys, wording: Keys) -> str:
    if (digests == digests[0]).all():
        return "identical"
    return "same words" if (wording == wording[0]).all() else "nearly identical"


def _prints(part: ParsedBatch) -> _Prints:
    tokens = tokenize([content.text for content in part.contents()])
    words = tokens.is_word.nonzero()[0]
    bounds = words.searchsorted(tokens.bounds)
    lengths, hashes = lengths_of(bounds), tokens.hashes.exact[words]
    cells = np.zeros(len(part), np.uint64)
    for column in *part.numbers().values(), *(c.codes for c in part.categories().values()):
        cells = _mixed(cells + column.astype(np.float64).view(np.uint64))

    places = ranges(np.zeros_like(lengths), lengths).view(np.uint64)
    sums = np.append(np.uint64(0), _mixed(combine(hashes, places)).cumsum())
    # Documents without words are alike only if they are identical.
    wording = np.where(lengths > 0, np.diff(sums[bounds]) + cells, part.digests())

    is_long = lengths >= _FEWEST_WORDS
    counts = lengths[is_long] - 1
    firsts = ranges(bounds[:-1][is_long], counts)
    pairs = _mixed(combine(hashes[firsts], hashes[firsts + 1]) + cells[is_long].repeat(counts))
    sketches = np.empty((len(counts), _BANDS * _BAND), np.uint16)
    for number in range(_BANDS * _BAND):
        pairs *= SCRAMBLE
        sketches[:, number] = np.minimum.reduceat(pairs, counts.cumsum() - counts) >> 16
    return _Prints(wording, is_long, sketches)


def _mixed(hashes: Keys) -> Keys:
    mixed: Keys = (hashes ^ hashes >> 32) * SCRAMBLE
    mixed ^= mixed >> 29
    return mixed


def _groups(prints: _Prints) -> Indexes:
    """A number for each document, shared by those that are alike."""
    size, long, sketches = len(prints.wording), prints.is_long.nonzero()[0], prints.sketches
    links = [(np.arange(size), _first_equal(prints.wording))]
    for band in np.split(sketches, _BANDS, axis=1):
        hashes = np.zeros(len(long), np.uint64)
        for column in band.T:
            hashes = combine(hashes, column)
        firsts = _first_equal(hashes)
        is_near = (sketches == sketches[firsts]).mean(axis=1) >= _NEARLY
        is_near &= firsts != np.arange(len(long))
        links.append((long[is_near], long[firsts[is_near]]))
    ends = tuple(map(np.concatenate, zip(*links, strict=True)))
    graph = coo_array((np.ones(len(ends[0]), bool), ends), shape=(size, size))
    groups: Indexes = connected_components(graph, directed=False)[1]
    return groups


def _first_equal(values: Keys) -> Indexes:
    _, firsts, places = np.unique(values, return_index=True, return_inverse=True)
    return firsts[places]
