"""Naive Bayes' discriminative twin: a logistic regression on all the views."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.linear_model import SGDClassifier

from nbcli.arrays import Floats, Indexes, Keys, lengths_of, run_bounds
from nbcli.corpus import Corpus
from nbcli.counts import Counts
from nbcli.counts.table import Table
from nbcli.documents import PARCEL_BYTES
from nbcli.features import ORDINARY_VIEWS, Extraction
from nbcli.keys import KEY, with_slots
from nbcli.labels import class_numbers
from nbcli.methods.blend import BLENDED_VIEWS
from nbcli.methods.linear import Fitted
from nbcli.methods.rows import Match
from nbcli.parallel import in_order
from nbcli.progress import Progress

_FOLDS = 5
_PENALTY = 0.25
_EPOCHS = 8
_STEP = 0.2
_SMALLEST_WEIGHT = 0.008  # smaller ones change no verdict, and are most of the table


class _Class(NamedTuple):
    number: int
    size: int
    urgent: bool = False


def fit_linear(
    counts: Counts, corpus: Corpus, jobs: int | None, progress: Progress
) -> tuple[Table, Floats]:
    """The weights, and every document's scores from a fit that left it and its copies out."""
    keys = _shared_keys(counts.features.table)
    scores = np.zeros((len(corpus), len(counts.labels)))
    if not len(keys):
        return Table(keys, np.zeros(0, np.float32)), scores
    vectors = sparse.vstack(
        list(in_order(lambda part: _vectors(part, counts, keys), corpus.parcels(), jobs)), "csr"
    )
    classes = class_numbers(corpus.labels, counts.labels)
    folds = np.unique(corpus.digests(), return_inverse=True)[1] % _FOLDS

    def against_the_rest(task: _Class) -> tuple[Table, Floats]:
        members, held_out = classes == task.number, np.zeros(len(corpus))
        for fold in range(_FOLDS):
            inside = folds != fold
            held_out[~inside] = vectors[~inside] @ _weights(vectors[inside], members[inside])
        weights = _weights(vectors, members)
        used = weights.nonzero()[0]
        cells = with_slots(keys[used], np.full(len(used), task.number))
        return Table(cells, weights[used].astype(np.float32)), held_out

    # With two classes, the second fit would only mirror the first.
    fitted = range(1 if len(counts.labels) == 2 else len(counts.labels))
    tasks = [_Class(number, min(vectors.nnz, PARCEL_BYTES)) for number in fitted]
    tables = []
    for number, (table, held_out) in enumerate(in_order(against_the_rest, tasks, jobs)):
        progress("fitting the logistic regression", number + 1, len(tasks))
        tables.append(table)
        scores[:, number] = held_out
    cells = np.concatenate([table.cells for table in tables])
    return Table(cells, np.concatenate([t.values for t in tables]))[cells.argsort()], scores


def _shared_keys(table: Table) -> Keys:
    """The features that more than one document has."""
    keys = table.cells & KEY
    starts = run_bounds(keys)[:-1]
    return keys[starts[np.add.reduceat(table.values, starts) > 1]]


def _vectors(part: Corpus, counts: Counts, keys: Keys) -> Any:
    """The documents as `Fitted` sees them, with a column for each of `keys`."""
    match = Match(Extraction(part.contents(), ORDINARY_VIEWS).features(), counts)
    values: list[Floats] = [np.zeros(0)]
    owners: list[Indexes] = [np.zeros(0, np.int32)]
    columns: list[Indexes] = [np.zeros(0, np.int32)]
    for view in BLENDED_VIEWS:
        rows, term = match[view], Fitted(counts, Table.empty())
        if not len(rows):
            continue
        rarity = np.concatenate([weights[:, 0] for _, weights in rows.weights(term.rarity, 1)])
        entries = rarity.repeat(lengths_of(rows.bounds))
        entries /= np.sqrt(np.maximum(np.bincount(rows.owners, entries**2), 1))[rows.owners]
        places = keys.searchsorted(rows.keys).astype(np.int32).repeat(lengths_of(rows.bounds))
        values.append(entries[entries > 0])
        owners.append(rows.owners[entries > 0])
        columns.append(places[entries > 0])
    places_of = np.concatenate(owners), np.concatenate(columns)
    return sparse.csr_array((np.concatenate(values), places_of), shape=(len(part), len(keys)))


def _weights(vectors: Any, members: Any) -> Floats:
    if members.all() or not members.any():
        return np.zeros(vectors.shape[1])
    regression = SGDClassifier(
        "log_loss",
        alpha=_PENALTY / len(members),
        max_iter=_EPOCHS,
        tol=None,
        learning_rate="constant",
        eta0=_STEP,
        random_state=0,
    )
    weights: Floats = regression.fit(vectors, members).coef_[0]
    return np.where(np.abs(weights) < _SMALLEST_WEIGHT, 0, weights)
