"""Learn, forget and update: change a model's counts exactly, guided by its ledger."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from nbcli import features
from nbcli.arrays import Indexes, Keys, distinct
from nbcli.calibration.sample import Sample
from nbcli.corpus import Corpus, identities
from nbcli.counts import Counts
from nbcli.counts.table import Table
from nbcli.documents import Batch, Parcel, Schema, Watcher
from nbcli.errors import ModelError
from nbcli.keys import KEY, slots_of
from nbcli.parallel import in_order
from nbcli.settings import FITTED_METHODS
from nbcli.state import State
from nbcli.training.calibrating import count_again, try_fold
from nbcli.training.counting import Accumulator, Tallier, Tally
from nbcli.training.densities import choose_densities
from nbcli.training.held_out import hold_out_sample, sample_shares
from nbcli.updating.plan import Plan, plan_for
from nbcli.updating.refit import with_sample
from nbcli.updating.survey import Shelf, Survey, take_survey

# May drop or relabel entries before they count.
Review = Callable[[Survey], Survey]


class Changes(NamedTuple):
    """Documents, counting every copy."""

    added: int = 0
    moved: int = 0
    forgotten: int = 0
    unchanged: int = 0  # known already or, when forgetting, never learned


class _Errand(NamedTuple):
    parcel: Parcel
    plan: Plan  # for documents that the parcel holds
    size: int
    urgent: bool = False


def require_exact(state: State) -> None:
    """Refuse a model whose counts cannot be added to and subtracted from."""
    if state.fitted is not None:
        method = state.settings.method
        made = f"by --method {method}" if method in FITTED_METHODS else "with --unlabeled"
        raise ModelError(
            f"a model made {made} has fitted weights, which cannot be updated exactly; "
            "run nb train on all the documents instead"
        )
    if state.feature_version != features.VERSION:
        raise ModelError(
            "the model was counted with other features than this nb extracts, so it cannot be "
            "updated exactly; run nb train --force on all the documents"
        )


def update(
    state: State,
    parcels: Iterable[Parcel],
    schema: Callable[[], Schema | None],
    review: Review,
    every_copy: bool,
    jobs: int | None,
    watch: Watcher,
) -> tuple[State, Changes]:
    """Give the documents the labels that they come with, and forget those without any.

    A model that has learned nothing yet asks for its `schema` once the parcels have been read.
    """
    require_exact(state)
    with closing(Shelf()) as shelf:
        survey = review(take_survey(parcels, shelf, jobs, watch))
        plan = plan_for(state.counts, survey, every_copy)
        if not (len(plan.additions) or len(plan.removals)):
            return state, Changes(unchanged=len(survey.keys))
        added, removed, sampled = _count(state, _errands(survey, plan, shelf), jobs)

    if not state.counts.labels:
        state = State(state.settings, schema() or Schema(), Counts.empty())
    changed = _recounted(state, added, removed)
    sample = state.sample() if changed.counts.labels == state.counts.labels else Sample.empty()
    sample = sample.take(removed.ledger.find(sample.keys)[1] == 0)
    if added.size:
        changed, latest = _tried_on(changed, sampled, added, jobs)
        sample = Sample.joined([sample, latest.shuffled()])
    return with_sample(changed, sample), _changes(survey, added.ledger, removed.ledger)


def _recounted(state: State, added: Counts, removed: Counts) -> State:
    counts = state.counts.plus(added) if added.size else state.counts
    if removed.size:
        counts = counts.minus(removed)
        if state.pruned:
            counts = counts._replace(features=counts.features.without_half_counted_words())
    return state._replace(counts=counts, updated=state.updated or bool(added.size))


def _tried_on(
    state: State, sampled: Corpus, added: Counts, jobs: int | None
) -> tuple[State, Sample]:
    """Hold the new documents out, to learn from them what training would."""
    folds = sample_shares(state, sampled, added.with_labels(state.counts.labels).ledger)
    if not state.densities:
        state = state._replace(densities=choose_densities(state, folds))
    if not state.is_blended or len(state.counts.labels) < 2:
        return state, Sample.empty()
    trials = list(in_order(lambda share: try_fold(hold_out_sample(state, share)), folds, jobs))
    return count_again(state, trials, state.blend)


def _errands(survey: Survey, plan: Plan, shelf: Shelf) -> Iterator[_Errand]:
    """Send each document that changes to the first parcel that has it."""
    keys, firsts = np.unique(survey.keys, return_index=True)
    tables = plan.additions, plan.removals
    homes = [survey.parcels[firsts[keys.searchsorted(table.cells & KEY)]] for table in tables]
    for number in distinct(np.concatenate(homes)).tolist():
        parcel = shelf.get(number)
        additions, removals = (t[home == number] for t, home in zip(tables, homes, strict=True))
        share = (len(additions) + len(removals)) / np.count_nonzero(survey.parcels == number)
        yield _Errand(parcel, Plan(plan.labels, additions, removals), int(parcel.size * share))


def _count(
    state: State, errands: Iterable[_Errand], jobs: int | None
) -> tuple[Counts, Counts, Corpus]:
    """The counts to add, those to remove, and a sample of the added documents."""
    adding, removing = Tallier(state.settings), Tallier(state.settings)
    sums = Accumulator(state.settings), Accumulator(state.settings)

    def work(errand: _Errand) -> list[Tally]:
        batch, (labels, *tables) = errand.parcel.open(), errand.plan
        keys = identities(batch)
        (new, copies), (old, old_copies) = (_documents_for(t, labels, batch, keys) for t in tables)
        marks = state.counts.marks_of(old)
        return [adding(new, int(KEY), copies), removing(old, 0, old_copies, marks)]

    for tallies in in_order(work, errands, jobs):
        for accumulator, tally in zip(sums, tallies, strict=True):
            accumulator.add(tally)
    added, removed = sums[0].counts(), sums[1].counts()
    classes = max(len(state.counts.labels), len(added.labels))
    return added, removed, sums[0].reservoir.documents(classes)


def _documents_for(
    table: Table, labels: Sequence[str], batch: Batch, keys: Keys
) -> tuple[Corpus, Indexes]:
    """A document for each cell, and its copies. One that has gone since the survey is left out."""
    places = dict(zip(keys.tolist(), range(len(keys)), strict=True))
    positions = np.array([places.get(key, -1) for key in (table.cells & KEY).tolist()], np.intp)
    table = table[positions >= 0]
    documents = Corpus.of(batch.take(positions[positions >= 0].tolist()))
    documents.labels = [labels[number] for number in slots_of(table.cells).tolist()]
    return documents, table.values.astype(np.intp)


def _changes(survey: Survey, added: Table, removed: Table) -> Changes:
    still_there = added.find(removed.cells & KEY)[1] > 0
    moved, forgotten = (int(removed.values[part].sum()) for part in (still_there, ~still_there))
    new = int(added.values.sum()) - moved
    return Changes(new, moved, forgotten, max(len(survey.keys) - new - moved - forgotten, 0))
