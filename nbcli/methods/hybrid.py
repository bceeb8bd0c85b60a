"""The blend plus naive Bayes' discriminative twin: a logistic regression on all the views."""

from __future__ import annotations

from typing import Any

import numpy as np

from nbcli.arrays import Array, Floats, Keys, lengths_of
from nbcli.counts import Counts
from nbcli.counts.table import Table
from nbcli.documents import PARCEL_BYTES, Progress
from nbcli.documents.labels import class_numbers
from nbcli.documents.parsed import ParsedBatch
from nbcli.errors import require_extra
from nbcli.features import ORDINARY_VIEWS, Extraction
from nbcli.features.keys import View, with_slots
from nbcli.methods import blend
from nbcli.methods.blend.calibration import LINEAR
from nbcli.methods.data import ModelData
from nbcli.methods.formula import Budget, FittedWeights, Formula, Term
from nbcli.methods.matrix import FeatureBlock, FeatureMatrix, Match
from nbcli.parallel import in_order

_FOLDS = 5
_PENALTY = 0.25
_EPOCHS = 8
_STEP = 0.2
_SMALLEST_WEIGHT = 0.008  # smaller ones change no verdict, and are most of the table


class Fitted(Term):
    """Weights on features that are scaled by their rarity, and then to unit length."""

    def __init__(self, counts: Counts, table: Table, factor: float = 1.0) -> None:
        self.size, self.table, self.factor = counts.size, table, factor
        self.views = sorted(counts.features.views & ORDINARY_VIEWS - {View.OCCURRENCES})
        self.width = len(counts.labels) + 1

    def rarity(self, block: FeatureBlock) -> Floats:
        """Inverse document frequency. A feature of a single document has nothing to teach."""
        rarity: Floats = (np.log((self.size + 1) / (block.seen + 1)) + 1) * (block.seen > 1)
        return rarity[None, :]

    def weights(self, block: FeatureBlock) -> Array:
        rarity = self.rarity(block)
        return np.vstack([block.values_in(self.table) * rarity, rarity**2])

    def finish(self, values: Array, sums: Array, matrix: FeatureMatrix) -> Array:
        scores: Array = values[:, :-1] * (self.factor / np.sqrt(np.maximum(sums[:, -1:], 1)))
        return scores


def fit_linear(
    counts: Counts, corpus: ParsedBatch, jobs: int | None, progress: Progress
) -> FittedWeights:
    """The weights, and every document's scores from a fit that left it and its copies out."""
    from scipy import sparse

    require_extra("sklearn", "sklearn", "--method hybrid")
    keys = counts.features.table.keys()[counts.features.table.by_key()[0] > 1]
    scores = np.zeros((len(corpus), len(counts.labels)))
    if not len(keys):
        return FittedWeights(Table(keys, np.zeros(0, np.float32)), scores)
    vectors = sparse.vstack(
        list(in_order(lambda part: _vectors(part, counts, keys), corpus.parcels(), jobs)), "csr"
    )
    classes = class_numbers(corpus.labels, counts.labels)
    folds = np.unique(corpus.digests(), return_inverse=True)[1] % _FOLDS

    def against_the_rest(number: int) -> tuple[Table, Floats]:
        members, held_out = classes == number, np.zeros(len(corpus))
        for fold in range(_FOLDS):
            inside = folds != fold
            held_out[~inside] = vectors[~inside] @ _weights(vectors[inside], members[inside])
        weights = _weights(vectors, members)
        used = weights.nonzero()[0]
        cells = with_slots(keys[used], np.full(len(used), number))
        return Table(cells, weights[used].astype(np.float32)), held_out

    # With two classes, the second fit would only mirror the first.
    fitted = range(1 if len(counts.labels) == 2 else len(counts.labels))
    fits = in_order(against_the_rest, fitted, jobs, lambda _: min(vectors.nnz, PARCEL_BYTES))
    tables = []
    for number, (table, held_out) in enumerate(fits):
        progress("fitting the logistic regression", number + 1, len(fitted))
        tables.append(table)
        scores[:, number] = held_out
    return FittedWeights(Table.total(tables), scores)


def _vectors(part: ParsedBatch, counts: Counts, keys: Keys) -> Any:
    """The documents as `Fitted` sees them, with a column for each of `keys`."""
    from scipy import sparse

    term = Fitted(counts, Table.empty())
    match = Match(Extraction(part.contents(), set(term.views)).features(), counts)
    vectors = sparse.csr_array((len(part), len(keys)))
    for matrix in match.each(term.views):
        rarity = np.concatenate([weights[:, 0] for _, weights in matrix.weights(term.rarity, 1)])
        entries = matrix.unit_length(rarity.repeat(lengths_of(matrix.bounds)))
        places = keys.searchsorted(matrix.keys).astype(np.int32).repeat(lengths_of(matrix.bounds))
        used = entries > 0
        vectors += sparse.csr_array(
            (entries[used], (matrix.owners[used], places[used])), vectors.shape
        )
    return vectors


def _weights(vectors: Any, members: Any) -> Floats:
    from sklearn.linear_model import SGDClassifier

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


def _formula(data: ModelData) -> Formula:
    bias, terms = blend.formula(data)
    fitted = [Fitted(data.counts, data.fitted, data.blend.of(LINEAR)[0])] if data.fitted else []
    return Formula(bias, [*terms, *fitted])


METHOD = blend.METHOD._replace(
    formula=_formula, fit=fit_linear, budget=Budget(30_000, 800_000, 600_000_000, 400_000_000)
)
