"""Fit the blend to a sample of held-out scores."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from nbcli.arrays import Floats, Indexes, Mask, softmax
from nbcli.counts import Counts
from nbcli.documents.labels import sides_of
from nbcli.methods.blend.calibration import Calibration, Sample, Temperature, by_class
from nbcli.training.blend.limits import with_limits

_PENALTY = 20.0
_FEW_DOCUMENTS_PENALTY = 20000.0  # divided by the number of documents
_SCALE_PENALTY = 8.0
_LEAST_SCALE = 0.05
_LEAST_SPREAD = 1e-3
# Members that hardly vary, such as the prior, tell when a document was learned, and with that
# often its class. Counting them as this wide keeps the fit from magnifying them.
_DRIFTING_SPREAD = 1.0

# So many documents are taken to be shared evenly by the classes, falling to none at this size.
_IMAGINED, _HAND_PICKED = 30, 100
_LUCK, _MOST_CAUTION = 1.5, 0.3  # standard errors; a factor on the scores

_HARD_SHARE = 0.4  # of the documents, at most
_EASY = 0.999
# Where that many documents fare worse than this, the hard ones are mostly noise, and do harm.
_NOISE = 0.9
_LEAST_FOR_HARD = 300  # documents


class Fit(NamedTuple):
    blend: Calibration
    # The sample's, each about as it would be had it been left out of the fit too.
    scores: Floats


def fit_blend(
    sample: Sample, counts: Counts, start: Calibration, trust: float = 0.0, drifting: bool = False
) -> Fit:
    """Move from `start` as far as the sample justifies; `trust` holds it closer.

    `drifting` says that the model changed while the sample was being scored.
    """
    groups, labels = list(sample.scores), counts.labels
    if counts.vectors and not start.factors:
        maturity = counts.vectors.maturity
        start = Calibration({g: [maturity * factor for factor in start.of(g)] for g in groups})
    factors = np.concatenate([start.of(group) for group in groups])
    offsets = start.scores(sample, labels)
    # One more member, the whole starting blend, lets few documents settle the overall confidence.
    members = [*(sample.scores[group] for group in groups), offsets[:, :, None]]
    scores = np.concatenate(members, axis=2, dtype=np.float32)
    weights = _class_weights(sample, counts)
    # Over the documents that have the member, or a rare one would be held by almost nothing.
    squares = np.einsum("dcm,dcm->dm", scores, scores) / len(labels)
    spreads = squares.sum(axis=0) / np.maximum(np.count_nonzero(squares, axis=0), 1)
    spreads += _DRIFTING_SPREAD if drifting else _LEAST_SPREAD
    penalties = (_PENALTY + _FEW_DOCUMENTS_PENALTY / (weights.sum() + 1) + trust) * spreads
    penalties[-1] = _SCALE_PENALTY + 10 * trust
    changes, biases, flattery = fit_softmax(scores, sample.classes, weights, offsets, penalties)

    scale = max(1 + changes[-1], _LEAST_SCALE)
    cuts = np.cumsum([len(start.of(group)) for group in groups])[:-1]
    fitted = np.split(factors * scale + changes[:-1], cuts)
    biases += scale * by_class(start.biases, labels)
    blend = Calibration(
        {**start.factors, **dict(zip(groups, map(_rounded, fitted), strict=True))},
        dict(zip(labels, _rounded(biases), strict=True)),
        fitted_at=counts.size,
    )
    scores = blend.scores(sample, labels) - flattery
    # Twice over, since a document is also in the counts that scored the rest of the sample.
    temperature = fit_temperature(scores - flattery, sample.classes, weights)
    if counts.vectors and not trust:
        caution = _caution((scores.argmax(axis=1) == sample.classes)[weights > 0], len(labels))
        temperature = temperature._replace(scale=round(temperature.scale * caution, 4))
    hard_below = _hard_below(blend.own_chances(sample, labels))
    evening = _evening(counts) / temperature.scale
    biases_by_label = dict(zip(labels, _rounded(biases + evening), strict=True))
    blend = blend._replace(biases=biases_by_label, temperature=temperature, hard_below=hard_below)
    return Fit(with_limits(blend, sample, counts), scores + evening)


def _evening(counts: Counts) -> Floats:
    """A few documents, often picked by hand, say little of how common each class will be."""
    imagined = _IMAGINED * max(1 - counts.size / _HAND_PICKED, 0) / len(counts.labels)
    if list(counts.labels) == sides_of(counts.labels[0]):
        imagined = 0  # One of several labels is not picked for, so a rare one is really rare.
    shifts: Floats = np.log1p(imagined / np.maximum(counts.documents, 1))
    shifts -= shifts.mean()
    return shifts


def _caution(are_right: Mask, classes: int) -> float:
    """Few documents can be right by luck, so be less sure the nearer they came to guessing."""
    excess = max(are_right.sum() - len(are_right) / classes, 0)
    variance = max(len(are_right), 1) * (classes - 1) / classes**2
    return max(float(1 - _LUCK**2 * variance / (excess**2 + 1e-9)), _MOST_CAUTION)


def _hard_below(own_chances: Floats) -> float:
    limit = min(round(float(np.sort(own_chances)[int(len(own_chances) * _HARD_SHARE)]), 5), _EASY)
    return limit if limit >= _NOISE and len(own_chances) >= _LEAST_FOR_HARD else 0.0


def _class_weights(sample: Sample, counts: Counts) -> Floats:
    # A sample of what was learned lately may not have the model's mix of classes.
    sampled = np.bincount(sample.classes, minlength=len(counts.labels))
    expected = counts.documents * sample.size / counts.size
    # A tiny class without one of its documents is too unlike itself to say much.
    distinct = np.bincount(counts.ledger.table.cell_classes(), minlength=len(counts.labels))
    likeness = 1 - 1 / np.maximum(counts.documents if counts.has_only_columns else distinct, 1)
    weights: Floats = (likeness * (expected + 20) / (sampled + 20))[sample.classes]
    return weights


def _rounded(values: Floats) -> list[float]:
    return [float(f"{value:.5g}") for value in values.tolist()]


_MOST_STEPS = 30
_SETTLED = 0.02  # nats of the whole sample's loss
_NEGLIGIBLE = 3e-4  # a class this unlikely adds nothing worth computing to the curvature
_MOST_CURVATURE_ROWS = 40_000
_MOST_BIASES = 300  # past this many classes they are too rare, and too costly, for a bias each
_BIAS_PENALTY = 1.0
_MOST_FLATTERY = 2.0  # nats


def fit_softmax(
    scores: Floats, classes: Indexes, weights: Floats, offsets: Floats, penalties: Floats
) -> tuple[Floats, Floats, Floats]:
    """Factors and class biases, both drawn towards zero, that improve on `offsets`; and to first
    order how much of each document's fitted scores it owes to its own part in the fit.

    `scores` is documents by classes by members, and `offsets` documents by classes.
    """
    documents, class_count, members = scores.shape
    biases = class_count if class_count <= _MOST_BIASES else 0
    penalties = np.append(penalties, np.full(biases, _BIAS_PENALTY))
    flat, truth = scores.reshape(-1, members), (np.arange(documents), classes)

    def assess(guess: Floats) -> tuple[float, Floats]:
        logits = offsets + (flat @ guess[:members].astype(flat.dtype)).reshape(offsets.shape)
        logits[:, :biases] += guess[members:]
        logits -= logits.max(axis=1, keepdims=True)
        surprise = np.log(np.exp(logits).sum(axis=1)) - logits[truth]
        return float(weights @ surprise + penalties @ guess**2 / 2), softmax(logits)

    guess = np.zeros(members + biases)
    loss, chances = assess(guess)
    for _ in range(_MOST_STEPS):
        errors = chances.copy()
        errors[truth] -= 1
        errors *= weights[:, None]
        slope = np.append(errors.ravel().astype(flat.dtype) @ flat, errors.sum(axis=0)[:biases])
        curvature = _curvature(scores, chances, weights, biases) + np.diag(penalties)
        step = np.linalg.solve(curvature, slope + penalties * guess)
        for length in 0.5 ** np.arange(12):
            new_loss, new_chances = assess(guess - length * step)
            if new_loss <= loss:
                break
        else:
            break
        gain, guess, loss, chances = loss - new_loss, guess - length * step, new_loss, new_chances
        if gain < _SETTLED:
            break
    errors = errors.astype(flat.dtype)
    pulls = np.hstack([(errors[:, None, :] @ scores)[:, 0], errors[:, :biases]])
    moves = -pulls @ np.linalg.inv(curvature).astype(flat.dtype)
    flattery = (scores @ moves[:, :members, None])[:, :, 0]
    flattery[:, :biases] += moves[:, members:]
    # First order overshoots without bound for a document that is alone in having some member.
    flattery /= np.maximum(np.abs(flattery).max(axis=1, keepdims=True) / _MOST_FLATTERY, 1)
    return guess[:members], guess[members:] if biases else np.zeros(class_count), flattery


def _curvature(scores: Floats, chances: Floats, weights: Floats, biases: int) -> Floats:
    """The weighted covariance, under `chances`, of the members and of the class indicators."""
    # Roughly right is enough here, so some of the documents will do.
    stride = 1 + np.count_nonzero(chances > _NEGLIGIBLE) // _MOST_CURVATURE_ROWS
    scores, chances = scores[::stride], chances[::stride].astype(scores.dtype)
    weights = (weights[::stride] * stride).astype(scores.dtype)
    expected = (chances[:, None, :] @ scores)[:, 0]
    in_doubt = chances.max(axis=1, keepdims=True) < 1 - _NEGLIGIBLE
    documents, classes = ((chances > _NEGLIGIBLE) & in_doubt).nonzero()
    deviations = np.hstack(
        [scores[documents, classes] - expected[documents], -chances[documents, :biases]]
    )
    if biases:
        deviations[np.arange(len(classes)), scores.shape[2] + classes] += 1
    deviations *= np.sqrt(chances[documents, classes] * weights[documents])[:, None]
    curvature: Floats = deviations.T @ deviations
    return curvature


_DAMPINGS = (0.0, 0.1, 0.2, 0.3, 0.4)
_DAMPING_PENALTY = 10.0
_TEMPERATURE_PENALTY = 20.0
_TEMPERATURE_STEPS = 4


def fit_temperature(scores: Floats, classes: Indexes, weights: Floats) -> Temperature:
    truth = np.arange(len(classes)), classes

    def fitted(damping: float) -> tuple[float, Temperature]:
        damped = scores * Temperature(1, damping).factors(scores)
        # Start by keeping the scores' overall size, then take Newton steps.
        scale = start = float(np.sqrt(((scores**2).sum() + 1) / ((damped**2).sum() + 1)))
        for _ in range(_TEMPERATURE_STEPS):
            chances = softmax(scale * damped)
            means = (chances * damped).sum(axis=1)
            slope = weights @ (means - damped[truth]) + _TEMPERATURE_PENALTY * (scale - start)
            curvature = (
                weights @ ((chances * damped**2).sum(axis=1) - means**2) + _TEMPERATURE_PENALTY
            )
            scale = max(scale - float(slope / curvature), scale / 2)
        loss = -weights @ np.log(softmax(scale * damped)[truth] + 1e-300)
        return loss + _DAMPING_PENALTY * damping, Temperature(round(scale, 4), damping)

    return min(map(fitted, _DAMPINGS))[1]
