"""Count labelled documents, a parcel at a time, in as many processes as is worth while."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from nbcli.arrays import Array, Indexes
from nbcli.corpus import Corpus, in_parcels
from nbcli.counts import Counts, count, total
from nbcli.counts.vocabulary import Speller
from nbcli.documents import PARCEL_BYTES, Parcel, Receipt, Watcher
from nbcli.features import ORDINARY_VIEWS, Extraction, views_for
from nbcli.keys import SLOTS
from nbcli.parallel import in_order
from nbcli.settings import Settings
from nbcli.training.reservoir import Reservoir, candidates

_LEAST_WAITING_CELLS = 8_000_000
_MOST_CHARACTERS = 3 * PARCEL_BYTES  # counted in one piece


class Tally(NamedTuple):
    counts: Counts
    candidates: Corpus


class Accumulator:
    """Adds up tallies, seldom enough to be quick and often enough to bound the memory."""

    def __init__(self, settings: Settings) -> None:
        self.reservoir = Reservoir(settings.method)
        self._parts = [Counts.empty()]
        self._waiting = 0

    def add(self, tally: Tally) -> None:
        self.reservoir.add(tally.candidates)
        self._parts.append(tally.counts)
        self._waiting += len(tally.counts.features.table) + len(tally.counts.ledger)
        if self._waiting > max(_LEAST_WAITING_CELLS, len(self._parts[0].features.table)):
            self.counts()

    def counts(self) -> Counts:
        parts, self._parts = self._parts, []
        self._parts, self._waiting = [total(parts)], 0
        return self._parts[0]


class Tallier:
    """Counts batches. It spells each word only once, so one accumulator must get all its work."""

    def __init__(self, settings: Settings) -> None:
        self._views = views_for(settings)
        self._speller = Speller()

    def __call__(
        self, corpus: Corpus, limit: int, copies: Indexes | None = None, marks: Array | None = None
    ) -> Tally:
        lengths = corpus.lengths()
        if len(corpus) <= SLOTS and lengths.sum() <= _MOST_CHARACTERS:
            return Tally(self._count(corpus, copies, marks), candidates(corpus, limit))
        # A parcel of files can hold far more than it promised: mailboxes, or compressed text.
        parts = [
            self._count(corpus.take(part), _among(copies, part), _among(marks, part))
            for part in in_parcels(lengths)
        ]
        return Tally(total(parts), candidates(corpus, limit))

    def _count(self, corpus: Corpus, copies: Indexes | None, marks: Array | None) -> Counts:
        views = self._views & ORDINARY_VIEWS if marks is None else self._views
        extraction = Extraction(corpus.contents(), views)
        counts = count(corpus, extraction.features(), copies, marks)
        return counts._replace(vocabulary=self._speller(extraction).itself)


def _among(values: Array | None, positions: Indexes) -> Array | None:
    return None if values is None else values[positions]


class _Task(NamedTuple):
    parcel: Parcel
    size: int
    limit: int
    urgent: bool = False


def count_parcels(
    parcels: Iterable[Parcel], settings: Settings, jobs: int | None, watch: Watcher
) -> tuple[Counts, Corpus]:
    """The counts, and a sample of the documents."""
    tally, accumulator = Tallier(settings), Accumulator(settings)

    def work(task: _Task) -> tuple[Receipt, Tally]:
        corpus = Corpus.of(task.parcel.open())
        return Receipt.of(task.parcel, corpus), tally(corpus, task.limit)

    tasks = (_Task(parcel, parcel.size, accumulator.reservoir.limit) for parcel in parcels)
    for receipt, counted in in_order(work, tasks, jobs):
        watch(receipt)
        accumulator.add(counted)
    counts = accumulator.counts()
    return counts, accumulator.reservoir.documents(len(counts.labels))
