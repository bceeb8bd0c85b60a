"""Learn from unlabelled documents by expectation-maximisation (Nigam et al. 2000).

The rounds settle on a class for each unlabelled document, and those are then counted under their
classes. The result is kept only if it does significantly better on held-out labelled documents.
Keywords, or one example a class, leave nothing to hold out. The result is then kept, and less sure.
"""

from __future__ import annotations

from itertools import count
from typing import Any

import numpy as np
from scipy import sparse, special

from nbcli.arrays import KEY, Floats, Indexes, Keys, softmax
from nbcli.counts import total
from nbcli.counts.ledger import Ledger
from nbcli.counts.table import Table
from nbcli.documents import Progress, silently
from nbcli.documents.labels import class_numbers
from nbcli.documents.parsed import ParsedBatch
from nbcli.features import ORDINARY_VIEWS, Extraction
from nbcli.features.keys import View, slots_of, view_slice
from nbcli.methods.blend.calibration import Calibration, Temperature
from nbcli.methods.data import ModelData
from nbcli.parallel import in_order
from nbcli.results import Doubt, Scores
from nbcli.scorer import Scorer
from nbcli.training.counting import accumulated
from nbcli.training.finishing import RETRAINED_FOLDS, Finished, finish
from nbcli.training.held_out import HeldOut, hold_out_sample

_ROUNDS = 12
_VIEWS = (View.WORDS, View.STEMS, View.HEADERS)
_COMMONEST = 0.15  # Features in more of the documents than this tell style, not class.
_LABELLED_WEIGHT = 3.0
_ALPHA = 0.01
_DOCUMENT_LENGTH = 7.0  # every document counts as this many features, which softens its chances
_ANCHOR = 0.5  # how much of the supervised log chances each round keeps, against drifting away
_BALANCING_STEPS = 8
_CONFIDENCE = 0.95  # that the pile has helped
_KEYWORDS_SHORTER = 5  # times, than the pile's documents
_KEYWORD_SHARPNESS = 2.0
# A model that has learned from its own guesses is far surer than it is right.
_UNCHECKED = Temperature(scale=0.3, damping=0.5)


def learn_from_pile(
    counted: ModelData,
    supervised: Finished,
    labelled: ParsedBatch,
    pile: ParsedBatch,
    jobs: int | None,
    progress: Progress,
) -> ModelData:
    """`counted` is the supervised model before it was finished."""
    counts = counted.counts
    keys, firsts = np.unique(pile.digests(), return_index=True)
    pile = pile.take(np.sort(firsts[~counts.ledger.knows(keys)]))
    if not len(pile):
        return supervised.data
    are_keywords = _KEYWORDS_SHORTER * labelled.size < len(labelled) * np.median(pile.lengths())
    before = None if are_keywords or counts.documents.max() < 2 else supervised.held_out
    pile = counted.encoded(pile, jobs, progress)
    scores = _scores(supervised.data if before else _as_keywords(supervised.data), pile, jobs)
    usable = (scores.doubts == Doubt.NONE).nonzero()[0]
    if not len(usable):
        return supervised.data
    pile = pile.take(usable)

    vectors = _vectors(ParsedBatch.joined([labelled, pile]), jobs)
    given = np.zeros((len(labelled), len(counts.labels)), np.float32)
    given[np.arange(len(labelled)), class_numbers(labelled.labels, counts.labels)] = 1

    def with_pile(log_scores: Floats, given: Floats, progress: Progress) -> ModelData:
        guesses = _settle(vectors, given, softmax(log_scores), progress)
        pile.labels = [counts.labels[number] for number in guesses.tolist()]
        more = accumulated(pile, counted, jobs).counts()
        # The ledger speaks only of labels that were given, so it cannot account for these counts.
        both = counts.plus(more._replace(ledger=Ledger()))
        return counted._replace(counts=both, fitted=Table.empty())

    def retrain(fold: ParsedBatch) -> ModelData:
        progress("checking on held-out documents", next(checks), RETRAINED_FOLDS)
        rest = hold_out_sample(supervised.data, fold, whole=True).data
        kept = ~np.isin(labelled.digests(), fold.digests())
        return with_pile(_scores(rest, pile, jobs).log_scores, given * kept[:, None], silently)

    checks = count()
    helped = with_pile(scores.log_scores[usable], given, progress)
    if before is None:
        blend = Calibration(temperature=_UNCHECKED, fitted_at=counts.size)
        return helped._replace(blend=blend, densities=supervised.data.densities)
    data, held_out = finish(helped, labelled, None, jobs, progress, retrain)
    if held_out is None or not _is_better(held_out, before):
        return supervised.data
    return data


def _as_keywords(data: ModelData) -> ModelData:
    """The blend, however few the documents: the textbook would go by the words that they lack."""
    counts = data.counts if data.is_blended else total([data.counts] * data.least_to_blend)
    scale = _KEYWORD_SHARPNESS * (counts.vectors.support if counts.vectors else 1)
    blend = Calibration(temperature=Temperature(scale), fitted_at=counts.size)
    return data._replace(counts=counts, blend=blend)


def _scores(data: ModelData, pile: ParsedBatch, jobs: int | None) -> Scores:
    return Scores.joined(list(in_order(Scorer(data).score, pile.parcels(), jobs)))


def _vectors(corpus: ParsedBatch, jobs: int | None) -> Any:
    """Documents by features, each row summing to one."""

    def entries(part: ParsedBatch) -> tuple[Keys, int]:
        found = Extraction(part.contents(), ORDINARY_VIEWS).features().entries
        return np.concatenate([found[view_slice(found, view)] for view in _VIEWS]), len(part)

    parts, sizes = zip(*in_order(entries, corpus.parcels(), jobs), strict=True)
    offsets = np.cumsum([0, *sizes])
    rows = np.concatenate([slots_of(p) + at for p, at in zip(parts, offsets, strict=False)])
    _, columns, holders = np.unique(np.concatenate(parts) & KEY, False, True, True)
    useful = (holders > 1) & (holders <= max(_COMMONEST * len(corpus), 2))
    rows, columns = rows[useful[columns]], (useful.cumsum() - 1)[columns[useful[columns]]]
    values = (1 / np.bincount(rows)[rows]).astype(np.float32)
    return sparse.csr_array((values, (rows, columns)), shape=(len(corpus), max(useful.sum(), 1)))


def _settle(vectors: Any, given: Floats, chances: Floats, progress: Progress) -> Indexes:
    """The pile's classes. The first rows of `vectors` are the labelled documents."""
    # The few labels are often as many for each class; the pile shows the real mix.
    chances = _normalised(chances * chances.mean(axis=0) + 1e-12)
    mix = np.bincount(chances.argmax(axis=1), minlength=chances.shape[1]) + 1.0
    anchor, pile = _ANCHOR * np.log(chances), vectors[len(given) :]
    known = vectors[: len(given)].T @ given * _LABELLED_WEIGHT + _ALPHA
    for number in range(_ROUNDS):
        progress("learning from the unlabelled documents", number, _ROUNDS)
        counts = known + pile.T @ _balanced(chances, mix).astype(np.float32)
        chances = softmax(pile @ np.log(counts / counts.sum(axis=0)) * _DOCUMENT_LENGTH + anchor)
    classes: Indexes = _balanced(chances, mix).argmax(axis=1)
    return classes


def _balanced(chances: Floats, mix: Floats) -> Floats:
    """Held to the classes' sizes, or one class would swallow its neighbours."""
    for _ in range(_BALANCING_STEPS):
        chances = _normalised((chances + 1e-12) * (mix / (chances.sum(axis=0) + 1e-9)))
    return chances


def _normalised(weights: Floats) -> Floats:
    normalised: Floats = weights / weights.sum(axis=1, keepdims=True)
    return normalised


def _is_better(new: HeldOut, old: HeldOut) -> bool:
    """Whether the Brier score fell by more than chance, by a one-sided paired t-test."""

    def losses(held_out: HeldOut) -> Floats:
        errors = softmax(held_out.log_scores)
        errors[np.arange(len(errors)), held_out.classes] -= 1
        ordered: Floats = (errors**2).sum(axis=1)[np.lexsort((held_out.classes, held_out.keys))]
        return ordered

    gains = losses(old) - losses(new)
    standard_error = gains.std(ddof=1) / np.sqrt(len(gains))
    return bool(gains.mean() > special.stdtrit(len(gains) - 1, _CONFIDENCE) * standard_error)
