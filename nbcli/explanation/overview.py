"""What a model holds, and its most telling words."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nbcli.counts import Counts
from nbcli.documents import Schema
from nbcli.documents.labels import shown_class
from nbcli.features.keys import View
from nbcli.methods import Settings
from nbcli.methods.data import Estimate, ModelData
from nbcli.store.members import verify

if TYPE_CHECKING:
    from nbcli.counts.columns import ColumnSummary


class TellingWord(NamedTuple):
    word: str
    inside: int  # documents of the class that have it
    outside: int


class ClassSummary(NamedTuple):
    documents: int
    words: int
    telling: Sequence[TellingWord]


class Overview(NamedTuple):
    settings: Settings
    # False for a textbook method, and for a blending one that has too few documents yet.
    is_blended: bool
    classes: Mapping[str, ClassSummary]
    vocabulary_size: int
    features: int
    schema: Schema
    columns: Sequence[ColumnSummary]
    densities: Mapping[str, str]
    estimate: Estimate | None
    updated: bool
    pruned: bool
    # It has fitted weights, so it cannot learn, forget or be merged.
    fitted: bool


def overview(data: ModelData, top: int) -> Overview:
    """What `nb info` shows, once the whole model has been checked for damage."""
    verify(data)
    counts = data.counts
    if data.settings.multi_label:
        classes = [_classes(model.counts, top)[0] for model in data.by_label()]
    else:
        classes = _classes(counts, top)
    return Overview(
        data.settings,
        data.is_blended,
        dict(zip(data.labels, classes, strict=True)),
        counts.vocabulary_size,
        counts.feature_count,
        data.schema,
        counts.columns.describe(list(map(shown_class, counts.labels))) if counts.columns else [],
        data.densities,
        data.estimate,
        data.updated,
        data.pruned,
        data.fitted is not None,
    )


def _classes(counts: Counts, top: int) -> list[ClassSummary]:
    sizes = counts.documents.tolist(), counts.words.tolist()
    return list(map(ClassSummary, *sizes, _telling_words(counts, top)))


def _telling_words(counts: Counts, top: int) -> list[list[TellingWord]]:
    """Ranked by how much likelier a word is in the class than outside, times how common it is."""
    table = counts.features.table.in_view(View.WORDS)
    classes, inside = table.cell_classes(), table.values
    outside = np.repeat(*table.by_key()) - inside
    own = counts.documents[classes]
    ratios = np.log((inside + 0.5) / (own + 1) / ((outside + 0.5) / (counts.size - own + 1)))
    worth = ratios * np.abs(ratios) * np.sqrt(inside)
    order = np.lexsort((-worth, classes))
    order = order[worth[order] > 0]
    bounds = classes[order].searchsorted(np.arange(len(counts.labels) + 1))
    chosen = [order[bounds[c] : bounds[c + 1]][:top] for c in range(len(counts.labels))]
    spell = counts.vocabulary().spell
    return [
        list(map(TellingWord, spell(table.cells[c]), inside[c].tolist(), outside[c].tolist()))
        for c in chosen
    ]
