"""A model's state to the text of its file. docs/model-format.md describes the result."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
import orjson
import pybase64

from nbcli.arrays import Array, bounds_of
from nbcli.calibration.sample import Sample
from nbcli.counts import Counts
from nbcli.keys import View, slots_of, view_slice
from nbcli.state import State
from nbcli.store.layout import lay_out
from nbcli.store.packing import pack


def serialise(state: State) -> list[bytes]:
    counts = state.counts
    sizes = zip(counts.labels, counts.documents.tolist(), counts.words.tolist(), strict=True)
    header = {
        "classes": {label: {"documents": d, "words": w} for label, d, w in sizes},
        "vocabulary_size": counts.vocabulary_size,
        "settings": state.settings._asdict(),
        "schema": state.schema._asdict(),
        "densities": state.densities,
        "feature_version": state.feature_version,
        "updated": state.updated,
        "pruned": state.pruned,
        "estimate": state.estimate and state.estimate._asdict(),
        "blend": state.blend._asdict() | {"temperature": state.blend.temperature._asdict()},
        "views": {
            view.name.lower(): {"features": size, "totals": counts.features.totals[view].tolist()}
            for view, size in zip(View, counts.features.sizes.tolist(), strict=True)
            if view != View.OCCURRENCES and counts.features.totals[view].any()
        },
    }
    sections = {"words": [orjson.dumps(_word_counts(counts))]}
    if counts.columns:
        sections["columns"] = [orjson.dumps(counts.columns.to_json(counts.labels))]
    sections |= pack("counts", counts.features.table)
    sections |= pack("ledger", counts.ledger) | pack("hard", counts.hard)
    if state.fitted is not None:
        sections |= pack("fitted", state.fitted)
    sections["sample"] = [orjson.dumps(_sample(state.sample()))]
    return lay_out(header, sections)


def _word_counts(counts: Counts) -> dict[str, dict[str, int]]:
    """For each class, its words from the commonest down."""
    table = counts.features.table
    table = table[view_slice(table.cells, View.OCCURRENCES)]
    classes = slots_of(table.cells)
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


def _sample(sample: Sample) -> dict[str, Any]:
    def text(values: Array, dtype: str) -> str:
        return pybase64.b64encode_as_string(values.astype(dtype).tobytes())

    return {
        "keys": text(sample.keys, "<u8"),
        "classes": text(sample.classes, "<u2"),
        "model_sizes": text(sample.model_sizes, "<u4"),
        "familiarity": text(sample.familiarity, "<f2"),
        "scores": {group: text(scores, "<f2") for group, scores in sample.scores.items()},
    }
