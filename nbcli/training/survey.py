"""A quick first pass for an update: which documents the sources hold, and what must change."""

from __future__ import annotations

import pickle
from collections.abc import Sequence
from typing import IO, NamedTuple

import numpy as np

from nbcli.arrays import KEY, Array, Indexes, Keys
from nbcli.counts import Counts
from nbcli.counts.ledger import Ledger
from nbcli.counts.table import Table
from nbcli.documents import Batch, Parcel, Source, Watcher
from nbcli.documents.labels import class_names, class_numbers
from nbcli.documents.parsed import identities
from nbcli.parallel import map_batches
from nbcli.readers.batches import DocumentBatch

_NONE = np.zeros(0, np.uint64)


class Survey(NamedTuple):
    """One entry for each copy of a document."""

    sources: Sequence[str]
    # None for a document that is to be forgotten, unless another entry gives it a label.
    labels: Sequence[str | None]
    keys: Keys
    parcels: Indexes  # where the parcel of each is in the spool
    rows: Keys = _NONE  # the identities of those that are rows of a table
    are_new: bool = False  # All are further copies, whatever the model holds.

    def take(self, positions: Sequence[int]) -> Survey:
        """Just these entries."""
        chosen = np.asarray(positions, np.intp)
        sources = [self.sources[position] for position in positions]
        labels = [self.labels[position] for position in positions]
        keys, parcels = self.keys[chosen], self.parcels[chosen]
        return self._replace(sources=sources, labels=labels, keys=keys, parcels=parcels)


def as_known_to(ledger: Ledger, batch: Batch) -> Batch:
    """Files that are read better now than when the model learned them keep their identity."""
    if isinstance(batch, DocumentBatch):
        batch.keep_identities(lambda digests: ledger.knows(np.array(digests, np.uint64) & KEY))
    return batch


def take_survey(
    source: Source, ledger: Ledger, spool: IO[bytes], jobs: int | None, watch: Watcher
) -> Survey:
    """Identify the documents without parsing them, and pickle their parcels into `spool`.

    That is for the second pass, since a pipe cannot be read twice.
    """
    offsets = []

    def kept(parcel: Parcel) -> Parcel:
        offsets.append(spool.tell())
        pickle.dump(parcel, spool)
        return parcel

    def look(batch: Batch) -> tuple[Sequence[str], Sequence[str | None], Keys, bool]:
        return batch.sources, batch.labels, identities(as_known_to(ledger, batch)), batch.has_rows

    sources: list[str] = []
    labels: list[str | None] = []
    keys, rows = [], [_NONE]
    for names, given, found, are_rows in map_batches(
        look, map(kept, source.parcels()), jobs, watch
    ):
        sources += names
        labels += given
        keys.append(found)
        rows += [found] * are_rows
    return Survey(
        sources,
        labels,
        np.concatenate([_NONE, *keys]),
        np.array(offsets, np.intp).repeat(np.array(list(map(len, keys)), np.intp)),
        np.concatenate(rows),
    )


class Plan(NamedTuple):
    """Copies by identity and by class among `labels`."""

    labels: Sequence[str]
    additions: Table
    removals: Table


def plan_for(counts: Counts, survey: Survey, every_copy: bool) -> Plan:
    """A document takes the labels that it has in the survey, and keeps the copies that it had."""
    labels = class_names(survey.labels, settled=counts.labels)
    classes = class_numbers(survey.labels, labels)
    known = counts.ledger.entries(_NONE if survey.are_new else survey.keys)
    ledger = Ledger(known).relabelled(class_numbers(counts.labels, labels))
    # A row that is given a label stands for one copy. Any other document stands for them all.
    is_row = np.isin(survey.keys, survey.rows) & (classes >= 0)
    held = ledger.entries(survey.keys[~is_row]).plus(
        ledger.matching(survey.keys[is_row], classes[is_row])
    )
    found = Ledger.of(survey.keys[classes >= 0], classes[classes >= 0]).table
    if not every_copy:
        found = Table(found.cells, np.ones_like(found.values))

    # Copies under a label that the document no longer has move to the first that it does have.
    starts, lengths = found.find(held.cell_keys())
    kept = held[lengths > 0]
    homes = np.where(found.at(kept.cells) > 0, kept.cells, found.cells[starts[lengths > 0]])
    moved: Array = Table.total([Table(homes, kept.values)]).at(found.cells)
    wanted = Table(found.cells, np.maximum(found.values, moved))
    return Plan(labels, wanted.minus(held), held.minus(wanted))
