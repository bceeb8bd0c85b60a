"""Learn from held-out scores: which documents are hard, and how to blend the members.

Counting once more only the documents that the model found hard sets it to work on the border
between classes, as a round of boosting would.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nbcli.arrays import Floats, Indexes, Mask, bounds_of
from nbcli.counts.by_feature import count_hard
from nbcli.counts.ledger import Ledger
from nbcli.counts.table import Table
from nbcli.counts.vectors import Gaussians
from nbcli.documents import Progress
from nbcli.documents.labels import class_numbers
from nbcli.documents.parsed import ParsedBatch
from nbcli.features import Features
from nbcli.features.keys import HARD_VIEWS
from nbcli.methods.blend import BLENDED_VIEWS, log_sizes, member_scores
from nbcli.methods.blend.calibration import (
    ENCODER,
    LINEAR,
    PRIOR,
    Calibration,
    Sample,
    column_group,
    own_chances,
)
from nbcli.methods.data import ModelData
from nbcli.methods.matrix import Match
from nbcli.scorer import clipped, column_scorer
from nbcli.training.held_out import Fold, HeldOut


class ScoredFold(NamedTuple):
    """A fold's held-out scores, and what it takes to count its documents as hard."""

    sample: Sample
    features: Features  # in the hard views


def calibrate(
    data: ModelData,
    folds: list[ScoredFold],
    everything: ParsedBatch | None,
    jobs: int | None,
    progress: Progress,
) -> tuple[ModelData, HeldOut]:
    """Fit the blend, count the hard documents again, and fit it once more with their views."""
    from nbcli.training.blend.fitting import fit_blend  # `nb learn` seldom needs it

    first = fit_blend(Sample.joined([fold.sample for fold in folds]), data.counts, Calibration())
    data, sample = count_again(data, folds, first.blend)
    folds.clear()  # They are large.
    if everything and data.method.fit:
        fitted, scores = data.method.fit(data.counts, everything, jobs, progress)
        assert scores is not None
        order = everything.digests().argsort()
        linear = scores[order[everything.digests()[order].searchsorted(sample.keys)]]
        sample = _with_members(sample, {LINEAR: linear[:, :, None]})
        data = data._replace(fitted=fitted)
    is_final = not (everything or data.counts.hard.size)
    blend, scores = first if is_final else fit_blend(sample, data.counts, Calibration())
    # A model with fitted weights is never refitted.
    kept = sample.bounded(len(data.counts.labels)) if data.fitted is None else Sample.empty()
    blend = blend._replace(hard_below=first.blend.hard_below)
    held_out = HeldOut(sample.keys, sample.classes, scores)
    return data._replace(blend=blend, sample=kept.itself), held_out


def count_again(
    data: ModelData, folds: Sequence[ScoredFold], blend: Calibration
) -> tuple[ModelData, Sample]:
    """Count the documents that `blend` finds hard, and give the sample those views' scores."""
    sample, counts = Sample.joined([fold.sample for fold in folds]), data.counts
    scores = blend.temperature.applied(blend.scores(sample, counts.labels))
    is_hard = own_chances(scores, sample.classes) < blend.hard_below
    is_new: Mask = is_hard & (counts.hard.copies(sample.keys, sample.classes) == 0)
    if not is_new.any():
        return data, sample
    parts = np.split(is_new, bounds_of(np.array([fold.sample.size for fold in folds]))[1:-1])
    tables = [
        count_hard(features, own.classes, part)
        for (own, features), part in zip(folds, parts, strict=True)
    ]
    counts = counts._replace(
        features=counts.features.changed(Table.total(tables), +1),
        hard=counts.hard.plus(Ledger.of(sample.keys[is_new], sample.classes[is_new])),
    )

    def rescored(fold: ScoredFold) -> Sample:
        own, features = fold
        change = count_hard(features, own.classes, counts.hard.copies(own.keys, own.classes))
        rest = counts._replace(features=counts.features.holding_out(change, features.keys()))
        return _with_members(own, member_scores(Match(features, rest), rest, HARD_VIEWS.values()))

    return data._replace(counts=counts), Sample.joined(list(map(rescored, folds)))


def _with_members(sample: Sample, scores: dict[str, Floats]) -> Sample:
    centred = {
        group: (members - members.mean(axis=1, keepdims=True)).astype(np.float32, copy=False)
        for group, members in scores.items()
    }
    return sample._replace(scores={**sample.scores, **centred})


def score_fold(fold: Fold) -> ScoredFold:
    """Score its documents with the model that is left without them."""
    documents, features, rest = fold
    match, classes = Match(features, rest.counts), class_numbers(documents.labels, rest.labels)
    return ScoredFold(held_out_sample(documents, classes, match, rest), features.in_hard_views())


def held_out_sample(
    documents: ParsedBatch, classes: Indexes, match: Match, rest: ModelData
) -> Sample:
    """Every member's scores for documents that `rest` does not count."""
    counts = rest.counts
    scores = member_scores(match, counts, BLENDED_VIEWS)
    scores[PRIOR] = np.tile(log_sizes(counts)[:, None], (len(documents), 1, 1))
    columns = column_scorer(rest, rest.densities)
    if columns and (documents.numbers() or documents.categories()):
        likelihoods, _ = columns.log_likelihoods(documents.numbers(), documents.categories())
        for place, name in enumerate(columns.names):
            scores[column_group(name)] = clipped(likelihoods[:, place])[:, :, None]
    if counts.vectors and documents.vectors is not None:
        scores[ENCODER] = Gaussians(counts.vectors).log_likelihoods(documents.vectors)[:, :, None]
    sizes = np.full(len(documents), counts.size)
    sample = Sample(documents.digests(), classes, sizes, match.familiarity, {})
    return _with_members(sample, scores)
