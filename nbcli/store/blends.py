"""The blend's calibration and its held-out scores, to JSON and back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pybase64

from nbcli.arrays import Array
from nbcli.methods.blend.calibration import Calibration, Sample, Temperature, starting_factors
from nbcli.methods.blend.limits import with_limits
from nbcli.methods.data import ModelData
from nbcli.store.layout import finite_number, require, whole_number


def blend_json(blend: Calibration) -> dict[str, Any]:
    """A calibration as the header holds it."""
    return blend._asdict() | {"temperature": blend.temperature._asdict()}


def sample_json(sample: Sample) -> dict[str, Any]:
    """Held-out scores as base64 arrays."""

    def text(values: Array, dtype: str) -> str:
        return pybase64.b64encode_as_string(values.astype(dtype).tobytes())

    return {
        "keys": text(sample.keys, "<u8"),
        "classes": text(sample.classes, "<u2"),
        "model_sizes": text(sample.model_sizes, "<u4"),
        "familiarity": text(sample.familiarity, "<f2"),
        "scores": {group: text(scores, "<f2") for group, scores in sample.scores.items()},
    }


def read_blend(member: dict[str, Any]) -> Calibration:
    """A calibration from a file of any released version."""
    factors = {
        group: list(map(finite_number, values)) for group, values in member["factors"].items()
    }
    require(all(len(values) == len(starting_factors(g)) for g, values in factors.items()))
    member = Calibration._field_defaults | member
    biases, floors = (
        {label: finite_number(value) for label, value in member[name].items()}
        for name in ("biases", "floors")
    )
    temperature = Temperature(
        *(finite_number(member["temperature"][n]) for n in Temperature._fields)
    )
    require(temperature.scale > 0 and 0 <= temperature.damping < 1)
    hard_below, fitted_at = finite_number(member["hard_below"]), whole_number(member["fitted_at"])
    limits = finite_number(member["opening_share"]), finite_number(member["usual_words"])
    return Calibration(factors, biases, floors, temperature, hard_below, fitted_at, *limits)


def with_current_limits(data: ModelData, member: dict[str, Any]) -> ModelData:
    """A version 2 model of logs had a rule on new words, for which higher floors now stand."""
    if not any(member.get("new_words", {}).values()) or not data.sample().size:
        return data
    return data._replace(blend=with_limits(data.blend, data.sample(), data.counts))


def read_sample(member: dict[str, Any], classes: int) -> Sample:
    """Held-out scores from a file of any released version."""

    def array(text: str, dtype: str, shape: Sequence[int]) -> Array:
        values = np.frombuffer(pybase64.b64decode(text, validate=True), dtype).reshape(shape)
        require(bool(np.isfinite(values).all()))
        return values

    keys = array(member["keys"], "<u8", [-1])
    sample = Sample(
        keys,
        array(member["classes"], "<u2", keys.shape).astype(np.intp),
        array(member["model_sizes"], "<u4", keys.shape),
        array(member["familiarity"], "<f2", keys.shape),
        {
            group: array(text, "<f2", [len(keys), classes, len(starting_factors(group))])
            for group, text in member["scores"].items()
        },
    )
    require(sample.classes.max(initial=-1) < classes)
    return sample
