"""Counts to weights, one module a method."""

from __future__ import annotations

import numpy as np

from nbcli.calibration import LINEAR, PRIOR, by_class
from nbcli.counts.table import Table
from nbcli.methods.base import Formula
from nbcli.methods.blend import BLENDED_VIEWS, Members, group_of, smoothed_log_prior
from nbcli.state import State


def formula(state: State) -> Formula:
    """The bias and the terms for a model's text. Each textbook module loads only when used."""
    if state.is_blended:
        return _blend(state)
    counts, settings = state.counts, state.settings
    match settings.method:
        case "tfidf":
            from nbcli.methods import tfidf

            return tfidf.formula(counts, settings, state.fitted or Table.empty())
        case "bernoulli":
            from nbcli.methods.bernoulli import formula as textbook
        case "complement":
            from nbcli.methods.complement import formula as textbook
        case _:
            from nbcli.methods.multinomial import formula as textbook
    return textbook(counts, settings)


def _blend(state: State) -> Formula:
    counts, blend = state.counts, state.blend
    bias = by_class(blend.biases, counts.labels)
    bias += blend.of(PRIOR)[0] * smoothed_log_prior(counts)
    # The fit has taken in the classes' sizes; a uniform prior takes them out again.
    if state.settings.has_uniform_prior:
        bias -= np.log(np.maximum(counts.documents, 1))
    factors = [blend.of(group_of(view)) for view in BLENDED_VIEWS]
    if not state.fitted:
        return Formula(bias, [Members(counts, factors)])
    from nbcli.methods.linear import Fitted

    fitted = Fitted(counts, state.fitted, blend.of(LINEAR)[0])
    return Formula(bias, [Members(counts, factors), fitted])
