"""One last correction of confidence: a factor on all of a document's log scores.

A linear blend is too sure of the documents in which much evidence points one way, since that
evidence is correlated. The factor falls with the best class's lead, and never changes an order.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from nbcli.arrays import Floats, Indexes, softmax

_DAMPINGS = (0.0, 0.1, 0.2, 0.3, 0.4)
_DAMPING_PENALTY = 10.0
_SCALE_PENALTY = 20.0
_STEPS = 4


class Temperature(NamedTuple):
    scale: float = 1.0
    damping: float = 0.0

    def factors(self, scores: Floats) -> Floats:
        """For each document, as a column."""
        if not self.damping or scores.shape[1] < 2:
            return np.full((len(scores), 1), self.scale)
        top = np.maximum(np.partition(scores, -2, axis=1)[:, -2:], -1e9)
        factors: Floats = self.scale * (1 + top[:, 1:] - top[:, :1]) ** -self.damping
        return factors


def fit_temperature(scores: Floats, classes: Indexes, weights: Floats) -> Temperature:
    truth = np.arange(len(classes)), classes

    def fitted(damping: float) -> tuple[float, Temperature]:
        damped = scores * Temperature(1, damping).factors(scores)
        # Start by keeping the scores' overall size, then take Newton steps.
        scale = start = float(np.sqrt(((scores**2).sum() + 1) / ((damped**2).sum() + 1)))
        for _ in range(_STEPS):
            chances = softmax(scale * damped)
            means = (chances * damped).sum(axis=1)
            slope = weights @ (means - damped[truth]) + _SCALE_PENALTY * (scale - start)
            curvature = weights @ ((chances * damped**2).sum(axis=1) - means**2) + _SCALE_PENALTY
            scale = max(scale - float(slope / curvature), scale / 2)
        loss = -weights @ np.log(softmax(scale * damped)[truth] + 1e-300)
        return loss + _DAMPING_PENALTY * damping, Temperature(round(scale, 4), damping)

    return min(map(fitted, _DAMPINGS))[1]
