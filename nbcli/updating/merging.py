"""Add whole models together."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from nbcli.arrays import distinct
from nbcli.calibration import Blend, by_class
from nbcli.calibration.sample import Sample
from nbcli.calibration.temperature import Temperature
from nbcli.counts import total
from nbcli.documents import Schema
from nbcli.errors import ModelError
from nbcli.labels import class_numbers
from nbcli.state import State
from nbcli.updating import require_exact
from nbcli.updating.refit import with_sample


def merge(states: Sequence[State]) -> State:
    for state in states:
        require_exact(state)
        _require_alike(states[0], state)
    counts = total([state.counts for state in states])
    largest = max(states, key=lambda state: state.counts.size)
    alike = [state for state in states if len(state.counts.labels) == len(counts.labels)]
    merged = largest._replace(
        counts=counts,
        blend=_averaged(alike or states, counts.labels),
        estimate=None,
        updated=True,
        pruned=any(state.pruned for state in states),
    )
    sample = Sample.joined([Sample.empty(), *(state.sample() for state in alike)])
    return with_sample(merged, sample.shuffled())


def shared_documents(states: Sequence[State]) -> int:
    """How many distinct documents are in more than one of the models."""
    keys = np.sort(np.concatenate([state.counts.ledger.keys() for state in states]))
    return len(distinct(keys[1:][keys[1:] == keys[:-1]]))


def _averaged(states: Sequence[State], labels: Sequence[str]) -> Blend:
    """Better than a new fit on the parts' samples, whose scores come from smaller models."""
    blends = [_respelled(state, labels) for state in states]
    weights = [blend.fitted_at + 1 for blend in blends]
    groups = sorted({group for blend in blends for group in blend.factors})
    factors = {g: np.average([b.of(g) for b in blends], 0, weights).tolist() for g in groups}
    biases = {
        label: float(np.average([b.biases.get(label, 0) for b in blends], weights=weights))
        for label in labels
    }
    floors = {label: min(blend.floors.get(label, 0) for blend in blends) for label in labels}
    temperature = Temperature(*np.average([b.temperature for b in blends], 0, weights).tolist())
    hard_below = max(blends, key=lambda blend: blend.fitted_at).hard_below
    fitted_at = sum(blend.fitted_at for blend in blends)
    return Blend(factors, biases, floors, temperature, hard_below, fitted_at)


def _respelled(state: State, labels: Sequence[str]) -> Blend:
    """The model's blend, with its classes named as among `labels`."""
    blend, own = state.blend, state.counts.labels
    names = [labels[number] for number in class_numbers(own, labels).tolist()]
    biases, floors = (
        dict(zip(names, by_class(values, own).tolist(), strict=True))
        for values in (blend.biases, blend.floors)
    )
    return blend._replace(biases=biases, floors=floors)


def _require_alike(first: State, other: State) -> None:
    for name, mine, theirs in zip(
        first.settings._fields, first.settings, other.settings, strict=True
    ):
        if mine != theirs:
            raise ModelError(
                f"the models differ in --{name} ({mine} and {theirs}); "
                "run nb train with the same options for each"
            )
    if _columns(first.schema) != _columns(other.schema):
        raise ModelError(
            "the models use different columns; "
            "run nb train with the same --text, --category and --number for each"
        )


def _columns(schema: Schema) -> tuple[object, ...]:
    """One text column, whatever its name, is the same as plain documents."""
    text = schema.text if schema.has_values or len(schema.text) > 1 else ()
    return text, set(schema.category), set(schema.number)
