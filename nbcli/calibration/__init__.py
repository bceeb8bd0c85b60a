"""The blend's few fitted numbers, and the fit that makes its 80% mean 80%."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from nbcli.calibration.starting import FACTORS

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
    # A text with a smaller share of known words and pairs gets no verdict.
    familiarity_floor: float = 0.0
    # How many documents the model had when this was fitted.
    fitted_at: int = 0

    def of(self, group: str) -> Sequence[float]:
        return self.factors.get(group) or starting_factors(group)
