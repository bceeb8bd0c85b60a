"""A model to the members of its file and back, checking each. docs/model-format.md lists them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain, pairwise
from math import isfinite
from typing import Any, TypeVar

import numpy as np
import pybase64

from nbcli.arrays import Array, bounds_of
from nbcli.counts import Counts
from nbcli.counts.by_feature import FeatureCounts
from nbcli.counts.ledger import Ledger
from nbcli.counts.vectors import VectorSums
from nbcli.counts.vocabulary import Vocabulary
from nbcli.documents import Schema
from nbcli.documents.labels import class_names
from nbcli.features.keys import VIEWS, View
from nbcli.methods import DENSITIES, Settings
from nbcli.methods.blend.calibration import Calibration, Sample, Temperature, starting_factors
from nbcli.methods.data import Estimate, LabelFit, ModelData
from nbcli.store.layout import ModelFile, Text, lay_out
from nbcli.store.packing import StoredTable, pack


def serialise(data: ModelData) -> Text:
    counts = data.counts
    sizes = zip(counts.labels, counts.documents.tolist(), counts.words.tolist(), strict=True)
    # An nb that knows no encoders refuses the setting, so it is there only when it is set.
    settings = {k: v for k, v in data.settings._asdict().items() if (k, v) != ("encoder", None)}
    header = {
        "classes": {label: {"documents": d, "words": w} for label, d, w in sizes},
        "vocabulary_size": counts.vocabulary_size,
        "settings": settings,
        "schema": data.schema._asdict(),
        "densities": data.densities,
        "feature_version": data.feature_version,
        "updated": data.updated,
        "pruned": data.pruned,
        "estimate": data.estimate and data.estimate._asdict(),
        "blend": _blend_json(data.blend),
        "label_blends": {label: _blend_json(fit.blend) for label, fit in data.label_fits.items()},
        "views": {
            view.name.lower(): {"features": size, "totals": counts.features.totals[view].tolist()}
            for view, size in zip(View, counts.features.sizes.tolist(), strict=True)
            if view != View.OCCURRENCES and counts.features.totals[view].any()
        },
    }
    values: dict[str, Any] = {"words": _word_counts(counts)}
    if counts.columns:
        values["columns"] = counts.columns.to_json(counts.labels)
    if data.encoder:
        header["encoder"] = data.encoder._asdict()
    if counts.vectors:
        triangle = counts.vectors.products[np.tri(len(counts.vectors.products), dtype=bool)]
        arrays = counts.vectors._replace(products=triangle)._asdict()
        values["vectors"] = {name: array.tolist() for name, array in arrays.items()}
    values["sample"] = _sample_json(data.sample())
    if fits := data.label_fits:
        values["label_samples"] = {label: _sample_json(fit.sample()) for label, fit in fits.items()}
    tables = pack("counts", counts.features.table)
    tables |= pack("ledger", counts.ledger.table) | pack("hard", counts.hard.table)
    if data.fitted is not None:
        tables |= pack("fitted", data.fitted)
    return lay_out(header, values, tables)


def _word_counts(counts: Counts) -> dict[str, dict[str, int]]:
    """For each class, its words from the commonest down."""
    table = counts.features.table.in_view(View.OCCURRENCES)
    classes = table.cell_classes()
    # Capped so that the sort is a radix sort.
    rarity = ~table.values.clip(0, 0xFFFF).astype(np.uint16)
    order = np.lexsort((rarity, classes.astype(np.uint16)))
    words = counts.vocabulary().spell(table.cells)[order].tolist()
    values = table.values[order].tolist()
    bounds = pairwise(bounds_of(np.bincount(classes, minlength=len(counts.labels))).tolist())
    return {
        label: dict(zip(words[start:end], values[start:end], strict=True))
        for label, (start, end) in zip(counts.labels, bounds, strict=True)
    }


def _blend_json(blend: Calibration) -> dict[str, Any]:
    return blend._asdict() | {"temperature": blend.temperature._asdict()}


def _sample_json(sample: Sample) -> dict[str, Any]:
    def text(values: Array, dtype: str) -> str:
        return pybase64.b64encode_as_string(values.astype(dtype).tobytes())

    return {
        "keys": text(sample.keys, "<u8"),
        "classes": text(sample.classes, "<u2"),
        "model_sizes": text(sample.model_sizes, "<u4"),
        "familiarity": text(sample.familiarity, "<f2"),
        "new_words": text(sample.new_words.clip(max=255), "u1"),
        "scores": {group: text(scores, "<f2") for group, scores in sample.scores.items()},
    }


T = TypeVar("T")

_CHECKED_WHOLE = 1 << 18  # bytes; a file this small costs nothing to check at once


def deserialise(file: ModelFile) -> ModelData:
    def on_demand(read: Callable[[], T]) -> Callable[[], T]:
        return cache(lambda: checked(read))

    def checked(read: Callable[[], T]) -> T:
        with file.checking():
            return read()

    label_samples = on_demand(lambda: file.value("label_samples"))

    def label_fit(label: str, blend: dict[str, Any]) -> LabelFit:
        return LabelFit(_blend(blend), on_demand(lambda: _sample(label_samples()[label], 2)))

    with file.checking():
        header = file.header
        schema = _schema(header["schema"])
        counts = _counts(file, schema)
        spelled = counts._replace(vocabulary=on_demand(lambda: _vocabulary(file, counts)))
        classes, estimate = len(counts.labels), header["estimate"]
        _require(all(density in DENSITIES[1:] for density in header["densities"].values()))
        data = ModelData(
            Settings(**header["settings"]).checked(),
            schema,
            spelled,
            _blend(header["blend"]),
            on_demand(lambda: _sample(file.value("sample"), classes)),
            header["densities"],
            StoredTable(file, "fitted", classes, np.float32) if "fitted" in file else None,
            estimate and _estimate(estimate),
            _count(header["feature_version"]),
            bool(header["updated"]),
            bool(header["pruned"]),
            {label: label_fit(label, b) for label, b in header.get("label_blends", {}).items()},
        )
        if data.settings.encoder is not None and (classes or "encoder" in header):
            from nbcli.features.encoder import Encoder

            data = data._replace(encoder=Encoder(**header["encoder"]))
        if file.size < _CHECKED_WHOLE:
            verify(data)
    return data


def verify(data: ModelData) -> None:
    """Read every part that has not been read yet."""
    data.counts.vocabulary()
    data.sample()
    for fit in data.label_fits.values():
        fit.sample()
    for table in (
        data.counts.features.table,
        data.counts.ledger.table,
        data.counts.hard.table,
        data.fitted,
    ):
        if table:
            table.keys()


def _counts(file: ModelFile, schema: Schema) -> Counts:
    header = file.header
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
    if "columns" in file:
        from nbcli.counts.columns import Columns

        columns = Columns.from_json(schema, file.value("columns"), labels)
    names = "counts", "ledger", "hard"
    table, ledger, hard = (StoredTable(file, name, len(labels), np.uint32) for name in names)
    features = FeatureCounts(table, totals, sizes)
    vectors = _vectors(file.value("vectors"), len(labels)) if "vectors" in file and labels else None
    ledgers = Ledger(ledger), Ledger(hard)
    return Counts(labels, documents, features, *ledgers, columns, vectors=vectors)


def _vectors(member: dict[str, Any], classes: int) -> VectorSums:
    documents, sums, triangle = (np.array(member[name], np.int64) for name in VectorSums._fields)
    _require(documents.shape == sums.shape[:-1] == (classes,))
    products, lower = np.zeros((sums.shape[1],) * 2, np.int64), np.tri(sums.shape[1], dtype=bool)
    products[lower] = products.T[lower] = triangle
    return VectorSums(documents, sums, products)


def _vocabulary(file: ModelFile, counts: Counts) -> Vocabulary:
    by_class = file.value("words").values()
    vocabulary = Vocabulary.of(list(chain.from_iterable(by_class)))
    counted = counts.features.table.in_view(View.OCCURRENCES).keys()
    _require(np.array_equal(counted, vocabulary.keys) and len(counted) == counts.vocabulary_size)
    return vocabulary


def _schema(member: dict[str, Any]) -> Schema:
    text, category, number = (tuple(member[kind]) for kind in ("text", "category", "number"))
    label = tuple(member["label"]) if isinstance(member["label"], list) else member["label"]
    decimals, units = member.get("decimals", {}), member.get("units", {})
    schema = Schema(label, text, category, number, decimals, units)
    names = chain(schema.label_columns, text, category, number, units.values())
    _require(all(isinstance(name, str) for name in names) and set(decimals.values()) <= {".", ","})
    return schema


def _estimate(member: dict[str, Any]) -> Estimate:
    caught = {c: (_count(of), _count(n)) for c, (of, n) in member.get("caught", {}).items()}
    return Estimate(_count(member["documents"]), _number(member["accuracy"]), caught)


def _blend(member: dict[str, Any]) -> Calibration:
    factors = {group: list(map(_number, values)) for group, values in member["factors"].items()}
    _require(all(len(values) == len(starting_factors(g)) for g, values in factors.items()))
    member = Calibration._field_defaults | member
    biases, floors, new_words, tilts = (
        {label: _number(value) for label, value in member[name].items()}
        for name in ("biases", "floors", "new_words", "tilts")
    )
    temperature = Temperature(*(_number(member["temperature"][n]) for n in Temperature._fields))
    _require(temperature.scale > 0 and 0 <= temperature.damping < 1)
    hard_below, fitted_at = _number(member["hard_below"]), _count(member["fitted_at"])
    limits = new_words, _number(member["opening_share"]), _number(member["usual_words"])
    return Calibration(factors, biases, floors, temperature, hard_below, fitted_at, *limits, tilts)


def _sample(member: dict[str, Any], classes: int) -> Sample:
    def array(text: str, dtype: str, shape: Sequence[int]) -> Array:
        values = np.frombuffer(pybase64.b64decode(text, validate=True), dtype).reshape(shape)
        _require(bool(np.isfinite(values).all()))
        return values

    keys = array(member["keys"], "<u8", [-1])
    sample = Sample(
        keys,
        array(member["classes"], "<u2", keys.shape).astype(np.intp),
        array(member["model_sizes"], "<u4", keys.shape),
        array(member["familiarity"], "<f2", keys.shape),
        # Where they were not noted, take it that every document had some.
        array(member["new_words"], "u1", keys.shape)
        if "new_words" in member
        else np.ones(len(keys), np.uint8),
        {
            group: array(text, "<f2", [len(keys), classes, len(starting_factors(group))])
            for group, text in member["scores"].items()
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
