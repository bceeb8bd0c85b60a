"""Score documents that a model has learned as if it had not, by taking their counts out."""

from __future__ import annotations

from math import ceil
from typing import NamedTuple

import numpy as np

from nbcli.corpus import Corpus
from nbcli.counts import count
from nbcli.features import Extraction, Features, views_for
from nbcli.keys import slots_of
from nbcli.scorer import documents_at_a_time
from nbcli.state import State

_FOLDS = 10  # no more than about this part of the model is taken out at once


class Fold(NamedTuple):
    """Some documents, once for each label they were learned under, and the model without them."""

    documents: Corpus
    features: Features
    state: State


def shares(state: State, corpus: Corpus, least: int = 1) -> list[Corpus]:
    """Deal distinct, learned documents into folds, each class evenly."""
    counts, keys = state.counts, corpus.digests()
    learned = counts.ledger.rows(np.sort(keys))
    room = documents_at_a_time(len(counts.labels)) // 2
    folds = max(ceil(_FOLDS * int(learned.values.sum()) / counts.size), ceil(len(learned) / room))
    folds = max(folds, least)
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
    features = Extraction(documents.contents(), views_for(state.settings)).features()
    own = count(documents, features, learned.values.astype(np.intp), counts.marks_of(documents))
    # The absent words of Bernoulli call for the whole vocabulary.
    needed = counts.features.table if whole or state.settings.method == "bernoulli" else features
    rest = counts.holding_out(own, needed.keys())
    return Fold(documents, features, state._replace(counts=rest))
