"""What is normal among held-out documents. A text beyond their quantile gets no verdict."""

from __future__ import annotations

import numpy as np

from nbcli.arrays import Floats, softmax
from nbcli.counts import Counts
from nbcli.features.keys import OPENING_VIEWS, View
from nbcli.methods.blend import group_of, leads
from nbcli.methods.blend.calibration import Calibration, Sample

SURE = 0.8  # a text below this is unsure anyway, so doubting it costs nothing
_QUANTILE = 0.015  # the share of held-out documents that a limit may cost their verdict
_LEAST_OPENING_SHARE = 0.75
_LONGEST_SHORT = 60  # words; longer texts drown their boilerplate


def with_limits(blend: Calibration, sample: Sample, counts: Counts) -> Calibration:
    """The blend with the limits of familiarity, of the opening's share and of length."""
    labels = counts.labels
    scores = blend.scores(sample, labels)
    is_sure = softmax(blend.temperature.applied(scores)).max(axis=1) >= SURE
    familiarity, best = np.where(is_sure, sample.familiarity, 1), scores.argmax(axis=1)
    # With too few documents to place the floor, stay well clear of them all.
    floor = _low_end(familiarity, sample.familiarity.min() / 2)
    # It is lower for a class, such as spam, whose own texts are often strange.
    floors = [min(_low_end(familiarity[best == at], floor), floor) for at in range(len(labels))]

    groups = sample.scores.keys() & set(map(group_of, OPENING_VIEWS))
    of_opening = sample._replace(scores={group: sample.scores[group] for group in sorted(groups)})
    lead, by_opening = leads(scores, blend._replace(biases={}).scores(of_opening, labels))
    opening_share = -_low_end(-(by_opening / lead)[is_sure], -1.0)
    words = float(counts.features.totals[View.WORDS].sum() / counts.size)
    return blend._replace(
        floors={label: round(own * 0.999, 5) for label, own in zip(labels, floors, strict=True)},
        opening_share=round(max(opening_share, _LEAST_OPENING_SHARE), 4),
        # With two classes a passage's strength is only which side it takes, not what it is about.
        usual_words=round(words, 1) if words <= _LONGEST_SHORT and len(labels) > 2 else 0.0,
    )


def _low_end(values: Floats, otherwise: float) -> float:
    allowed = int(len(values) * _QUANTILE)
    return float(np.sort(values)[allowed - 1] if allowed > 1 else otherwise)
