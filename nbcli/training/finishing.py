"""From counts to a finished model: fit what the method needs, and estimate its accuracy."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nbcli.arrays import Floats, Indexes, Keys
from nbcli.calibration import LINEAR, Blend
from nbcli.calibration.fitting import fit_blend
from nbcli.calibration.sample import Sample
from nbcli.corpus import Corpus
from nbcli.counts import Counts
from nbcli.documents import strictly
from nbcli.labels import class_numbers
from nbcli.parallel import in_order
from nbcli.progress import Progress
from nbcli.scorer import Scorer
from nbcli.state import BLEND_DOCUMENTS, Estimate, State
from nbcli.training.calibrating import Trial, count_again, sample_of, try_fold, with_members
from nbcli.training.counting import count_parcels
from nbcli.training.densities import choose_densities
from nbcli.training.held_out import Fold, hold_out_sample, sample_shares

_WORTH_WORKERS = 4_000_000  # characters
_TFIDF_FOLDS = 5
RETRAINED_FOLDS = 4


class HeldOut(NamedTuple):
    keys: Keys
    classes: Indexes
    log_scores: Floats


class Finished(NamedTuple):
    state: State
    held_out: HeldOut | None = None  # None where there are too few documents


def finish(
    state: State,
    sampled: Corpus,
    everything: Corpus | None,
    jobs: int | None,
    progress: Progress,
    retrain: Callable[[Corpus], State] | None = None,
) -> Finished:
    """`everything` is all the documents, for the methods that need more than their counts.

    Where documents have shaped other counts than their own, `retrain` gives a model in which
    those of a fold have not.
    """
    progress("calibrating", 0, 1)
    counts = state.counts
    least = RETRAINED_FOLDS if retrain else 1
    folds = sample_shares(state, sampled, least=least) if counts.size >= BLEND_DOCUMENTS else []
    state = state._replace(densities=choose_densities(state, folds))
    # Retraining spreads its own work, and a small sample does not repay starting workers twice.
    fold_jobs = 1 if retrain or sampled.size < _WORTH_WORKERS else jobs

    def without(share: Corpus) -> Fold:
        model = retrain(share)._replace(densities=state.densities) if retrain else state
        return hold_out_sample(model, share)

    if everything and state.settings.method == "tfidf":
        state, held_out = _tfidf(state, everything)
    elif not folds:
        held_out = None
    elif state.is_blended:
        trials = list(in_order(lambda share: try_fold(without(share)), folds, fold_jobs))
        state, held_out = _blend(state, trials, everything, jobs, progress)
    else:
        parts = in_order(lambda share: _textbook(without(share)), folds, fold_jobs)
        held_out = HeldOut(*map(np.concatenate, zip(*parts, strict=True)))
    if held_out is None:
        return Finished(state)
    right = held_out.log_scores.argmax(axis=1) == held_out.classes
    estimate = Estimate(len(right), round(float(right.mean()), 5))
    return Finished(state._replace(estimate=estimate), held_out)


def _blend(
    state: State,
    trials: list[Trial],
    everything: Corpus | None,
    jobs: int | None,
    progress: Progress,
) -> Finished:
    first = fit_blend(sample_of(trials), state.counts, Blend())
    state, sample = count_again(state, trials, first.blend)
    trials.clear()  # They are large.
    if everything:
        from nbcli.training.hybrid import fit_linear

        fitted, scores = fit_linear(state.counts, everything, jobs, progress)
        order = everything.digests().argsort()
        linear = scores[order[everything.digests()[order].searchsorted(sample.keys)]]
        sample = with_members(sample, {LINEAR: linear[:, :, None]})
        state = state._replace(fitted=fitted)
    is_final = not (everything or len(state.counts.hard))
    blend, scores = first if is_final else fit_blend(sample, state.counts, Blend())
    # A model with fitted weights is never refitted.
    kept = sample.bounded(len(state.counts.labels)) if state.fitted is None else Sample.empty()
    blend = blend._replace(hard_below=first.blend.hard_below)
    held_out = HeldOut(sample.keys, sample.classes, scores * blend.temperature.factors(scores))
    return Finished(state._replace(blend=blend, sample=lambda: kept), held_out)


def _textbook(fold: Fold) -> HeldOut:
    documents, features, rest = fold
    labels, log_scores, _ = Scorer(rest).score_features(documents, features)
    return HeldOut(documents.digests(), class_numbers(documents.labels, labels), log_scores)


def _tfidf(state: State, corpus: Corpus) -> Finished:
    """Its sums cannot be taken apart, so the estimate comes from training without one fold."""
    from nbcli.methods.tfidf import class_sums

    def fitted(counts: Counts, documents: Corpus) -> State:
        return state._replace(counts=counts, fitted=class_sums(counts, documents))

    inside = np.unique(corpus.digests(), return_inverse=True)[1] % _TFIDF_FOLDS > 0
    held_out = None
    if state.counts.size >= BLEND_DOCUMENTS and inside.any():
        most, rest = corpus.take(inside.nonzero()[0]), corpus.take((~inside).nonzero()[0])
        counts, _ = count_parcels(most.parcels(), state.settings, 1, strictly)
        labels, log_scores, _ = Scorer(fitted(counts, most)).score(rest)
        held_out = HeldOut(rest.digests(), class_numbers(rest.labels, labels), log_scores)
    return Finished(fitted(state.counts, corpus), held_out)
