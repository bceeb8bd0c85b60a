"""The blend's few fitted numbers, and the fit that makes its 80% mean 80%."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nbcli.arrays import Floats, softmax
from nbcli.calibration.sample import Sample
from nbcli.calibration.starting import FACTORS
from nbcli.calibration.temperature import Temperature

PRIOR = "prior"
LINEAR = "linear"
# Columns start by counting as the textbook says; a fitted member has to earn its say.
_STARTING_COLUMN, _STARTING_LINEAR = (1.0,), (0.0,)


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
    temperature: Temperature = Temperature()
    # A document is hard if, held out, it gets less than this probability for its own class.
    hard_below: float = 0.0
    # How many documents the model had when this was fitted.
    fitted_at: int = 0

    def of(self, group: str) -> Sequence[float]:
        return self.factors.get(group) or starting_factors(group)

    def scores(self, sample: Sample, labels: Sequence[str]) -> Floats:
        """The sample's log scores before the temperature, as documents by classes."""
        scores: Floats = np.tile(by_class(self.biases, labels), (sample.size, 1))
        for group, members in sample.scores.items():
            flat = members.reshape(-1, members.shape[2])
            scores += (flat @ np.array(self.of(group), np.float32)).reshape(scores.shape)
        return scores

    def own_chances(self, sample: Sample, labels: Sequence[str]) -> Floats:
        chances = softmax(self.scores(sample, labels))
        return chances[np.arange(sample.size), sample.classes]


def by_class(values: Mapping[str, float], labels: Sequence[str]) -> Floats:
    return np.array([values.get(label, 0.0) for label in labels])
