"""Give a class another name, or join it to another class."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from nbcli.documents.labels import (
    as_set,
    class_names,
    class_numbers,
    class_of,
    find_class,
    members_of,
    set_of,
    sides_of,
)
from nbcli.errors import InputError
from nbcli.methods.blend.calibration import Calibration, Sample
from nbcli.methods.data import ModelData


def rename(data: ModelData, old: str, new: str) -> ModelData:
    """The model with `old` called `new`. A class that has that name keeps its own calibration."""
    old, (new,) = data.labels[find_class(old, data.labels)], class_names([class_of(new)])
    if data.settings.multi_label and members_of(as_set(new, data.labels)) != [new]:
        raise InputError(f"'{new}' would not be read as one label; choose another name")
    others = [label for label in data.labels if label != old]
    if is_join := (place := class_numbers([new], others).item()) >= 0:
        data.require_counts("join two classes", "run nb train on the corrected labels instead")
        new = others[place]

    def rekeyed(values: Mapping[str, Any], names: Mapping[str, str] = {old: new}) -> dict[str, Any]:
        return {names.get(c, c): v for c, v in values.items() if not (is_join and c in names)}

    def recalled(blend: Calibration, names: Mapping[str, str]) -> Calibration:
        biases, floors = rekeyed(blend.biases, names), rekeyed(blend.floors, names)
        return blend._replace(biases=biases, floors=floors)

    stored = data.counts.labels
    if data.settings.multi_label:
        names = [set_of(new if c == old else c for c in members_of(name)) for name in stored]
    else:
        names = [new if name == old else name for name in stored]
    places = class_numbers(names, classes := class_names(names))
    fits = rekeyed(data.label_fits)
    if new in fits and not is_join:
        sides = dict(zip(sides_of(old), sides_of(new), strict=True))
        fits[new] = fits[new]._replace(blend=recalled(fits[new].blend, sides))
    # Held-out scores say nothing of a class that was two when they were taken.
    sample, estimate = (Sample.empty(), None) if is_join else (data.sample(), data.estimate)
    scores = {group: scores[:, places.argsort()] for group, scores in sample.scores.items()}
    return data._replace(
        counts=data.counts.regrouped(classes, places),
        blend=recalled(data.blend, {old: new}),
        sample=sample._replace(classes=places[sample.classes], scores=scores).itself,
        fitted=data.fitted and data.fitted.relabelled(places),
        estimate=estimate and estimate._replace(caught=rekeyed(estimate.caught)),
        label_fits=fits,
    )
