"""Learn from held-out scores: which documents are hard, and how to blend the members.

Counting once more only the documents that the model found hard sets it to work on the border
between classes, as a round of boosting would.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nbcli.arrays import Floats, Mask, bounds_of
from nbcli.calibration import PRIOR, Blend, column_group
from nbcli.calibration.sample import Sample
from nbcli.counts.features import count_hard
from nbcli.counts.table import Table
from nbcli.features import Features
from nbcli.keys import HARD_VIEWS, with_slots
from nbcli.labels import class_numbers
from nbcli.methods.blend import BLENDED_VIEWS, member_scores, smoothed_log_prior
from nbcli.methods.rows import Match
from nbcli.scorer import column_scorer, tempered
from nbcli.state import State
from nbcli.training.held_out import Fold


class Trial(NamedTuple):
    """A fold's held-out scores, and what it takes to count its documents as hard."""

    sample: Sample
    features: Features  # in the hard views


def sample_of(trials: Sequence[Trial]) -> Sample:
    return Sample.joined([Sample.empty(), *(trial.sample for trial in trials)])


def count_again(state: State, trials: Sequence[Trial], blend: Blend) -> tuple[State, Sample]:
    """Count the documents that `blend` finds hard, and give the sample those views' scores."""
    sample, counts = sample_of(trials), state.counts
    cells = with_slots(sample.keys, sample.classes)
    is_hard = blend.own_chances(sample, counts.labels) < blend.hard_below
    is_new: Mask = is_hard & (counts.hard.at(cells) == 0)
    if not is_new.any():
        return state, sample
    parts = np.split(is_new, bounds_of(np.array([trial.sample.size for trial in trials]))[1:-1])
    tables = [
        count_hard(t.features, t.sample.classes, p) for t, p in zip(trials, parts, strict=True)
    ]
    counts = counts._replace(
        features=counts.features.changed(Table.total(tables), +1),
        hard=counts.hard.plus(Table.tally(cells[is_new])),
    )

    def retry(trial: Trial) -> Sample:
        own, features = trial.sample, trial.features
        marks = counts.hard.at(with_slots(own.keys, own.classes))
        change = count_hard(features, own.classes, marks)
        rest = counts._replace(features=counts.features.holding_out(change, features.keys()))
        scores = member_scores(Match(features, rest), rest, HARD_VIEWS.values())
        return with_members(own, scores)

    return state._replace(counts=counts), Sample.joined(list(map(retry, trials)))


def with_members(sample: Sample, scores: dict[str, Floats]) -> Sample:
    centred = {
        group: (members - members.mean(axis=1, keepdims=True)).astype(np.float32, copy=False)
        for group, members in scores.items()
    }
    return sample._replace(scores={**sample.scores, **centred})


def try_fold(fold: Fold) -> Trial:
    documents, features, rest = fold
    counts = rest.counts
    match = Match(features, counts)
    scores = member_scores(match, counts, BLENDED_VIEWS)
    scores[PRIOR] = np.tile(smoothed_log_prior(counts)[:, None], (len(documents), 1, 1))
    columns = column_scorer(rest, rest.densities)
    if columns and (documents.numbers() or documents.categories()):
        likelihoods, _ = columns.log_likelihoods(documents.numbers(), documents.categories())
        for place, name in enumerate(columns.names):
            scores[column_group(name)] = tempered(likelihoods[:, place])[:, :, None]
    classes = class_numbers(documents.labels, counts.labels)
    sizes = np.full(len(documents), counts.size)
    sample = Sample(documents.digests(), classes, sizes, match.familiarity(), {})
    return Trial(with_members(sample, scores), features.in_hard_views())
