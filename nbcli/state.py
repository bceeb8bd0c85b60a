"""All that a model is: what its file holds."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from nbcli import features
from nbcli.calibration import Blend
from nbcli.calibration.sample import Sample
from nbcli.counts import Counts
from nbcli.counts.table import Table
from nbcli.documents import Schema
from nbcli.settings import Settings

BLEND_DOCUMENTS = 10
BLEND_ROWS = 50


class Estimate(NamedTuple):
    """How the model did on training documents while their counts were taken out."""

    documents: int
    accuracy: float


class State(NamedTuple):
    settings: Settings
    schema: Schema
    counts: Counts
    blend: Blend = Blend()
    sample: Callable[[], Sample] = Sample.empty  # read only on demand
    densities: Mapping[str, str] = {}
    # Weights that are not counts, from hybrid, tfidf or unlabelled documents.
    fitted: Table | None = None
    estimate: Estimate | None = None
    feature_version: int = features.VERSION
    # It holds something from learn, --update or merge, which training afresh would lose.
    updated: bool = False
    pruned: bool = False

    @property
    def least_to_blend(self) -> int:
        return BLEND_ROWS if self.schema.has_values else BLEND_DOCUMENTS

    @property
    def is_blended(self) -> bool:
        """With few documents, the blending methods are the textbook."""
        return self.settings.blends and self.counts.size >= self.least_to_blend
