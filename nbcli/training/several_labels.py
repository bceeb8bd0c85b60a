"""Calibrate a model whose documents have several labels: each as a blend of two classes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from math import ceil

import numpy as np

from nbcli.arrays import Indexes, Mask
from nbcli.counts.ledger import Ledger
from nbcli.documents.labels import class_numbers, membership
from nbcli.documents.parsed import ParsedBatch
from nbcli.methods.blend.calibration import Calibration, Sample
from nbcli.methods.data import Estimate, LabelFit, ModelData
from nbcli.methods.matrix import label_matches
from nbcli.scorer import LabelScorer
from nbcli.training.blend import held_out_sample
from nbcli.training.blend.refitting import with_sample
from nbcli.training.held_out import Fold

_POOLING = 100.0  # the ridge that draws each label's blend towards the one that they all share
_MOST_POOLED = 4000  # scores; more cost time and hardly change the shared blend


def score_labels(fold: Fold) -> list[Sample]:
    """For each label, the members' scores of the held-out documents."""
    documents, features, rest = fold
    matches = label_matches(features, rest.counts, membership(rest.counts.labels, rest.labels))
    each = zip(_sides(rest, documents).T, matches, rest.by_label(), strict=True)
    return [held_out_sample(documents, sides, match, model) for sides, match, model in each]


def textbook_estimate(folds: Iterable[Fold]) -> Estimate:
    """The held-out accuracy of a model that is not a blend."""

    def are_right(fold: Fold) -> Mask:
        scores = LabelScorer(fold.data).score_features(fold.documents, fold.features)
        right: Mask = (scores.log_scores <= 0) == _sides(fold.data, fold.documents)
        return right

    return _estimate(np.concatenate(list(map(are_right, folds))))


def calibrate_labels(data: ModelData, scored: Iterable[Sequence[Sample]]) -> ModelData:
    """Fit one blend to all the labels, which a rare or a new label relies on, and then each."""
    from nbcli.training.blend.fitting import fit_blend

    samples, models = _joined(scored), list(data.by_label())
    largest = max(models, key=lambda model: model.counts.documents.min()).counts
    pooled = largest._replace(documents=np.sum([model.counts.documents for model in models], 0))
    step = ceil(sum(sample.size for sample in samples) / _MOST_POOLED)
    some = Sample.joined([s.take(slice(n % step, None, step)) for n, s in enumerate(samples)])
    blend = fit_blend(some, pooled, Calibration()).blend
    shared = Calibration(blend.factors, temperature=blend.temperature)
    fits, right = {}, []
    for label, model, sample in zip(data.labels, models, samples, strict=True):
        blend, scores = fit_blend(sample, model.counts, shared, _POOLING)
        fits[label] = LabelFit(blend, sample.bounded(2 * len(models)).itself)
        right.append(scores.argmax(axis=1) == sample.classes)
    return data._replace(blend=shared, label_fits=fits, estimate=_estimate(np.array(right).T))


def with_label_samples(
    data: ModelData, removed: Ledger, scored: Iterable[Sequence[Sample]]
) -> ModelData:
    """Keep each label calibrated while the counts change."""
    fits, labels = {}, data.labels
    latest = _joined(scored) or [Sample.empty()] * len(labels)
    for label, model, new in zip(labels, data.by_label(), latest, strict=True):
        old = model.sample()
        model = with_sample(
            model, Sample.joined([old.take(~removed.knows(old.keys)), new.shuffled()])
        )
        fits[label] = LabelFit(model.blend, model.sample().bounded(2 * len(labels)).itself)
    return data._replace(label_fits=fits)


def by_label(data: ModelData, documents: ParsedBatch) -> Iterator[tuple[ModelData, ParsedBatch]]:
    """Each label's model of two classes, with the documents under those two."""
    for model, sides in zip(data.by_label(), _sides(data, documents).T, strict=True):
        sided = documents.rewritten(documents.contents())
        sided.labels = np.array(model.labels, object)[sides].tolist()
        yield model, sided


def _sides(data: ModelData, documents: ParsedBatch) -> Indexes:
    """As documents by labels: 0 where the document has the label, and 1 where it lacks it."""
    sets = data.counts.labels
    return (~membership(sets, data.labels)[class_numbers(documents.labels, sets)]).astype(np.intp)


def _joined(scored: Iterable[Sequence[Sample]]) -> list[Sample]:
    return list(map(Sample.joined, zip(*scored, strict=True)))


def _estimate(right: Mask) -> Estimate:
    """A document is right if every one of its labels is."""
    return Estimate(len(right), round(float(right.all(axis=1).mean()), 5))
