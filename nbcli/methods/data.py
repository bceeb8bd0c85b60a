"""All that a model is: what its file holds."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from nbcli import features
from nbcli.counts import Counts
from nbcli.counts.by_feature import FeatureCounts
from nbcli.counts.ledger import Ledger
from nbcli.counts.table import RegroupedTable, Table
from nbcli.documents import Batch, Progress, Schema, silently
from nbcli.documents.labels import labels_in, membership, sides_of
from nbcli.errors import ModelError
from nbcli.features.keys import View
from nbcli.methods import Settings, method_named
from nbcli.methods.blend.calibration import Calibration, Sample, Temperature
from nbcli.methods.formula import Formula, Method

if TYPE_CHECKING:
    from nbcli.documents.parsed import ParsedBatch
    from nbcli.features.encoder import Encoder

B = TypeVar("B", bound=Batch)

BLEND_DOCUMENTS = 8
BLEND_ROWS = 50
_UNFITTED = 15  # documents a class, with which a blend that was never fitted has half its scores


class Estimate(NamedTuple):
    """How the model did on training documents while their counts were taken out."""

    documents: int
    accuracy: float
    # By class: how many of those documents it has, and how many got it as their verdict at 80%.
    caught: Mapping[str, tuple[int, int]] = {}


class LabelFit(NamedTuple):
    """What one of several labels has to itself."""

    blend: Calibration
    sample: Callable[[], Sample] = Sample.empty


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
    label_fits: Mapping[str, LabelFit] = {}
    encoder: Encoder | None = None
    counted_views: frozenset[View] = features.TEXT_VIEWS  # as far as its method uses them

    @staticmethod
    def empty(settings: Settings) -> ModelData:
        """One that has learned nothing yet. Unfit settings are refused."""
        return ModelData(settings.checked(), Schema(), Counts.empty())

    @property
    def labels(self) -> Sequence[str]:
        """Those that verdicts are made of. With several a document, the classes are their sets."""
        return labels_in(self.counts.labels) if self.settings.multi_label else self.counts.labels

    @property
    def method(self) -> Method:
        return method_named(self.settings.method)

    @property
    def views(self) -> frozenset[View]:
        """Those in which its documents are counted."""
        return self.counted_views.intersection(self.method.views)

    def in_views(self, views: frozenset[View]) -> ModelData:
        """As if its documents had been counted in no other views."""
        counts = self.counts._replace(features=self.counts.features.in_views(views))
        return self._replace(counts=counts, counted_views=self.counted_views & views)

    def starting_from(self, counts: Counts) -> ModelData:
        """With its first documents. Any mail among them makes it a model of mail, for good."""
        data = self._replace(counts=counts)
        is_mail = counts.features.views & features.FIELD_VIEWS
        return data.in_views(features.MAIL_VIEWS) if is_mail else data

    @property
    def least_to_blend(self) -> int:
        """The number of documents from which a blending method is no longer the textbook."""
        if self.encoder:
            return 1
        return BLEND_ROWS if self.schema.has_values else BLEND_DOCUMENTS

    @property
    def is_blended(self) -> bool:
        """With few documents, the blending methods are the textbook."""
        return self.method.blends and self.counts.size >= self.least_to_blend

    @property
    def is_calibrated(self) -> bool:
        """Whether its scores pass through a temperature."""
        return self.is_blended if self.method.blends else self.blend.fitted_at > 0

    @property
    def temperature(self) -> Temperature:
        """The fitted one. A blend that was never fitted is less sure the fewer its documents."""
        if self.is_blended and not (self.blend.fitted_at or self.blend.factors):
            return Temperature(self.counts.size / (self.counts.size + _UNFITTED * len(self.labels)))
        return self.blend.temperature if self.is_calibrated else Temperature()

    def with_encoder(self) -> ModelData:
        """With the encoder that its settings name, fetched if it has none yet."""
        if self.encoder or self.settings.encoder is None:
            return self
        from nbcli.features.encoder import find_encoder

        return self._replace(encoder=find_encoder(self.settings.encoder))

    def encoded(
        self, batch: B, jobs: int | None = 1, progress: Progress = silently
    ) -> B | ParsedBatch:
        """The batch with its vectors, if the model has an encoder."""
        return self.encoder.encoded(batch, jobs, progress) if self.encoder else batch

    def processes(self, jobs: int | None) -> int | None:
        """For work that encodes. Threads share that out, since one parcel can take minutes."""
        return 1 if self.encoder else jobs

    def by_label(self) -> Iterator[ModelData]:
        """For each of several labels, a model of two classes: the sets with it, and the rest."""
        labels, counts = self.labels, self.counts
        settings = self.settings._replace(multi_label=False)
        table, totals, sizes = counts.features
        nothing = FeatureCounts(Table.empty(), totals[:0], sizes)
        bare = counts._replace(features=nothing, ledger=Ledger(), hard=Ledger())
        for label, has in zip(labels, membership(counts.labels, labels).T, strict=True):
            sides, own = (~has).astype(np.intp), totals[:, has].sum(axis=1)
            by_side = np.stack([own, totals.sum(axis=1) - own], axis=1)
            two = bare.regrouped(sides_of(label), sides)._replace(
                features=FeatureCounts(RegroupedTable(table, sides), by_side, sizes),
                ledger=Ledger(RegroupedTable(counts.ledger.table, sides)),
            )
            blend, sample = self.label_fits.get(label, LabelFit(self.blend))
            yield self._replace(settings=settings, counts=two, blend=blend, sample=sample)

    def formula(self) -> Formula:
        """The bias and the terms that score a document."""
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
