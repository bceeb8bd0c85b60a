"""Score documents that a model has learned as if it had not, by taking their counts out."""

from __future__ import annotations

from math import ceil
from typing import NamedTuple

import numpy as np

from nbcli.arrays import Array, Indexes
from nbcli.calibration.sample import fair_order
from nbcli.corpus import Corpus
from nbcli.counts import count
from nbcli.counts.table import Table
from nbcli.documents import PARCEL_BYTES
from nbcli.features import Extraction, Features, views_for
from nbcli.keys import KEY, slots_of
from nbcli.scorer import documents_at_a_time
from nbcli.state import State

_FOLDS = 10  # no more than about this part of the model is taken out at once
_MOST_CHARACTERS = 2 * PARCEL_BYTES  # in a fold
_MOST_ROWS = 10_000
_MOST_SCORES = 250_000  # rows times classes


class Fold(NamedTuple):
    """Some documents, under the labels that they were learned with, and the model without them."""

    documents: Corpus
    features: Features
    state: State


def shares(state: State, corpus: Corpus, least: int = 1) -> list[Corpus]:
    """Deal distinct, learned documents into folds, each class evenly."""
    keys = corpus.digests()
    learned = state.counts.ledger.rows(np.sort(keys))
    folds = max(folds_for(state, len(learned), int(learned.values.sum())), least)
    starts, _ = learned.find(keys)
    order = np.lexsort((keys, slots_of(learned.cells[starts])))
    return [corpus.take(order[fold::folds]) for fold in range(min(folds, len(corpus)))]


def hold_out(state: State, share: Corpus, whole: bool = False) -> Fold:
    """Take every copy of these distinct, learned documents out of the model.

    Unless `whole`, what is left of the model is good only for scoring them.
    """
    counts, keys = state.counts, share.digests()
    order = keys.argsort()
    learned = counts.ledger.rows(keys[order])
    documents = share.take(order.repeat(learned.find(keys[order])[1]))
    documents.labels = [counts.labels[number] for number in slots_of(learned.cells).tolist()]
    copies = learned.values.astype(np.intp)
    return _without(state, documents, copies, counts.marks_of(documents), whole)


def sample_shares(
    state: State, sampled: Corpus, learned: Table | None = None, least: int = 1
) -> list[Corpus]:
    """Deal a sample to calibrate on, for `hold_out_sample`. `learned` stands in for the ledger.

    Equal texts are copies, and leave together. Rows without text are equal by chance, as new rows
    will be, so each is a document of its own: a table of categories may have just a few kinds.
    """
    counts = state.counts
    if not counts.has_only_columns:
        return shares(state, sampled, max(least, ceil(sampled.size / _MOST_CHARACTERS)))
    order = sampled.digests().argsort()
    keys = sampled.digests()[order]
    learned = (counts.ledger if learned is None else learned).rows(keys)
    ends = learned.values.cumsum(dtype=np.int64)
    every = int(ends.max(initial=0))
    size = min(every, _MOST_ROWS, max(len(keys), _MOST_SCORES // len(counts.labels)))
    cells = learned.cells[ends.searchsorted(np.arange(size) * every // max(size, 1), "right")]
    cells = cells[fair_order(cells)]
    rows = sampled.take(order[keys.searchsorted(cells & KEY)])
    rows.labels = [counts.labels[number] for number in slots_of(cells).tolist()]
    folds = max(folds_for(state, size, size), least)
    by_class = slots_of(cells).argsort(kind="stable")
    return [rows.take(np.sort(by_class[fold::folds])) for fold in range(min(folds, size))]


def hold_out_sample(state: State, share: Corpus, whole: bool = False) -> Fold:
    if state.counts.has_only_columns:
        return _without(state, share, None, None, whole)
    return hold_out(state, share, whole)


def folds_for(state: State, documents: int, copies: int) -> int:
    room = documents_at_a_time(len(state.counts.labels)) // 2
    return max(ceil(_FOLDS * copies / state.counts.size), ceil(documents / room))


def _without(
    state: State, documents: Corpus, copies: Indexes | None, marks: Array | None, whole: bool
) -> Fold:
    counts = state.counts
    features = Extraction(documents.contents(), views_for(state.settings)).features()
    own = count(documents, features, copies, marks)
    # The absent words of Bernoulli call for the whole vocabulary.
    needed = counts.features.table if whole or state.settings.method == "bernoulli" else features
    rest = counts.holding_out(own, needed.keys())
    return Fold(documents, features, state._replace(counts=rest))
