"""A quick first pass for an update: which documents the sources hold, and what must change."""

from __future__ import annotations

import pickle
from collections.abc import Sequence
from typing import IO, NamedTuple

import numpy as np

from nbcli.arrays import KEY, Array, Indexes, Keys, Mask
from nbcli.counts import Counts
from nbcli.counts.ledger import Ledger
from nbcli.counts.table import Table
from nbcli.documents import Batch, Parcel, Source, Watcher
from nbcli.documents.labels import class_names, class_numbers
from nbcli.documents.parsed import identities
from nbcli.parallel import map_batches
from nbcli.readers.batches import DocumentBatch


class Survey(NamedTuple):
    """One entry for each copy of a document."""

    # None for a document that is to be forgotten, unless another entry gives it a label.
    labels: Sequence[str | None]
    keys: Keys
    offsets: Indexes  # of each one's parcel in the spool
    is_row: Mask  # of a table
    are_new: bool = False  # All are further copies, whatever the model holds.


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

    def look(batch: Batch) -> tuple[Sequence[str | None], Keys, bool]:
        return batch.labels, identities(as_known_to(ledger, batch)), batch.has_rows

    found = list(map_batches(look, map(kept, source.parcels()), jobs, watch))
    keys = np.concatenate([np.zeros(0, np.uint64), *(own for _, own, _ in found)])
    rows = np.concatenate([keys[:0], *(own for _, own, are_rows in found if are_rows)])
    labels = [label for given, _, _ in found for label in given]
    sizes = np.array([len(given) for given, _, _ in found], np.intp)
    return Survey(labels, keys, np.array(offsets, np.intp).repeat(sizes), np.isin(keys, rows))


class Plan(NamedTuple):
    """Copies by identity and by class among `labels`."""

    labels: Sequence[str]
    additions: Table
    removals: Table


def plan_for(counts: Counts, survey: Survey, every_copy: bool) -> Plan:
    """A document takes the labels that it has in the survey, and keeps the copies that it had."""
    labels = class_names(survey.labels, settled=counts.labels)
    classes = class_numbers(survey.labels, labels)
    known = counts.ledger.entries(survey.keys[:0] if survey.are_new else survey.keys)
    ledger = Ledger(known).relabelled(class_numbers(counts.labels, labels))
    # A row that is given a label stands for one copy. Any other document stands for them all.
    is_row = survey.is_row & (classes >= 0)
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
