"""The blend's few fitted numbers, and the fit that makes its 80% mean 80%."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nbcli.arrays import Floats, Mask, softmax
from nbcli.calibration.sample import Sample
from nbcli.calibration.starting import FACTORS

PRIOR = "prior"
LINEAR = "linear"
# Columns start by counting as the textbook says; a fitted member has to earn its say.
_STARTING_COLUMN, _STARTING_LINEAR = (1.0,), (0.0,)
_HARD_BELOW = 0.999  # the held-out probability of a document's own class


def column_group(name: str) -> str:
    return f"column:{name}"


def starting_factors(group: str) -> Sequence[float]:
    return FACTORS.get(group) or (_STARTING_LINEAR if group == LINEAR else _STARTING_COLUMN)


class Blend(NamedTuple):
    # By group of members. A group that is not here has its starting factors.
    factors: Mapping[str, Sequence[float]] = {}
    biases: Mapping[str, float] = {}
    # By best class: a text with a smaller share of known words and pairs gets no verdict.
    floors: Mapping[str, float] = {}
    # Whether hard documents are few enough to be worth counting apart.
    counts_hard: bool = False
    # How many documents the model had when this was fitted.
    fitted_at: int = 0

    def of(self, group: str) -> Sequence[float]:
        return self.factors.get(group) or starting_factors(group)

    def scores(self, sample: Sample, labels: Sequence[str]) -> Floats:
        """The sample's log scores, as documents by classes."""
        scores: Floats = np.tile(by_class(self.biases, labels), (sample.size, 1))
        for group, members in sample.scores.items():
            flat = members.reshape(-1, members.shape[2])
            scores += (flat @ np.array(self.of(group), np.float32)).reshape(scores.shape)
        return scores

    def finds_hard(self, sample: Sample, labels: Sequence[str]) -> Mask:
        chances = softmax(self.scores(sample, labels))
        is_hard: Mask = chances[np.arange(sample.size), sample.classes] < _HARD_BELOW
        return is_hard


def by_class(values: Mapping[str, float], labels: Sequence[str]) -> Floats:
    return np.array([values.get(label, 0.0) for label in labels])
