"""A model to the members of its file and back, checking each. docs/model-format.md lists them."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from itertools import chain, pairwise
from typing import Any, TypeVar

import numpy as np

from nbcli.arrays import bounds_of
from nbcli.counts import Counts
from nbcli.counts.by_feature import FeatureCounts
from nbcli.counts.ledger import Ledger
from nbcli.counts.table import Table
from nbcli.counts.vectors import VectorSums
from nbcli.counts.vocabulary import Vocabulary
from nbcli.documents import Schema
from nbcli.documents.labels import class_names
from nbcli.features.keys import VIEWS, View
from nbcli.methods import DENSITIES, Settings
from nbcli.methods.data import Estimate, LabelFit, ModelData
from nbcli.store.blends import blend_json, read_blend, read_sample, sample_json, with_current_limits
from nbcli.store.layout import ModelFile, finite_number, lay_out, require, whole_number
from nbcli.store.packing import pack, stored_table


def serialise(data: ModelData) -> list[bytes]:
    """The text of the model's file, in pieces."""
    counts = data.counts
    sizes = zip(counts.labels, counts.documents.tolist(), counts.words.tolist(), strict=True)
    header = {
        "classes": {label: {"documents": d, "words": w} for label, d, w in sizes},
        "vocabulary_size": counts.vocabulary_size,
        "settings": data.settings._asdict(),
        "schema": data.schema._asdict(),
        "densities": data.densities,
        "feature_version": data.feature_version,
        "counted_views": [view.name.lower() for view in sorted(data.counted_views)],
        "updated": data.updated,
        "pruned": data.pruned,
        "estimate": data.estimate and data.estimate._asdict(),
        "blend": blend_json(data.blend),
        "label_blends": {label: blend_json(fit.blend) for label, fit in data.label_fits.items()},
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
    values["sample"] = sample_json(data.sample())
    if fits := data.label_fits:
        values["label_samples"] = {label: sample_json(fit.sample()) for label, fit in fits.items()}
    tables: dict[str, list[bytes]] = {}
    for name, table in _tables(data).items():
        tables |= pack(name, table, len(counts.labels))
    return lay_out(header, values, tables)


def _tables(data: ModelData) -> dict[str, Table]:
    features, ledger, hard = data.counts.features, data.counts.ledger, data.counts.hard
    tables = {"counts": features.table, "ledger": ledger.table, "hard": hard.table}
    return tables if data.fitted is None else tables | {"fitted": data.fitted}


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


T = TypeVar("T")

_CHECKED_WHOLE = 1 << 18  # bytes; a file this small costs nothing to check at once


def deserialise(file: ModelFile) -> ModelData:
    """The model in a file of any released version."""

    def on_demand(read: Callable[[], T]) -> Callable[[], T]:
        return cache(file.checking()(read))

    label_samples = on_demand(lambda: file.value("label_samples"))

    def label_fit(label: str, blend: dict[str, Any]) -> LabelFit:
        return LabelFit(
            read_blend(blend), on_demand(lambda: read_sample(label_samples()[label], 2))
        )

    with file.checking():
        header = file.header
        schema = _schema(header["schema"])
        counts = _counts(file, schema)
        spelled = counts._replace(spellings=(on_demand(lambda: _vocabulary(file, counts)),))
        classes, estimate = len(counts.labels), header["estimate"]
        require(all(density in DENSITIES[1:] for density in header["densities"].values()))
        data = ModelData(
            Settings(**header["settings"]).checked(),
            schema,
            spelled,
            read_blend(header["blend"]),
            on_demand(lambda: read_sample(file.value("sample"), classes)),
            header["densities"],
            stored_table(file, "fitted", classes, np.float32) if "fitted" in file else None,
            estimate and _estimate(estimate),
            whole_number(header["feature_version"]),
            bool(header["updated"]),
            bool(header["pruned"]),
            {label: label_fit(label, b) for label, b in header.get("label_blends", {}).items()},
        )
        views = header.get("counted_views", View.__members__)  # Versions 1 and 2 have them all.
        data = data._replace(counted_views=frozenset(View[name.upper()] for name in views))
        if data.settings.encoder is not None and (classes or "encoder" in header):
            from nbcli.features.encoder import Encoder

            data = data._replace(encoder=Encoder(**header["encoder"]))
        if file.size < _CHECKED_WHOLE:
            verify(data)
    return with_current_limits(data, header["blend"])


def verify(data: ModelData) -> None:
    """Read every part that has not been read yet."""
    counts = data.counts
    for read in counts.vocabulary, data.sample, *(fit.sample for fit in data.label_fits.values()):
        read()
    for table in _tables(data).values():
        table.keys()


def _counts(file: ModelFile, schema: Schema) -> Counts:
    header = file.header
    labels = class_names(header["classes"])
    classes = [header["classes"][label] for label in labels]
    require(len(labels) == len(header["classes"]))
    documents = np.array([whole_number(entry["documents"]) for entry in classes], np.int64)
    require(bool(documents.all()))

    totals, sizes = np.zeros((VIEWS, len(labels)), np.int64), np.zeros(VIEWS, np.int64)
    plain = {"features": header["vocabulary_size"], "totals": [entry["words"] for entry in classes]}
    for name, view in {**header["views"], View.OCCURRENCES.name: plain}.items():
        require(len(view["totals"]) == len(labels))
        totals[View[name.upper()]] = list(map(whole_number, view["totals"]))
        sizes[View[name.upper()]] = whole_number(view["features"])

    columns = None
    if "columns" in file:
        from nbcli.counts.columns import Columns

        columns = Columns.from_json(schema, file.value("columns"), labels)
    names = "counts", "ledger", "hard"
    table, ledger, hard = (stored_table(file, name, len(labels), np.uint32) for name in names)
    features = FeatureCounts(table, totals, sizes)
    vectors = _vectors(file.value("vectors"), len(labels)) if "vectors" in file and labels else None
    ledgers = Ledger(ledger), Ledger(hard)
    return Counts(labels, documents, features, *ledgers, columns, vectors=vectors)


def _vectors(member: dict[str, Any], classes: int) -> VectorSums:
    documents, sums, triangle = (np.array(member[name], np.int64) for name in VectorSums._fields)
    require(documents.shape == sums.shape[:-1] == (classes,))
    products, lower = np.zeros((sums.shape[1],) * 2, np.int64), np.tri(sums.shape[1], dtype=bool)
    products[lower] = products.T[lower] = triangle
    return VectorSums(documents, sums, products)


def _vocabulary(file: ModelFile, counts: Counts) -> Vocabulary:
    by_class = file.value("words").values()
    vocabulary = Vocabulary.of(list(chain.from_iterable(by_class)))
    counted = counts.features.table.in_view(View.OCCURRENCES).keys()
    require(np.array_equal(counted, vocabulary.keys) and len(counted) == counts.vocabulary_size)
    return vocabulary


def _schema(member: dict[str, Any]) -> Schema:
    text, category, number = (tuple(member[kind]) for kind in ("text", "category", "number"))
    label = tuple(member["label"]) if isinstance(member["label"], list) else member["label"]
    decimals, units = member.get("decimals", {}), member.get("units", {})
    schema = Schema(label, text, category, number, decimals, units)
    names = chain(schema.label_columns, text, category, number, units.values())
    require(all(isinstance(name, str) for name in names) and set(decimals.values()) <= {".", ","})
    return schema


def _estimate(member: dict[str, Any]) -> Estimate:
    caught = {
        c: (whole_number(of), whole_number(n)) for c, (of, n) in member.get("caught", {}).items()
    }
    return Estimate(whole_number(member["documents"]), finite_number(member["accuracy"]), caught)
