"""Keep the blend calibrated while the counts change."""

from __future__ import annotations

import numpy as np

from nbcli.calibration import Blend
from nbcli.calibration.sample import Sample, capacity
from nbcli.counts import Counts
from nbcli.state import State

_GROWTH = 1.05  # between fits, so that their cost is spread thin
_OUTGROWN = 4  # Scores from a model this many times smaller no longer describe it.
_LEAST_SAMPLE = 10
_LEAST_COVERED = 0.8  # of the documents must be in classes that the sample has
_TRUST = 10.0


def with_sample(state: State, sample: Sample) -> State:
    """Store the latest scores, and refit once the model has grown enough."""
    counts = state.counts
    sample = sample.take(sample.model_sizes >= counts.size / _OUTGROWN).bounded(len(counts.labels))
    blend = state.blend
    is_due = counts.size >= blend.fitted_at * _GROWTH and state.is_blended
    if is_due and sample.size >= _LEAST_SAMPLE and _is_fair(sample, counts, blend):
        from nbcli.calibration.fitting import fit_blend

        if counts.size <= capacity(len(counts.labels)) and 2 * sample.size >= counts.size:
            blend = fit_blend(sample, counts, Blend()).blend
        else:
            # The present fit rests on more documents than the sample still has.
            blend = fit_blend(sample, counts, blend, _TRUST * blend.fitted_at / sample.size).blend
    return state._replace(blend=blend, sample=lambda: sample)


def _is_fair(sample: Sample, counts: Counts, blend: Blend) -> bool:
    """Fitting to one class, or to nothing but corrections, would teach the blend to be wrong."""
    sampled = np.bincount(sample.classes, minlength=len(counts.labels))
    present = sampled > 0
    if present.sum() < 2 or counts.documents[present].sum() < _LEAST_COVERED * counts.size:
        return False
    right = blend.scores(sample, counts.labels).argmax(axis=1) == sample.classes
    recalls = np.bincount(sample.classes, right, len(sampled))[present] / sampled[present]
    return bool(recalls.mean() > 1.2 / present.sum())
