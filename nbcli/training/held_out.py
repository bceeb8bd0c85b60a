"""Score documents that a model has learned as if it had not, by taking their counts out."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np

from nbcli.arrays import Floats
from nbcli.calibration import PRIOR, column_group
from nbcli.calibration.sample import Sample
from nbcli.corpus import Corpus
from nbcli.counts import count
from nbcli.features import Extraction, Features
from nbcli.keys import slots_of
from nbcli.labels import class_numbers
from nbcli.methods.blend import member_scores, smoothed_log_prior
from nbcli.methods.rows import Match
from nbcli.parallel import in_order
from nbcli.scorer import column_scorer, documents_at_a_time, tempered
from nbcli.state import State

_FOLDS = 10  # no more than about this part of the model is taken out at once


class Fold(NamedTuple):
    """Some documents, once for each label they were learned under, and the model without them."""

    documents: Corpus
    features: Features
    state: State


def shares(state: State, corpus: Corpus) -> list[Corpus]:
    """Deal distinct, learned documents into folds, each class evenly."""
    counts, keys = state.counts, corpus.digests()
    learned = counts.ledger.rows(np.sort(keys))
    room = documents_at_a_time(len(counts.labels)) // 2
    folds = max(ceil(_FOLDS * int(learned.values.sum()) / counts.size), ceil(len(learned) / room))
    starts, _ = learned.find(keys)
    order = np.lexsort((keys, slots_of(learned.cells[starts])))
    return [corpus.take(order[fold::folds]) for fold in range(min(folds, len(corpus)))]


def hold_out(state: State, share: Corpus) -> Fold:
    """Take every copy of these distinct, learned documents out of the model."""
    counts, keys = state.counts, share.digests()
    order = keys.argsort()
    learned = counts.ledger.rows(keys[order])
    documents = share.take(order.repeat(learned.find(keys[order])[1]))
    documents.labels = [counts.labels[number] for number in slots_of(learned.cells).tolist()]
    features = Extraction(documents.contents(), state.views).features()
    own = count(documents, features, learned.values.astype(np.intp))
    # The absent words of Bernoulli call for the whole vocabulary.
    needed = counts if state.settings.method == "bernoulli" else own
    rest = counts.holding_out(own, needed.features.table.keys())
    return Fold(documents, features, state._replace(counts=rest))


def held_out_sample(state: State, folds: Sequence[Corpus], jobs: int | None) -> Sample:
    parts = in_order(lambda share: _sample_of(hold_out(state, share)), folds, jobs)
    sample = Sample.joined([Sample.empty(), *parts])
    return sample.take(sample.keys.argsort(kind="stable"))


def _sample_of(fold: Fold) -> Sample:
    documents, counts = fold.documents, fold.state.counts
    match = Match(fold.features, counts)
    scores = member_scores(match, counts)
    scores[PRIOR] = np.tile(smoothed_log_prior(counts)[:, None], (len(documents), 1, 1))
    columns = column_scorer(fold.state, fold.state.densities)
    if columns and (documents.numbers() or documents.categories()):
        likelihoods, _ = columns.log_likelihoods(documents.numbers(), documents.categories())
        for place, name in enumerate(columns.names):
            scores[column_group(name)] = tempered(likelihoods[:, place])[:, :, None]
    classes = class_numbers(documents.labels, counts.labels)
    scores = {group: centred(members) for group, members in scores.items()}
    sizes = np.full(len(documents), counts.size)
    return Sample(documents.digests(), classes, sizes, match.familiarity(), scores)


def centred(scores: Floats) -> Floats:
    centred: Floats = (scores - scores.mean(axis=1, keepdims=True)).astype(np.float32)
    return centred
