"""From counts to a finished model: fit what the method needs, and estimate its accuracy."""

from __future__ import annotations

from collections.abc import Sequence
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
from nbcli.scorer import Scorer
from nbcli.state import BLEND_DOCUMENTS, Estimate, State
from nbcli.training.calibrating import count_again, sample_of, try_folds, with_members
from nbcli.training.counting import count_parcels
from nbcli.training.densities import choose_densities
from nbcli.training.held_out import hold_out, shares

_MOST_SAMPLED_SCORES = 300_000  # documents times classes
_TFIDF_FOLDS = 5


class HeldOut(NamedTuple):
    keys: Keys
    classes: Indexes
    log_scores: Floats


class Finished(NamedTuple):
    state: State
    held_out: HeldOut | None = None  # None where there are too few documents


def finish(state: State, sampled: Corpus, everything: Corpus | None, jobs: int | None) -> Finished:
    """`everything` is all the documents, for the methods that need more than their counts."""
    counts = state.counts
    sampled = sampled.take(range(min(len(sampled), _MOST_SAMPLED_SCORES // len(counts.labels))))
    folds = shares(state, sampled) if counts.size >= BLEND_DOCUMENTS else []
    state = state._replace(densities=choose_densities(state, folds))
    if everything and state.settings.method == "tfidf":
        state, held_out = _tfidf(state, everything)
    elif not folds:
        held_out = None
    elif state.is_blended:
        state, held_out = _blend(state, folds, everything, jobs)
    else:
        parts = in_order(lambda share: _textbook(state, share), folds, jobs)
        held_out = HeldOut(*map(np.concatenate, zip(*parts, strict=True)))
    if held_out is None:
        return Finished(state)
    right = held_out.log_scores.argmax(axis=1) == held_out.classes
    estimate = Estimate(len(right), round(float(right.mean()), 5))
    return Finished(state._replace(estimate=estimate), held_out)


def _blend(
    state: State, folds: Sequence[Corpus], everything: Corpus | None, jobs: int | None
) -> Finished:
    trials = try_folds(state, folds, jobs)
    first = fit_blend(sample_of(trials), state.counts, Blend())
    state, sample = count_again(state, trials, first.blend, jobs)
    del trials
    if everything:
        from nbcli.training.hybrid import fit_linear

        fitted, scores = fit_linear(state.counts, everything, jobs)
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


def _textbook(state: State, share: Corpus) -> HeldOut:
    documents, features, rest = hold_out(state, share)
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
        counts, _ = count_parcels(most.parcels(), state.views, 1, strictly)
        labels, log_scores, _ = Scorer(fitted(counts, most)).score(rest)
        held_out = HeldOut(rest.digests(), class_numbers(rest.labels, labels), log_scores)
    return Finished(fitted(state.counts, corpus), held_out)
