"""Add whole models together."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from nbcli.arrays import distinct
from nbcli.counts import total
from nbcli.documents import Schema
from nbcli.errors import ModelError
from nbcli.features import ALL_VIEWS
from nbcli.methods.blend import group_of
from nbcli.methods.blend.calibration import Calibration, Sample
from nbcli.methods.data import ModelData
from nbcli.training.blend.refitting import averaged, with_sample


def merge(parts: Sequence[ModelData]) -> ModelData:
    """One model with the counts of all the parts, and the average of their blends."""
    for data in parts:
        data.require_counts("be merged", "run nb train on all the documents instead")
        _require_alike(parts[0], data)
    # A view that some part lacks would speak only for the other parts' classes.
    views = ALL_VIEWS.intersection(*(data.counted_views for data in parts))
    parts = [data.in_views(views) for data in parts]
    several = any(data.settings.multi_label for data in parts)
    units = _shared_units(parts)
    counts = total([data.counts for data in parts])
    largest = max(parts, key=lambda data: data.counts.size)
    alike = [data for data in parts if len(data.counts.labels) == len(counts.labels)]
    merged = largest._replace(
        schema=largest.schema._replace(units=units),
        counts=counts,
        blend=averaged(alike or parts, counts.labels),
        estimate=None,
        updated=True,
        settings=largest.settings._replace(multi_label=True) if several else largest.settings,
        pruned=any(data.pruned for data in parts),
    )
    if several:  # Its labels keep the blends of the largest part that has them.
        by_size = sorted(parts, key=lambda data: data.counts.size)
        fits = {label: fit for data in by_size for label, fit in data.label_fits.items()}
        return merged._replace(
            blend=Calibration(merged.blend.factors, temperature=merged.blend.temperature),
            sample=Sample.empty,
            label_fits=fits,
        )
    sample = Sample.joined([data.sample() for data in alike])
    dropped = set(map(group_of, ALL_VIEWS - views))
    sample = sample._replace(scores={g: s for g, s in sample.scores.items() if g not in dropped})
    return with_sample(merged, sample.shuffled())


def shared_documents(parts: Sequence[ModelData]) -> int:
    """How many distinct documents are in more than one of the models."""
    keys = np.sort(np.concatenate([data.counts.ledger.table.keys() for data in parts]))
    return len(distinct(keys[1:][keys[1:] == keys[:-1]]))


def _require_alike(first: ModelData, other: ModelData) -> None:
    for name, mine, theirs in zip(
        first.settings._fields, first.settings, other.settings, strict=True
    ):
        if mine != theirs and name not in ("multi_label", "encoder"):
            raise ModelError(
                f"the models differ in --{name} ({mine} and {theirs}); "
                "run nb train with the same options for each"
            )
    if (first.encoder and first.encoder.checksum) != (other.encoder and other.encoder.checksum):
        raise ModelError("the models differ in --encoder; run nb train with the same for each")
    if _columns(first.schema) != _columns(other.schema):
        raise ModelError(
            "the models use different columns; "
            "run nb train with the same --text, --category and --number for each"
        )


def _shared_units(parts: Sequence[ModelData]) -> dict[str, str]:
    units: dict[str, str] = {}
    for name, unit in (pair for data in parts for pair in data.schema.units.items()):
        if unit and units.get(name) not in (None, "", unit):
            raise ModelError(
                f"the models have column '{name}' in {units[name]} and in {unit}; "
                "convert one table, and run nb train on it again"
            )
        units[name] = units.get(name) or unit
    return units


def _columns(schema: Schema) -> tuple[object, ...]:
    """One text column, whatever its name, is the same as plain documents."""
    text = schema.text if schema.has_values or len(schema.text) > 1 else ()
    return text, set(schema.category), set(schema.number)
