"""Fit the blend to a sample of held-out scores."""

from __future__ import annotations

import numpy as np

from nbcli.arrays import Floats, softmax
from nbcli.calibration import Blend
from nbcli.calibration.regression import fit_softmax
from nbcli.calibration.sample import Sample
from nbcli.counts import Counts
from nbcli.keys import slots_of

_PENALTY = 3.0
_FEW_DOCUMENTS_PENALTY = 3000.0  # divided by the number of documents
_SCALE_PENALTY = 4.0
_LEAST_SCALE = 0.1
_UNFAMILIAR_SHARE = 0.015  # of held-out verdicts, given up to recognise foreign text
_HIGHEST_FLOOR = 0.6  # or a corpus of near copies would make everything else foreign
_SURE = 0.8


def fit_blend(sample: Sample, counts: Counts, start: Blend, trust: float = 0.0) -> Blend:
    """Move from `start` as far as the sample justifies; `trust` holds it closer."""
    # With its only document held out, a class is always wrong; that would invert the blend.
    distinct = np.bincount(slots_of(counts.ledger.cells), minlength=len(counts.labels))
    sample = sample.take(distinct[sample.classes] > 1)
    if not sample.size:
        return start
    groups = list(sample.scores)
    scores = np.concatenate([sample.scores[group] for group in groups], axis=2, dtype=np.float32)
    factors = np.concatenate([start.of(group) for group in groups])
    offsets = blended(sample, counts, start)

    # One more member, the whole starting blend, lets few documents settle the overall confidence.
    spreads = np.einsum("dcm,dcm->m", scores, scores) / (sample.size * len(counts.labels))
    penalty = _PENALTY + _FEW_DOCUMENTS_PENALTY / sample.size + trust
    penalties = np.append(penalty * (spreads + 1e-3), [_SCALE_PENALTY + 10 * trust])
    scores = np.concatenate([scores, offsets[:, :, None]], axis=2, dtype=np.float32)
    weights = _class_weights(sample, counts)
    changes, biases = fit_softmax(scores, sample.classes, weights, offsets, penalties)

    scale = 1 + changes[-1]
    cuts = np.cumsum([len(start.of(group)) for group in groups])[:-1]
    fitted = np.split(factors * scale + changes[:-1], cuts)
    biases += scale * _biases(counts, start)
    blend = Blend(
        {**start.factors, **dict(zip(groups, map(_rounded, fitted), strict=True))},
        dict(zip(counts.labels, _rounded(biases), strict=True)),
        fitted_at=counts.size,
    )
    return blend._replace(familiarity_floor=_floor(sample, blended(sample, counts, blend)))


def blended(sample: Sample, counts: Counts, blend: Blend) -> Floats:
    """The sample's log scores, as documents by classes."""
    scores: Floats = np.tile(_biases(counts, blend), (sample.size, 1))
    for group, members in sample.scores.items():
        flat = members.reshape(-1, members.shape[2])
        scores += (flat @ np.array(blend.of(group), np.float32)).reshape(scores.shape)
    return scores


def _biases(counts: Counts, blend: Blend) -> Floats:
    return np.array([blend.biases.get(label, 0.0) for label in counts.labels])


def _class_weights(sample: Sample, counts: Counts) -> Floats:
    """A sample of what was learned lately may not have the model's mix of classes."""
    sampled = np.bincount(sample.classes, minlength=len(counts.labels))
    expected = counts.documents * sample.size / counts.size
    weights: Floats = ((expected + 20) / (sampled + 20))[sample.classes]
    return weights


def _floor(sample: Sample, scores: Floats) -> float:
    sure = softmax(scores).max(axis=1) >= _SURE
    familiarity = np.sort(sample.familiarity[sure])
    allowed = int(sample.size * _UNFAMILIAR_SHARE)
    if not 0 < allowed <= len(familiarity):
        # Too few documents to place it, so stay well clear of them all.
        return round(min(float(sample.familiarity.min()), _HIGHEST_FLOOR) / 2, 3)
    return round(min(float(familiarity[allowed - 1]), _HIGHEST_FLOOR) - 0.001, 3)


def _rounded(values: Floats) -> list[float]:
    return [float(f"{value:.5g}") for value in values.tolist()]
