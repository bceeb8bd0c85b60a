"""Choose each number column's density by how well it tells held-out rows' classes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from nbcli.arrays import Floats, softmax
from nbcli.corpus import Corpus
from nbcli.labels import class_numbers
from nbcli.methods.blend import smoothed_log_prior
from nbcli.scorer import column_scorer, tempered
from nbcli.settings import DENSITIES
from nbcli.state import BLEND_ROWS, State
from nbcli.training.held_out import Fold, hold_out_sample

_CANDIDATES = DENSITIES[1:]
_MARGIN = 1.0  # nats that another density must gain on the Gaussian, which is first


def choose_densities(state: State, shares: Sequence[Corpus]) -> dict[str, str]:
    names, asked = state.schema.number, state.settings.density
    if asked != "auto" or sum(map(len, shares)) < BLEND_ROWS or not names:
        return dict.fromkeys(names, _CANDIDATES[0] if asked == "auto" else asked)
    losses = np.zeros((len(_CANDIDATES), len(names)))
    losses[1:] += _MARGIN
    for share in shares:
        fold = hold_out_sample(state, share)
        losses += [_losses(fold, density) for density in _CANDIDATES]
    return {name: _CANDIDATES[best] for name, best in zip(names, losses.argmin(0), strict=True)}


def _losses(fold: Fold, density: str) -> Floats:
    """For each number column, the log loss of classifying by it alone."""
    rows, state = fold.documents, fold.state
    scorer = column_scorer(state, dict.fromkeys(state.schema.number, density))
    if scorer is None or not rows.numbers():
        return np.zeros(len(state.schema.number))
    likelihoods, _ = scorer.log_likelihoods(rows.numbers(), {})
    places = [scorer.names.index(name) for name in state.schema.number]
    chances = softmax(tempered(likelihoods[:, places]) + smoothed_log_prior(state.counts))
    classes = class_numbers(rows.labels, state.counts.labels)
    losses: Floats = -np.log(chances[np.arange(len(rows)), :, classes]).sum(axis=0)
    return losses
