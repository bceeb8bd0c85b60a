"""Keep the blend calibrated while the counts change."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from nbcli.arrays import distinct
from nbcli.counts import Counts
from nbcli.documents.labels import class_numbers
from nbcli.methods.blend.calibration import (
    PRIOR,
    Calibration,
    Sample,
    Temperature,
    by_class,
    capacity,
    column_group,
)
from nbcli.methods.blend.limits import with_limits
from nbcli.methods.data import ModelData

_GROWTH = 1.05  # between fits, so that their cost is spread thin
_OUTGROWN = 4  # Scores from a model this many times smaller, or larger, no longer describe it.
_LEAST_SAMPLE = 10
_LEAST_COVERED = 0.8  # of the model's documents must have some of the sample to stand for them
_MOST_STRETCH = 3  # A class of the sample stands for at most this many times its share.
_MOST_CORRELATION = 0.15
_EXTRA_RIDGE = 10.0


def with_sample(data: ModelData, sample: Sample) -> ModelData:
    """Store the latest scores, and refit once the model has grown enough."""
    counts, blend = data.counts, data.blend
    smallest, largest = counts.size / _OUTGROWN, counts.size * _OUTGROWN
    sample = sample.take((smallest <= sample.model_sizes) & (sample.model_sizes <= largest))
    sample = sample.bounded(len(counts.labels))
    if blend.fitted_at > largest:
        # How much a table's columns overlap is still true; what its text was worth is not.
        blend = blend._replace(fitted_at=0) if counts.columns else Calibration()
    is_due = counts.size >= blend.fitted_at * _GROWTH and data.is_blended
    is_due &= sample.size >= _LEAST_SAMPLE
    if is_due and _is_fair(sample, counts, blend):
        from nbcli.training.blend.fitting import fit_blend

        if counts.size <= capacity(len(counts.labels)) and 2 * sample.size >= counts.size:
            start, extra_ridge = Calibration(), 0.0
        else:
            # The present fit rests on more documents than the sample still has.
            start, extra_ridge = blend, _EXTRA_RIDGE * blend.fitted_at / sample.size
        blend = fit_blend(sample, counts, start, extra_ridge, drifting=True).blend
    elif is_due and not blend.fitted_at:
        blend = with_limits(_less_overlap(blend, sample, counts), sample, counts)
        blend = blend._replace(floors={})  # One class's would not suit another.
    return data._replace(blend=blend, sample=sample.itself)


def _less_overlap(blend: Calibration, sample: Sample, counts: Counts) -> Calibration:
    """Lower the factors of columns that are correlated within a class, to count them once.

    Unlike a fit, that can be measured on the rows of a single class.
    """
    groups = [group for group in sample.scores if group.startswith(column_group(""))]
    if not groups:
        return blend
    scores = np.concatenate([sample.scores[group] for group in groups], axis=2, dtype=float)
    for number in distinct(sample.classes).tolist():
        scores[sample.classes == number] -= scores[sample.classes == number].mean(axis=0)
    scores = scores.reshape(-1, len(groups))
    scores /= np.linalg.norm(scores, axis=0) + 1e-6
    overlaps = np.maximum(scores.T @ scores.sum(axis=1), 1).tolist()
    factors = {g: [round(1 / overlap, 4)] for g, overlap in zip(groups, overlaps, strict=True)}
    if counts.has_only_columns:
        factors[PRIOR] = [1.0]  # Its starting factor is for text.
    return blend._replace(factors={**blend.factors, **factors})


def _is_fair(sample: Sample, counts: Counts, blend: Calibration) -> bool:
    """Fitting to mostly one class, or only to corrections, would teach the blend to be wrong."""
    sampled = np.bincount(sample.classes, minlength=len(counts.labels))
    present = sampled > 0
    covered = np.minimum(counts.documents / counts.size, _MOST_STRETCH * sampled / sample.size)
    if present.sum() < 2 or covered.sum() < _LEAST_COVERED:
        return False
    if _is_class_by_class(sample):
        return False
    if not blend.fitted_at:  # A first fit can find that the model is no better than guessing.
        return True
    # Without the biases, by which a blend that was shrunk would always pick the largest class.
    right = (
        Calibration(blend.factors).scores(sample, counts.labels).argmax(axis=1) == sample.classes
    )
    recalls = np.bincount(sample.classes, right, len(sampled))[present] / sampled[present]
    return bool(recalls.mean() > 1.2 / present.sum())


def _is_class_by_class(sample: Sample) -> bool:
    """Whether the classes' sizes when each document was scored give its own class away.

    They do after a stretch of learning one class, and a fit would go by them, not by the text.
    """
    priors = sample.scores[PRIOR][:, :, 0].astype(float)
    truth = np.arange(priors.shape[1]) == sample.classes[:, None]
    covariance = (priors - priors.mean(axis=0))[truth].mean()
    spread = np.sqrt((priors.var(axis=0).sum() + 1e-3) * truth.var(axis=0).sum())
    return bool(abs(covariance) > (_MOST_CORRELATION + sample.size**-0.5) * spread)


def averaged(parts: Sequence[ModelData], labels: Sequence[str]) -> Calibration:
    """Better than a new fit on the parts' samples, whose scores come from smaller models."""
    blends = [_respelled(data, labels) for data in parts]
    weights = [blend.fitted_at + 1 for blend in blends]
    groups = sorted({group for blend in blends for group in blend.factors})
    factors = {g: np.average([b.of(g) for b in blends], 0, weights).tolist() for g in groups}
    biases = {
        label: float(np.average([b.biases.get(label, 0) for b in blends], weights=weights))
        for label in labels
    }
    floors = {label: min(blend.floors.get(label, 0) for blend in blends) for label in labels}
    largest = max(blends, key=lambda blend: blend.fitted_at)
    return largest._replace(
        factors=factors,
        biases=biases,
        floors=floors,
        temperature=Temperature(*np.average([b.temperature for b in blends], 0, weights).tolist()),
        fitted_at=sum(blend.fitted_at for blend in blends),
    )


def _respelled(data: ModelData, labels: Sequence[str]) -> Calibration:
    """The model's blend, with its classes named as among `labels`."""
    blend, own = data.blend, data.counts.labels
    names = [labels[number] for number in class_numbers(own, labels).tolist()]
    biases, floors = (
        dict(zip(names, by_class(values, own).tolist(), strict=True))
        for values in (blend.biases, blend.floors)
    )
    return blend._replace(biases=biases, floors=floors)
