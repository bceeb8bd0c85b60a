"""Count labelled documents, a batch at a time, and keep a sample of them to hold out."""

from __future__ import annotations

import mmap
from collections.abc import Iterable
from importlib import import_module
from typing import NamedTuple

import numpy as np

from nbcli.arrays import KEY, SLOTS, Array, Indexes
from nbcli.counts import Counts, count, total
from nbcli.counts.vocabulary import Speller
from nbcli.documents import PARCEL_BYTES, Batch, Progress, Source, Watcher, silently, strictly
from nbcli.documents.parsed import ParsedBatch, in_parcels
from nbcli.features import MAIL_VIEWS, ORDINARY_VIEWS, Extraction
from nbcli.features.mail_views import fields_of
from nbcli.methods.data import ModelData
from nbcli.methods.formula import Budget
from nbcli.parallel import map_batches
from nbcli.training.near_copies import MinHashes

_LONGEST_CHARGED = 4000  # characters; most views look only at a document's start
_FIXED_WORK = 4  # on each character, as so many classes
_LONGEST_KEPT = 1_000_000
_MOST_WAITING = 2000


class Reservoir:
    """A bounded sample of the training documents: those with the lowest identities.

    So it is the same whatever the order of reading, and copies are in or out together.
    """

    def __init__(self, budget: Budget) -> None:
        # No identity above this can get in any more. It is in memory that workers share, so that
        # they stop sending such documents.
        self._limit = np.frombuffer(mmap.mmap(-1, 8), np.uint64)
        self._limit[0] = KEY
        self._budget = budget
        self._parts: list[ParsedBatch] = []
        self._waiting = self._characters = 0

    def candidates(self, corpus: ParsedBatch) -> ParsedBatch:
        """Those of the documents that can still get in."""
        low = corpus.take((corpus.digests() <= self._limit).nonzero()[0])
        return low.take((low.lengths() <= _LONGEST_KEPT).nonzero()[0])

    def add(self, corpus: ParsedBatch) -> None:
        """Take in `candidates`."""
        self._parts.append(corpus)
        self._waiting += len(corpus)
        self._characters += corpus.size
        if self._waiting > _MOST_WAITING or self._characters > self._budget.characters // 4:
            self.documents(classes=2)

    def documents(self, classes: int) -> ParsedBatch:
        """One copy of each sampled document, in the order of their identities."""
        corpus, classes = ParsedBatch.joined(self._parts), max(classes, 2)
        keys, firsts = np.unique(corpus.digests(), return_index=True)
        lengths = corpus.lengths()[firsts]
        work = np.minimum(lengths, _LONGEST_CHARGED) * (classes + _FIXED_WORK)
        budget = self._budget
        affordable = int(work.cumsum().searchsorted(budget.work))
        fitting = int(lengths.cumsum().searchsorted(budget.characters))
        room = min(affordable, fitting, budget.scores // classes, budget.documents)
        if room < len(keys):
            self._limit[0] = min(self._limit.item(), int(keys[room]) - 1)
        self._parts = [corpus.take(firsts[keys <= self._limit])]
        self._waiting = self._characters = 0
        return self._parts[0]


_LEAST_WAITING_CELLS = 1_000_000
_MANY_CELLS = 100_000
_MOST_CHARACTERS = 3 * PARCEL_BYTES  # counted in one piece


class Tally(NamedTuple):
    counts: Counts
    candidates: ParsedBatch
    min_hashes: MinHashes


class Accumulator:
    """Workers `tally` batches. It adds those up, seldom for speed but enough to bound memory.

    If `sampling`, it also keeps what it takes to hold documents out: a sample, and min-hashes.
    """

    def __init__(self, data: ModelData, sampling: bool = False) -> None:
        self.reservoir = Reservoir(data.method.budget)
        self._views, self._is_new, self._sampling = data.views, not data.counts.labels, sampling
        self._speller = Speller()  # It spells a word only once, so every tally must be added.
        self._parts = [Counts.empty()]
        self._min_hashes: list[MinHashes] = []
        self._waiting = 0

    def tally(
        self, batch: Batch, copies: Indexes | None = None, hard: Array | None = None
    ) -> list[Tally]:
        """Count each document `copies` times, and `hard` times in the hard views."""
        corpus = ParsedBatch.of(batch)
        lengths = corpus.lengths()
        if len(corpus) > SLOTS or lengths.sum() > _MOST_CHARACTERS:
            # A parcel of files can hold far more than it promised: mailboxes, or compressed text.
            parts = in_parcels(lengths)
            return [self._tally(corpus.take(p), _among(copies, p), _among(hard, p)) for p in parts]
        return [self._tally(corpus, copies, hard)]

    def add(self, tallies: Iterable[Tally]) -> None:
        """Take in what `tally` gave."""
        for counts, candidates, min_hashes in tallies:
            self.reservoir.add(candidates)
            self._parts.append(counts)
            self._min_hashes.append(min_hashes)
            self._waiting += len(counts.features.table) + len(counts.ledger.table)
        if self._sampling and len(self._parts[-1].features.table) > _MANY_CELLS:
            import_module("scipy.sparse")  # for held-out scoring, while the workers are still busy
        if self._waiting > max(_LEAST_WAITING_CELLS, len(self._parts[0].features.table)):
            self.counts()

    def counts(self) -> Counts:
        """Of all that was added."""
        parts, self._parts = self._parts, []
        self._parts, self._waiting = [total(parts)], 0
        return self._parts[0]

    def min_hashes(self) -> MinHashes:
        """The min-hashes of all that was added."""
        return MinHashes.joined(self._min_hashes)

    def _tally(self, corpus: ParsedBatch, copies: Indexes | None, hard: Array | None) -> Tally:
        views = self._views & ORDINARY_VIEWS if hard is None else self._views
        if self._is_new and fields_of(corpus.contents()[:1]).names:
            views &= MAIL_VIEWS  # `ModelData.starting_from` would drop the rest.
        extraction = Extraction(corpus.contents(), views)
        counts = count(corpus, extraction.features(), copies, hard)
        counts = counts._replace(spellings=(self._speller(extraction).itself,))
        if not self._sampling:
            return Tally(counts, corpus.take([]), MinHashes.joined([]))
        return Tally(counts, self.reservoir.candidates(corpus), MinHashes.of(corpus, extraction))


def _among(values: Array | None, positions: Indexes) -> Array | None:
    return None if values is None else values[positions]


def accumulated(
    source: Source,
    data: ModelData,
    jobs: int | None,
    watch: Watcher = strictly,
    progress: Progress = silently,
    sampling: bool = False,
) -> Accumulator:
    """A whole source, counted in the views of this model, and encoded if it is not yet."""
    accumulator = Accumulator(data, sampling)

    def tally(batch: Batch) -> list[Tally]:
        return accumulator.tally(data.encoded(batch, jobs, progress))

    for found in map_batches(tally, source.parcels(), data.processes(jobs), watch):
        accumulator.add(found)
    return accumulator
