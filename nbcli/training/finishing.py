"""From counts to a finished model: fit what the method needs, and estimate its accuracy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from nbcli.arrays import Floats, softmax
from nbcli.counts import Counts
from nbcli.decision import DEFAULT_THRESHOLD
from nbcli.documents import Progress
from nbcli.documents.labels import class_numbers, scores_for
from nbcli.documents.parsed import ParsedBatch
from nbcli.methods import DENSITIES
from nbcli.methods.blend import log_sizes
from nbcli.methods.blend.calibration import Temperature
from nbcli.methods.data import BLEND_DOCUMENTS, BLEND_ROWS, Estimate, ModelData
from nbcli.parallel import in_order
from nbcli.scorer import Scorer, clipped, column_scorer
from nbcli.training.blend import calibrate, score_fold
from nbcli.training.counting import accumulated
from nbcli.training.held_out import Fold, HeldOut, hold_out_sample, sample_folds

_WORTH_WORKERS = 4_000_000  # characters
_FITTED_FOLDS = 5
_RULED_OUT = -100.0  # stands in for minus infinity
RETRAINED_FOLDS = 4


class Finished(NamedTuple):
    data: ModelData
    held_out: HeldOut | None = None  # None where there are too few documents


def finish(
    data: ModelData,
    sampled: ParsedBatch,
    everything: ParsedBatch | None,
    jobs: int | None,
    progress: Progress,
    retrain: Callable[[ParsedBatch], ModelData] | None = None,
) -> Finished:
    """`everything` is all the documents, for the methods that need more than their counts.

    Where documents have shaped other counts than their own, `retrain` gives a model in which
    those of a fold have not.
    """
    progress("calibrating", 0, 1)
    counts = data.counts
    least = RETRAINED_FOLDS if retrain else 1
    # Holding out a class's only example would leave nothing of the class.
    is_enough = counts.size >= BLEND_DOCUMENTS and not (data.encoder and counts.documents.max() < 2)
    folds = sample_folds(data, sampled, least=least) if is_enough else []
    data = data._replace(densities=choose_densities(data, folds))
    # Retraining spreads its own work, and a small sample does not repay starting workers twice.
    fold_jobs = 1 if retrain or sampled.size < _WORTH_WORKERS else jobs

    def without(part: ParsedBatch) -> Fold:
        model = retrain(part)._replace(densities=data.densities) if retrain else data
        return hold_out_sample(model, part)

    if everything and not data.method.blends:
        data, held_out = _with_fitted_weights(data, everything, progress)
    elif not folds:
        held_out = None
    elif data.settings.multi_label:
        from nbcli.training.several_labels import calibrate_labels, score_labels, textbook_estimate

        if not data.is_blended:
            return Finished(data._replace(estimate=textbook_estimate(map(without, folds))))
        size = sampled.size * scores_for(counts.labels) // len(folds)
        samples = in_order(lambda part: score_labels(without(part)), folds, jobs, lambda _: size)
        return Finished(calibrate_labels(data, samples))
    elif data.is_blended:
        scored = list(in_order(lambda part: score_fold(without(part)), folds, fold_jobs))
        data, held_out = calibrate(data, scored, everything, jobs, progress)
    else:
        parts = in_order(lambda part: _textbook(without(part)), folds, fold_jobs)
        held_out = HeldOut(*map(np.concatenate, zip(*parts, strict=True)))
    if held_out is None:
        return Finished(data)
    return Finished(data._replace(estimate=_estimate(held_out, counts.labels)), held_out)


def _estimate(held_out: HeldOut, labels: Sequence[str]) -> Estimate:
    _, classes, log_scores = held_out
    right = log_scores.argmax(axis=1) == classes
    is_caught = right & (softmax(log_scores).max(axis=1) >= DEFAULT_THRESHOLD)
    sizes, caught = (np.bincount(c, minlength=len(labels)) for c in (classes, classes[is_caught]))
    by_label = dict(zip(labels, zip(sizes.tolist(), caught.tolist(), strict=True), strict=True))
    return Estimate(len(right), round(float(right.mean()), 5), by_label)


def _textbook(fold: Fold) -> HeldOut:
    documents, features, rest = fold
    labels, log_scores, *_ = Scorer(rest).score_features(documents, features)
    return HeldOut(documents.digests(), class_numbers(documents.labels, labels), log_scores)


def _with_fitted_weights(data: ModelData, corpus: ParsedBatch, progress: Progress) -> Finished:
    """These cannot be taken apart, so calibrate and estimate by training without one fold."""
    from nbcli.training.blend.fitting import fit_temperature

    data = data._replace(blend=data.blend._replace(fitted_at=data.counts.size))

    def fitted(counts: Counts, documents: ParsedBatch) -> ModelData:
        assert data.method.fit
        weights = data.method.fit(counts, documents, 1, progress)
        return data._replace(counts=counts, fitted=weights.table)

    inside = np.unique(corpus.digests(), return_inverse=True)[1] % _FITTED_FOLDS > 0
    held_out = None
    if data.counts.size >= BLEND_DOCUMENTS and inside.any():
        most, rest = corpus.take(inside.nonzero()[0]), corpus.take((~inside).nonzero()[0])
        counts = accumulated(most, data, 1).counts().with_labels(data.counts.labels)
        scores = Scorer(fitted(counts, most)).score(rest).log_scores.clip(_RULED_OUT)
        scores -= scores.mean(axis=1, keepdims=True)
        classes = class_numbers(rest.labels, counts.labels)
        temperature = fit_temperature(scores, classes, np.ones(len(rest)), Temperature())
        data = data._replace(blend=data.blend._replace(temperature=temperature))
        held_out = HeldOut(rest.digests(), classes, temperature.applied(scores))
    return Finished(fitted(data.counts, corpus), held_out)


_CANDIDATES = DENSITIES[1:]
_MARGIN = 1.0  # nats that another density must gain on the Gaussian, which is first


def choose_densities(data: ModelData, folds: Sequence[ParsedBatch]) -> dict[str, str]:
    """For each number column, the density that was asked for or does best on held-out rows."""
    names, asked = data.schema.number, data.settings.density
    if asked != "auto" or sum(map(len, folds)) < BLEND_ROWS or not names:
        return dict.fromkeys(names, _CANDIDATES[0] if asked == "auto" else asked)
    losses = np.zeros((len(_CANDIDATES), len(names)))
    losses[1:] += _MARGIN
    for part in folds:
        fold = hold_out_sample(data, part)
        losses += [_density_losses(fold, density) for density in _CANDIDATES]
    return {name: _CANDIDATES[best] for name, best in zip(names, losses.argmin(0), strict=True)}


def _density_losses(fold: Fold, density: str) -> Floats:
    """For each number column, the log loss of classifying by it alone."""
    rows, data = fold.documents, fold.data
    scorer = column_scorer(data, dict.fromkeys(data.schema.number, density))
    if scorer is None or not rows.numbers():
        return np.zeros(len(data.schema.number))
    likelihoods, _ = scorer.log_likelihoods(rows.numbers(), {})
    places = [scorer.names.index(name) for name in data.schema.number]
    chances = softmax(clipped(likelihoods[:, places]) + log_sizes(data.counts))
    classes = class_numbers(rows.labels, data.counts.labels)
    losses: Floats = -np.log(chances[np.arange(len(rows)), :, classes]).sum(axis=0)
    return losses
