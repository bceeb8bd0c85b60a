"""Score documents that a model has learned as if it had not, by taking their counts out."""

from __future__ import annotations

from math import ceil
from typing import NamedTuple

import numpy as np

from nbcli.arrays import Array, Floats, Indexes, Keys
from nbcli.counts import count
from nbcli.counts.ledger import Ledger
from nbcli.documents import PARCEL_BYTES
from nbcli.documents.parsed import ParsedBatch
from nbcli.features import Extraction, Features
from nbcli.methods.blend.calibration import fair_order
from nbcli.methods.data import ModelData
from nbcli.scorer import documents_at_a_time

_FOLDS = 10  # no more than about this part of the model is taken out at once
_MOST_CHARACTERS = 2 * PARCEL_BYTES  # in a fold
_MOST_SAMPLED_ROWS = 10_000
_MOST_SCORES = 250_000  # rows times classes


class Fold(NamedTuple):
    """Some documents, under the labels that they were learned with, and the model without them."""

    documents: ParsedBatch
    features: Features
    data: ModelData


def deal_folds(data: ModelData, corpus: ParsedBatch, least: int = 1) -> list[ParsedBatch]:
    """Deal learned documents into folds: each class evenly, and those of one identity together."""
    keys, kinds = np.unique(corpus.digests(), return_inverse=True)
    learned = data.counts.ledger.entries(keys)
    folds = max(folds_for(data, len(learned), int(learned.values.sum())), least)
    starts, _ = learned.find(keys)
    turns = np.lexsort((keys, learned.cell_classes()[starts])).argsort()[kinds]
    order = turns.argsort(kind="stable")
    homes = turns[order] % max(folds, 1)
    return [corpus.take(order[homes == fold]) for fold in range(min(folds, len(keys)))]


def hold_out(
    data: ModelData, fold: ParsedBatch, whole: bool = False, ledger: Ledger | None = None
) -> Fold:
    """Take these learned documents out: every copy, or those that `ledger` has.

    Of several with one identity, which are near copies, the first stands for any that are missing.
    Unless `whole`, what is left of the model is good only for scoring them.
    """
    counts = data.counts
    keys, firsts, sizes = np.unique(fold.digests(), return_index=True, return_counts=True)
    learned = (ledger or counts.ledger).entries(keys)
    classes = learned.find(keys)[1]
    documents = fold.take(firsts.repeat(classes))
    documents.labels = [counts.labels[number] for number in learned.cell_classes().tolist()]
    copies = learned.values - (sizes - 1).repeat(classes)
    hard = np.minimum(counts.hard_copies(documents), copies)
    followers = fold.take(np.delete(np.arange(len(fold)), firsts))
    return _without(data, documents, copies, hard, whole, followers)


def sample_folds(
    data: ModelData, sampled: ParsedBatch, ledger: Ledger | None = None, least: int = 1
) -> list[ParsedBatch]:
    """Deal a sample to calibrate on, for `hold_out_sample`. `ledger` stands in for the model's.

    Equal texts are copies, and leave together. Rows without text are equal by chance, as new rows
    will be, so each is a document of its own: a table of categories may have just a few kinds.
    """
    counts = data.counts
    if not counts.has_only_columns:
        return deal_folds(data, sampled, max(least, ceil(sampled.size / _MOST_CHARACTERS)))
    order = sampled.digests().argsort()
    keys = sampled.digests()[order]
    learned = (ledger or counts.ledger).entries(keys)
    ends = learned.values.cumsum(dtype=np.int64)
    every = int(ends.max(initial=0))
    size = min(every, _MOST_SAMPLED_ROWS, max(len(keys), _MOST_SCORES // len(counts.labels)))
    drawn = learned[ends.searchsorted(np.arange(size) * every // max(size, 1), "right")]
    drawn = drawn[fair_order(drawn.cells)]
    rows = sampled.take(order[keys.searchsorted(drawn.cell_keys())])
    rows.labels = [counts.labels[number] for number in drawn.cell_classes().tolist()]
    folds = max(folds_for(data, size, size), least)
    by_class = drawn.cell_classes().argsort(kind="stable")
    return [rows.take(np.sort(by_class[fold::folds])) for fold in range(min(folds, size))]


def hold_out_sample(data: ModelData, fold: ParsedBatch, whole: bool = False) -> Fold:
    """Take out one of `sample_folds`."""
    if data.counts.has_only_columns:
        return _without(data, fold, None, None, whole)
    return hold_out(data, fold, whole)


class HeldOut(NamedTuple):
    """How the model scored some of its documents while they were out."""

    keys: Keys
    classes: Indexes
    log_scores: Floats


def folds_for(data: ModelData, documents: int, copies: int) -> int:
    """How many folds it takes to hold out so many distinct documents, with so many copies."""
    room = documents_at_a_time(len(data.counts.labels)) // 2
    return max(ceil(_FOLDS * copies / data.counts.size), ceil(documents / room))


def _without(
    data: ModelData,
    documents: ParsedBatch,
    copies: Indexes | None,
    hard: Array | None,
    whole: bool,
    followers: ParsedBatch | None = None,
) -> Fold:
    counts = data.counts
    features = Extraction(documents.contents(), data.views).features()
    own = count(documents, features, copies, hard)
    if followers:
        own = own.plus(count(followers, Extraction(followers.contents(), data.views).features()))
    needed = features if data.method.is_sparse and not whole else counts.features.table
    rest = counts.holding_out(own, needed.keys())
    return Fold(documents, features, data._replace(counts=rest))
