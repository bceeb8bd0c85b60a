"""A model's file to its state, checking each part as it is read."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain
from math import isfinite
from typing import Any, TypeVar

import numpy as np
import pybase64

from nbcli.arrays import Array
from nbcli.calibration import Blend, starting_factors
from nbcli.calibration.sample import Sample
from nbcli.calibration.temperature import Temperature
from nbcli.counts import Counts
from nbcli.counts.features import FeatureCounts
from nbcli.counts.vocabulary import Vocabulary
from nbcli.documents import Schema
from nbcli.keys import VIEWS, View, view_slice
from nbcli.labels import class_names
from nbcli.settings import DENSITIES, Settings
from nbcli.state import Estimate, State
from nbcli.store.layout import Document
from nbcli.store.packing import StoredTable

T = TypeVar("T")

_CHECKED_WHOLE = 1 << 18  # bytes; a file this small costs nothing to check at once


def deserialise(document: Document) -> State:
    def on_demand(read: Callable[[], T]) -> Callable[[], T]:
        return cache(lambda: checked(read))

    def checked(read: Callable[[], T]) -> T:
        with document.checking():
            return read()

    with document.checking():
        header = document.header
        schema = _schema(header["schema"])
        counts = _counts(document, schema)
        spelled = counts._replace(vocabulary=on_demand(lambda: _vocabulary(document, counts)))
        classes, estimate = len(counts.labels), header["estimate"]
        _require(all(density in DENSITIES[1:] for density in header["densities"].values()))
        state = State(
            Settings(**header["settings"]).checked(),
            schema,
            spelled,
            _blend(header["blend"]),
            on_demand(lambda: _sample(document.value("sample"), classes)),
            header["densities"],
            StoredTable(document, "fitted", classes, np.float32) if "fitted" in document else None,
            estimate and Estimate(_count(estimate["documents"]), _number(estimate["accuracy"])),
            _count(header["feature_version"]),
            bool(header["updated"]),
            bool(header["pruned"]),
        )
        if document.status.st_size < _CHECKED_WHOLE:
            verify(state)
    return state


def verify(state: State) -> None:
    """Read every part that has not been read yet."""
    state.counts.vocabulary()
    state.sample()
    for table in state.counts.ledger, state.counts.hard, state.fitted:
        if table:
            table.keys()


def _counts(document: Document, schema: Schema) -> Counts:
    header = document.header
    labels = class_names(header["classes"])
    classes = [header["classes"][label] for label in labels]
    _require(len(labels) == len(header["classes"]))
    documents = np.array([_count(entry["documents"]) for entry in classes], np.int64)
    _require(bool(documents.all()))

    totals, sizes = np.zeros((VIEWS, len(labels)), np.int64), np.zeros(VIEWS, np.int64)
    plain = {"features": header["vocabulary_size"], "totals": [entry["words"] for entry in classes]}
    for name, view in {**header["views"], View.OCCURRENCES.name: plain}.items():
        _require(len(view["totals"]) == len(labels))
        totals[View[name.upper()]] = list(map(_count, view["totals"]))
        sizes[View[name.upper()]] = _count(view["features"])

    columns = None
    if "columns" in document:
        from nbcli.columns import Columns

        columns = Columns.from_json(schema, document.value("columns"), labels)
    names = "counts", "ledger", "hard"
    table, ledger, hard = (StoredTable(document, name, len(labels), np.uint32) for name in names)
    return Counts(labels, documents, FeatureCounts(table, totals, sizes), ledger, hard, columns)


def _vocabulary(document: Document, counts: Counts) -> Vocabulary:
    by_class = document.value("words").values()
    vocabulary = Vocabulary.of(list(chain.from_iterable(by_class)))
    table = counts.features.table
    counted = table[view_slice(table.cells, View.OCCURRENCES)].keys()
    _require(np.array_equal(counted, vocabulary.keys) and len(counted) == counts.vocabulary_size)
    return vocabulary


def _schema(data: dict[str, Any]) -> Schema:
    label, columns = data["label"], [data[kind] for kind in Schema._fields[1:]]
    _require(all(isinstance(name, str) for name in [label or "", *chain(*columns)]))
    return Schema(label, *map(tuple, columns))


def _blend(data: dict[str, Any]) -> Blend:
    factors = {group: list(map(_number, values)) for group, values in data["factors"].items()}
    _require(all(len(values) == len(starting_factors(g)) for g, values in factors.items()))
    biases, floors = ({c: _number(v) for c, v in data[n].items()} for n in ("biases", "floors"))
    temperature = Temperature(*(_number(data["temperature"][n]) for n in Temperature._fields))
    _require(temperature.scale > 0 and 0 <= temperature.damping < 1)
    hard_below = _number(data["hard_below"])
    return Blend(factors, biases, floors, temperature, hard_below, _count(data["fitted_at"]))


def _sample(data: dict[str, Any], classes: int) -> Sample:
    def array(text: str, dtype: str, shape: Sequence[int]) -> Array:
        values = np.frombuffer(pybase64.b64decode(text, validate=True), dtype).reshape(shape)
        _require(bool(np.isfinite(values).all()))
        return values

    keys = array(data["keys"], "<u8", [-1])
    sample = Sample(
        keys,
        array(data["classes"], "<u2", keys.shape).astype(np.intp),
        array(data["model_sizes"], "<u4", keys.shape),
        array(data["familiarity"], "<f2", keys.shape),
        {
            group: array(text, "<f2", [len(keys), classes, len(starting_factors(group))])
            for group, text in data["scores"].items()
        },
    )
    _require(sample.classes.max(initial=-1) < classes)
    return sample


def _count(value: Any) -> int:
    _require(type(value) is int and 0 <= value < 1 << 53)
    return int(value)


def _number(value: Any) -> float:
    _require(isfinite(value) and abs(value) < 1e12)
    return float(value)


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError("not as nb writes it")
