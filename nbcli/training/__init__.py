"""Labelled documents to a model: count them all, then calibrate on a held-out sample."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from nbcli.arrays import Mask
from nbcli.calibration import LINEAR, Blend
from nbcli.calibration.fitting import fit_blend
from nbcli.calibration.sample import Sample
from nbcli.corpus import Corpus
from nbcli.counts import Counts
from nbcli.documents import Parcel, Receipt, Schema, Watcher, strictly
from nbcli.errors import InputError
from nbcli.labels import class_numbers
from nbcli.parallel import in_order
from nbcli.scorer import Scorer
from nbcli.settings import Settings
from nbcli.state import BLEND_DOCUMENTS, Estimate, State
from nbcli.training.calibrating import count_again, sample_of, try_folds, with_members
from nbcli.training.counting import count_parcels
from nbcli.training.densities import choose_densities
from nbcli.training.held_out import hold_out, shares

_MOST_SAMPLED_SCORES = 300_000  # documents times classes


def read_corpus(parcels: Iterable[Parcel], jobs: int | None, watch: Watcher = strictly) -> Corpus:
    """Parse all the documents into memory."""

    def read(parcel: Parcel) -> tuple[Receipt, Corpus]:
        corpus = Corpus.of(parcel.open())
        return Receipt.of(parcel, corpus), corpus

    parts = []
    for receipt, corpus in in_order(read, parcels, jobs):
        watch(receipt)
        parts.append(corpus)
    return Corpus.joined(parts)


def train(
    parcels: Iterable[Parcel],
    settings: Settings,
    schema: Callable[[], Schema | None],
    jobs: int | None = None,
    watch: Watcher = strictly,
) -> State:
    """`schema` is asked once the parcels have been read, since reading a table settles it."""
    state = State(settings.checked(), Schema(), Counts.empty())
    everything = None
    if settings.method in ("hybrid", "tfidf"):
        everything = read_corpus(parcels, jobs, watch)
        parcels, watch = everything.parcels(), strictly
    counts, sampled = count_parcels(parcels, state.views, jobs, watch)
    _require_classes(counts.labels)
    state = state._replace(schema=schema() or Schema(), counts=counts)
    sampled = sampled.take(range(min(len(sampled), _MOST_SAMPLED_SCORES // len(counts.labels))))
    folds = shares(state, sampled) if counts.size >= BLEND_DOCUMENTS else []
    state = state._replace(densities=choose_densities(state, folds))

    if everything and settings.method == "tfidf":
        return _tfidf(state, everything)
    if not folds:
        return state
    if not state.is_blended:
        right = in_order(lambda share: _right(state, share), folds, jobs)
        return state._replace(estimate=_estimate(np.concatenate(list(right))))
    trials = try_folds(state, folds, jobs)
    first = fit_blend(sample_of(trials), counts, Blend())
    state, sample = count_again(state, trials, first.blend, jobs)
    del trials
    if everything:
        from nbcli.training.hybrid import fit_linear

        fitted, scores = fit_linear(counts, everything, jobs)
        order = everything.digests().argsort()
        linear = scores[order[everything.digests()[order].searchsorted(sample.keys)]]
        sample = with_members(sample, {LINEAR: linear[:, :, None]})
        state = state._replace(fitted=fitted)
    is_final = not (everything or len(state.counts.hard))
    blend, scores = first if is_final else fit_blend(sample, counts, Blend())
    # A model with fitted weights is never refitted.
    kept = Sample.empty() if everything else sample.bounded(len(counts.labels))
    return state._replace(
        blend=blend._replace(hard_below=first.blend.hard_below),
        sample=lambda: kept,
        estimate=_estimate(scores.argmax(axis=1) == sample.classes),
    )


def _right(state: State, share: Corpus) -> Mask:
    fold = hold_out(state, share)
    scores = Scorer(fold.state).score_features(fold.documents, fold.features)
    right: Mask = scores.log_scores.argmax(1) == class_numbers(fold.documents.labels, scores.labels)
    return right


def _tfidf(state: State, corpus: Corpus) -> State:
    """Its sums cannot be taken apart, so the estimate comes from training on four fifths."""
    from nbcli.methods.tfidf import class_sums

    def fitted(counts: Counts, documents: Corpus) -> State:
        return state._replace(counts=counts, fitted=class_sums(counts, documents))

    inside = np.unique(corpus.digests(), return_inverse=True)[1] % 5 > 0
    if state.counts.size >= BLEND_DOCUMENTS and inside.any():
        most, rest = corpus.take(inside.nonzero()[0]), corpus.take((~inside).nonzero()[0])
        counts, _ = count_parcels(most.parcels(), state.views, 1, strictly)
        scores = Scorer(fitted(counts, most)).score(rest)
        right = scores.log_scores.argmax(axis=1) == class_numbers(rest.labels, scores.labels)
        state = state._replace(estimate=_estimate(right))
    return fitted(state.counts, corpus)


def _estimate(right: Mask) -> Estimate:
    return Estimate(len(right), round(float(right.mean()), 5))


def _require_classes(labels: Sequence[str]) -> None:
    if len(labels) < 2:
        found = f"only one class, '{labels[0]}'" if labels else "no labelled documents"
        raise InputError(
            f"found {found}, and training needs two or more classes; give a folder with a "
            "subfolder for each class (corpus/spam/, corpus/ham/), or spam=PATH ham=PATH"
        )
