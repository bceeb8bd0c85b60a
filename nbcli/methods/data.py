"""All that a model is: what its file holds."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from nbcli import features
from nbcli.counts import Counts
from nbcli.counts.table import Table
from nbcli.documents import Schema
from nbcli.errors import ModelError
from nbcli.methods import Settings, method_named
from nbcli.methods.blend.calibration import Calibration, Sample
from nbcli.methods.formula import Formula, Method

BLEND_DOCUMENTS = 10
BLEND_ROWS = 50


class Estimate(NamedTuple):
    """How the model did on training documents while their counts were taken out."""

    documents: int
    accuracy: float


class ModelData(NamedTuple):
    settings: Settings
    schema: Schema
    counts: Counts
    blend: Calibration = Calibration()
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
    def method(self) -> Method:
        return method_named(self.settings.method)

    @property
    def least_to_blend(self) -> int:
        return BLEND_ROWS if self.schema.has_values else BLEND_DOCUMENTS

    @property
    def is_blended(self) -> bool:
        """With few documents, the blending methods are the textbook."""
        return self.method.blends and self.counts.size >= self.least_to_blend

    @property
    def is_calibrated(self) -> bool:
        """Whether its scores pass through a temperature."""
        return self.is_blended if self.method.blends else self.blend.fitted_at > 0

    def formula(self) -> Formula:
        is_textbook = self.method.blends and not self.is_blended
        return (method_named("multinomial") if is_textbook else self.method).formula(self)

    def require_counts(self, purpose: str, way_out: str, exact: bool = False) -> None:
        """Refuse a model that is not the sum of its documents' counts.

        That of a pruned model is near enough, unless it has to be `exact`.
        """
        if self.fitted is not None:
            made = f"by --method {self.settings.method}" if self.method.fit else "with --unlabeled"
            cause = f"was made {made}, and has fitted weights"
        elif self.feature_version != features.VERSION:
            cause = "was counted with other features than this nb extracts"
        elif exact and self.pruned:
            cause = "was pruned"
        else:
            return
        raise ModelError(f"the model cannot {purpose}, since it {cause}; {way_out}")
