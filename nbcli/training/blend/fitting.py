"""Fit the blend to held-out scores: stack the members, then shrink towards the prior."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from nbcli.arrays import Floats, Indexes, Mask, logistic, softmax
from nbcli.counts import Counts
from nbcli.features.keys import HARD_VIEWS
from nbcli.methods.blend import LENGTH, group_of, leads, log_prior
from nbcli.methods.blend.calibration import Calibration, Sample, Temperature, own_chances
from nbcli.methods.blend.limits import with_limits
from nbcli.training.blend.regression import fit_softmax

_RIDGE = 20.0
_FEW_DOCUMENTS_RIDGE = 40000.0  # divided by the number of documents
_HELD = 1e9  # a ridge under which a factor does not move
_LEAST_SPREAD = 1e-3
# Members that hardly vary, such as the prior, tell when a document was learned, and with that
# often its class. Counting them as this wide keeps the fit from magnifying them.
_DRIFTING_SPREAD = 1.0

_DAMPINGS = (0.0, 0.1, 0.2, 0.3, 0.4)
_DAMPING_PENALTY = 10.0
_SCALE_PENALTY = 6.0
_SCALE_STEPS = 5
_LEAST_KEPT = 0.3

_HARD_SHARE = 0.4  # of the documents, at most
_EASY = 0.999
# Where that many documents fare worse than this, the hard ones are mostly noise, and do harm.
_NOISE = 0.9
_LEAST_FOR_HARD = 300  # documents


class Fit(NamedTuple):
    blend: Calibration
    # The sample's final scores, each about as it would be had it been left out of the fit too.
    scores: Floats


def fit_blend(
    sample: Sample,
    counts: Counts,
    start: Calibration,
    extra_ridge: float = 0.0,
    drifting: bool = False,
) -> Fit:
    """Move from `start` as far as the sample justifies; `extra_ridge` holds it closer.

    `drifting` says that the model changed while the sample was being scored.
    """
    labels, classes, weights = counts.labels, sample.classes, _class_weights(sample, counts)
    members = np.concatenate(list(sample.scores.values()), axis=2, dtype=np.float32)
    # Over the documents that have the member, or a rare one would be held by almost nothing.
    squares = np.einsum("dcm,dcm->dm", members, members) / len(labels)
    spreads = squares.sum(axis=0) / np.maximum(np.count_nonzero(squares, axis=0), 1)
    spreads += _DRIFTING_SPREAD if drifting else _LEAST_SPREAD
    offsets = Calibration(start.factors).scores(sample, labels)
    # Only the documents in doubt pull on the factors, so a task with few needs a lighter penalty.
    error_rate = (np.count_nonzero(offsets.argmax(axis=1) != classes) + 2) / sample.size
    penalty = (_RIDGE + _FEW_DOCUMENTS_RIDGE / (weights.sum() + 1)) * np.sqrt(error_rate)
    ridge = (penalty + extra_ridge) * spreads + _HELD * _are_held(sample)
    changes, biases, optimism = fit_softmax(members, classes, weights, offsets, ridge)
    steps = iter(changes.tolist())
    factors = {g: [_rounded(f + next(steps)) for f in start.of(g)] for g in sample.scores}
    scores = Calibration(factors).scores(sample, labels) + biases

    # Twice over, since a document is also in the counts that scored the rest of the sample.
    unseen = scores - 2 * optimism
    temperature = fit_temperature(unseen, classes, weights, start.temperature, extra_ridge)
    guesses = np.log(np.maximum(counts.documents, 1) / counts.size)
    gain = weights @ (np.log(own_chances(temperature.applied(unseen), classes)) - guesses[classes])
    # The one shrinkage: the evidence keeps its weight only as far as it has beaten guessing.
    kept = _LEAST_KEPT + (1 - _LEAST_KEPT) * float(
        logistic(gain + extra_ridge - _chance_gain(offsets))
    )
    temperature = temperature._replace(scale=_rounded(temperature.scale * kept))
    # The fit has taken in the classes' sizes, and the prior takes their place.
    shifts = (log_prior(counts) - kept * (guesses - guesses.mean())) / temperature.scale
    blend = Calibration(
        {**start.factors, **factors},
        dict(zip(labels, map(_rounded, biases + shifts), strict=True)),
        temperature=temperature,
        hard_below=_hard_below(own_chances(temperature.applied(scores + shifts), classes)),
        fitted_at=counts.size,
    )
    return Fit(with_limits(blend, sample, counts), temperature.applied(scores + shifts - optimism))


def _are_held(sample: Sample) -> Mask:
    """The members whose factors are not fitted: the hard views' lengths.

    Those move with every mistake that is learned, so a factor on them could turn each correction
    into further mistakes.
    """
    hard = set(map(group_of, HARD_VIEWS.values()))
    kinds = ((g, kind) for g, scores in sample.scores.items() for kind in range(scores.shape[2]))
    return np.array([group in hard and kind == LENGTH for group, kind in kinds])


def fit_temperature(
    scores: Floats, classes: Indexes, weights: Floats, start: Temperature, extra_ridge: float = 0.0
) -> Temperature:
    """The one with the least log loss on these scores, held near `start` while they are few."""
    truth, penalty = (np.arange(len(classes)), classes), _SCALE_PENALTY + extra_ridge
    size = (start.applied(scores) ** 2).sum() + 1

    def fitted(damping: float) -> tuple[float, Temperature]:
        damped = Temperature(1, damping).applied(scores)
        # Start by keeping the scores' overall size, then take Newton steps.
        scale = first = float(np.sqrt(size / ((damped**2).sum() + 1)))
        for _ in range(_SCALE_STEPS):
            weighted = softmax(scale * damped) * damped
            means = weighted.sum(axis=1)
            slope = weights @ (means - damped[truth]) + penalty * (scale - first)
            curvature = weights @ ((weighted * damped).sum(axis=1) - means**2) + penalty
            scale = max(scale - float(slope / curvature), scale / 2)
        loss = -weights @ np.log(own_chances(scale * damped, classes))
        return loss + _DAMPING_PENALTY * damping, Temperature(_rounded(scale), damping)

    return min(map(fitted, _DAMPINGS))[1]


def _chance_gain(scores: Floats) -> float:
    """The nats by which a sample must beat guessing before that counts as more than chance.

    Short leads are the sign of a hard task, on which a small sample that does well has most likely
    been lucky. The most is 11, which chance hardly ever reaches.
    """
    lead, _ = leads(scores, scores)
    return float(1 + 5 / max(lead.mean() ** 2, 0.5))


def _hard_below(chances: Floats) -> float:
    limit = min(round(float(np.sort(chances)[int(len(chances) * _HARD_SHARE)]), 5), _EASY)
    return limit if limit >= _NOISE and len(chances) >= _LEAST_FOR_HARD else 0.0


def _class_weights(sample: Sample, counts: Counts) -> Floats:
    # A sample of what was learned lately may not have the model's mix of classes.
    sampled = np.bincount(sample.classes, minlength=len(counts.labels))
    expected = counts.documents * sample.size / counts.size
    # A tiny class without one of its documents is too unlike itself to say much.
    distinct = np.bincount(counts.ledger.table.cell_classes(), minlength=len(counts.labels))
    likeness = 1 - 1 / np.maximum(counts.documents if counts.has_only_columns else distinct, 1)
    weights: Floats = (likeness * (expected + 20) / (sampled + 20))[sample.classes]
    return weights


def _rounded(value: float) -> float:
    return float(f"{value:.5g}")
