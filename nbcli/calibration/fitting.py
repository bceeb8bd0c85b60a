"""Fit the blend to a sample of held-out scores."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from nbcli.arrays import Floats, softmax
from nbcli.calibration import Blend, by_class
from nbcli.calibration.regression import fit_softmax
from nbcli.calibration.sample import Sample
from nbcli.calibration.temperature import fit_temperature
from nbcli.counts import Counts
from nbcli.keys import slots_of

_PENALTY = 10.0
_FEW_DOCUMENTS_PENALTY = 20000.0  # divided by the number of documents
_SCALE_PENALTY = 8.0
_LEAST_SCALE = 0.05
_LEAST_SPREAD = 1e-3
# Members that hardly vary, such as the prior, tell when a document was learned, and with that
# often its class. Counting them as this wide keeps the fit from magnifying them.
_DRIFTING_SPREAD = 1.0

_HARD_SHARE = 0.4  # of the documents, at most
_EASY = 0.999
# Where that many documents fare worse than this, the hard ones are mostly noise, and do harm.
_NOISE = 0.9
_LEAST_FOR_HARD = 300  # documents

_SURE = 0.8
_UNFAMILIAR_SHARE = 0.015  # of held-out documents lose their verdict, to recognise foreign text
_HIGHEST_FLOOR = 0.6  # or a corpus of near copies would make everything else foreign


class Fit(NamedTuple):
    blend: Blend
    # The sample's, each about as it would be had it been left out of the fit too.
    scores: Floats


def fit_blend(
    sample: Sample, counts: Counts, start: Blend, trust: float = 0.0, drifting: bool = False
) -> Fit:
    """Move from `start` as far as the sample justifies; `trust` holds it closer.

    `drifting` says that the model changed while the sample was being scored.
    """
    groups, labels = list(sample.scores), counts.labels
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
    blend = Blend(
        {**start.factors, **dict(zip(groups, map(_rounded, fitted), strict=True))},
        dict(zip(labels, _rounded(biases), strict=True)),
        fitted_at=counts.size,
    )
    scores = blend.scores(sample, labels) - flattery
    temperature = fit_temperature(scores, sample.classes, weights)
    floors = _floors(sample, scores * temperature.factors(scores))
    blend = blend._replace(
        floors=dict(zip(labels, _rounded(floors), strict=True)),
        temperature=temperature,
        hard_below=_hard_below(blend.own_chances(sample, labels)),
    )
    return Fit(blend, scores)


def _hard_below(own_chances: Floats) -> float:
    limit = min(round(float(np.sort(own_chances)[int(len(own_chances) * _HARD_SHARE)]), 5), _EASY)
    return limit if limit >= _NOISE and len(own_chances) >= _LEAST_FOR_HARD else 0.0


def _class_weights(sample: Sample, counts: Counts) -> Floats:
    # A sample of what was learned lately may not have the model's mix of classes.
    sampled = np.bincount(sample.classes, minlength=len(counts.labels))
    expected = counts.documents * sample.size / counts.size
    # A tiny class without one of its documents is too unlike itself to say much.
    distinct = np.bincount(slots_of(counts.ledger.cells), minlength=len(counts.labels))
    likeness = 1 - 1 / np.maximum(counts.documents if counts.has_only_columns else distinct, 1)
    weights: Floats = (likeness * (expected + 20) / (sampled + 20))[sample.classes]
    return weights


def _floors(sample: Sample, scores: Floats) -> Floats:
    """One floor for all, lowered for a class, such as spam, whose own texts are often strange."""
    best = scores.argmax(axis=1)
    # Those that would be unsure anyway cost nothing.
    familiarity = np.where(softmax(scores).max(axis=1) >= _SURE, sample.familiarity, 1)
    # With too few documents to place it, stay well clear of them all.
    overall = _low_end(familiarity, min(sample.familiarity.min(), _HIGHEST_FLOOR) / 2)
    own = [_low_end(familiarity[best == number], overall) for number in range(scores.shape[1])]
    floors: Floats = np.minimum(own, min(overall, _HIGHEST_FLOOR)) * 0.999
    return floors


def _low_end(familiarity: Floats, otherwise: float) -> float:
    allowed = int(len(familiarity) * _UNFAMILIAR_SHARE)
    return float(np.sort(familiarity)[allowed - 1] if allowed > 1 else otherwise)


def _rounded(values: Floats) -> list[float]:
    return [float(f"{value:.5g}") for value in values.tolist()]
