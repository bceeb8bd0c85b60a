"""Learn from held-out documents what is normal, so that the scorer can doubt what is not."""

from __future__ import annotations

import numpy as np

from nbcli.arrays import Floats, Mask, softmax
from nbcli.counts import Counts
from nbcli.features.keys import OPENING_VIEWS, View
from nbcli.methods.blend import group_of, share_of_lead
from nbcli.methods.blend.calibration import Calibration, Sample

_SURE = 0.8
_COST = 0.015  # the share of held-out documents that a limit may cost their verdict
_HIGHEST_FLOOR = 0.6  # or a corpus of near copies would make everything else foreign
_LEAST_OPENING_SHARE = 0.75
_NEW_KIND = 2  # new words, in a class that keeps to its old ones
_MOSTLY_OLD, _RARELY_NEW = 0.75, 0.03
_LEAST_LINES = 50
_BORROWED = 5  # documents' worth of the other classes' experience
_LONGEST_SHORT = 60  # words; longer texts drown their boilerplate


def with_limits(blend: Calibration, sample: Sample, counts: Counts) -> Calibration:
    labels = counts.labels
    scores = blend.scores(sample, labels)
    is_sure = softmax(scores * blend.temperature.factors(scores)).max(axis=1) >= _SURE
    # In mail a formula is a template, which its sender varies without meaning anything new.
    may_be_log = counts.size >= _LEAST_LINES and not counts.features.sizes[View.HEADERS]
    is_formulaic = _formulaic(sample, len(labels)) & may_be_log
    new_words = np.where(is_formulaic, _NEW_KIND, 0).tolist()
    # There the words are the better guide, since new dates and numbers lower the familiarity.
    floors = (_floors(sample, scores, is_sure) / np.where(is_formulaic, 2, 1)).round(5).tolist()

    groups = sample.scores.keys() & set(map(group_of, OPENING_VIEWS))
    of_opening = sample._replace(scores={group: sample.scores[group] for group in sorted(groups)})
    shares = share_of_lead(blend._replace(biases={}).scores(of_opening, labels), scores)
    opening_share = max(-_low_end(-shares[is_sure], -1.0), _LEAST_OPENING_SHARE)
    words = float(counts.features.totals[View.WORDS].sum() / counts.size)
    # With two classes a passage's strength is only which side it takes, not what it is about.
    is_worth_rereading = words <= _LONGEST_SHORT and len(labels) > 2
    return blend._replace(
        floors=dict(zip(labels, floors, strict=True)),
        new_words=dict(zip(labels, new_words, strict=True)),
        opening_share=round(opening_share, 4),
        usual_words=round(words, 1) if is_worth_rereading else 0.0,
    )


def _floors(sample: Sample, scores: Floats, is_sure: Mask) -> Floats:
    """One floor for all, lowered for a class, such as spam, whose own texts are often strange."""
    best = scores.argmax(axis=1)
    # Those that would be unsure anyway cost nothing.
    familiarity = np.where(is_sure, sample.familiarity, 1)
    # With too few documents to place it, stay well clear of them all.
    overall = _low_end(familiarity, min(sample.familiarity.min(), _HIGHEST_FLOOR) / 2)
    own = [_low_end(familiarity[best == number], overall) for number in range(scores.shape[1])]
    floors: Floats = np.minimum(own, min(overall, _HIGHEST_FLOOR)) * 0.999
    return floors


def _formulaic(sample: Sample, classes: int) -> Mask:
    """Which classes, like the lines of a log, keep to the words that they have always used."""
    sizes = np.bincount(sample.classes, minlength=classes)

    def share(holds: Mask) -> Floats:
        found = np.bincount(sample.classes, holds, classes) + _BORROWED * holds.mean()
        shares: Floats = found / (sizes + _BORROWED)
        return shares

    # Some logs have a new name in every other line, and others many rare kinds of line.
    is_cheap = share(sample.new_words >= _NEW_KIND) <= _RARELY_NEW
    formulaic: Mask = (sizes > 0) & (is_cheap | (share(sample.new_words == 0) >= _MOSTLY_OLD))
    return formulaic


def _low_end(values: Floats, otherwise: float) -> float:
    allowed = int(len(values) * _COST)
    return float(np.sort(values)[allowed - 1] if allowed > 1 else otherwise)
