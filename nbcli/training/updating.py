"""Learn, forget and update: change a model's counts exactly, guided by its ledger."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple

import numpy as np

from nbcli.arrays import Indexes, Keys, distinct
from nbcli.counts import Counts
from nbcli.counts.ledger import Ledger
from nbcli.counts.table import Table
from nbcli.documents import Batch, Parcel, Schema, Source, Watcher
from nbcli.documents.labels import as_classes, scores_for
from nbcli.documents.parsed import ParsedBatch, identities
from nbcli.methods.blend.calibration import Sample
from nbcli.methods.data import ModelData
from nbcli.parallel import in_order
from nbcli.training.blend import count_again, score_fold
from nbcli.training.blend.refitting import with_sample
from nbcli.training.counting import Accumulator, Tally
from nbcli.training.finishing import choose_densities
from nbcli.training.held_out import hold_out_sample, sample_folds
from nbcli.training.near_copies import Families
from nbcli.training.survey import Plan, Survey, as_known_to, plan_for, take_survey

_SPOOLED_IN_MEMORY = 32 << 20  # bytes
# May relabel or refuse the entries before they count.
Review = Callable[[Survey], Survey]


class Changes(NamedTuple):
    """Documents, counting every copy."""

    added: int = 0
    moved: int = 0
    forgotten: int = 0
    unchanged: int = 0  # known already or, when forgetting, never learned


class _Task(NamedTuple):
    parcel: Parcel
    plan: Plan  # for documents that the parcel holds
    size: int


def update(
    data: ModelData,
    source: Source,
    review: Review,
    every_copy: bool,
    jobs: int | None,
    watch: Watcher,
) -> tuple[ModelData, Changes]:
    """Give the documents the labels that they come with, and forget those without any."""
    data.require_counts("be updated exactly", "run nb train --force on all the documents instead")
    with SpooledTemporaryFile(_SPOOLED_IN_MEMORY) as spool:
        survey = review(take_survey(source, data.counts.ledger, spool, jobs, watch))
        if not data.counts.labels:
            data = data._replace(settings=data.settings.fitting(set(filter(None, survey.labels))))
        labels = as_classes(survey.labels, data.settings.multi_label, data.labels)
        survey = survey._replace(labels=labels)
        plan = plan_for(data.counts, survey, every_copy)
        if not (len(plan.additions) or len(plan.removals)):
            return data, Changes(unchanged=len(survey.keys))
        data = data.with_encoder()
        if not data.counts.labels:
            schema = source.schema or Schema()
            data = ModelData(data.settings, schema, Counts.empty(), encoder=data.encoder)
        adding, removing = _count(data, _tasks(survey, plan, spool), jobs)
    added, removed = adding.counts(), removing.counts()

    changed = _recounted(data, added, removed)
    changes = _changes(survey, added.ledger, removed.ledger)
    # Hold the new documents out, to learn from them what training would.
    new = added.with_labels(changed.counts.labels).ledger
    families = Families.among(adding.min_hashes(), new)
    sampled = families.under_heads(adding.reservoir.documents(scores_for(changed.counts.labels)))
    holding = families.counted_in(changed)
    folds = sample_folds(holding, sampled, new) if added.size else []
    if folds and not changed.densities:
        changed = changed._replace(densities=choose_densities(holding, folds))
        holding = holding._replace(densities=changed.densities)
    folds = folds if changed.is_blended and len(changed.counts.labels) > 1 else []
    if changed.settings.multi_label:
        from nbcli.training.several_labels import score_labels, with_label_samples

        tried = in_order(lambda fold: score_labels(hold_out_sample(holding, fold)), folds, jobs)
        return with_label_samples(changed, removed.ledger, tried), changes
    sample = data.sample() if changed.counts.labels == data.counts.labels else Sample.empty()
    sample = sample.take(~removed.ledger.knows(sample.keys))
    if folds:
        trials = in_order(lambda fold: score_fold(hold_out_sample(holding, fold)), folds, jobs)
        changed, latest = count_again(changed, list(trials), changed.blend)
        sample = Sample.joined([sample, latest.shuffled()])
    return with_sample(changed, sample), changes


def _recounted(data: ModelData, added: Counts, removed: Counts) -> ModelData:
    if not data.counts.labels:
        return data.starting_from(added)._replace(updated=bool(added.size))
    counts = data.counts.plus(added) if added.size else data.counts
    if removed.size:
        counts = counts.minus(removed)
    return data._replace(counts=counts, updated=data.updated or bool(added.size))


def _tasks(survey: Survey, plan: Plan, spool: IO[bytes]) -> Iterator[_Task]:
    """Send each document that changes to the first parcel that has it."""
    keys, firsts = np.unique(survey.keys, return_index=True)
    tables = plan.additions, plan.removals
    homes = [survey.offsets[firsts[keys.searchsorted(table.cell_keys())]] for table in tables]
    for offset in distinct(np.concatenate(homes)).tolist():
        spool.seek(offset)
        parcel = pickle.load(spool)
        additions, removals = (t[home == offset] for t, home in zip(tables, homes, strict=True))
        share = (len(additions) + len(removals)) / np.count_nonzero(survey.offsets == offset)
        yield _Task(parcel, Plan(plan.labels, additions, removals), int(parcel.size * share))


def _count(
    data: ModelData, tasks: Iterable[_Task], jobs: int | None
) -> tuple[Accumulator, Accumulator]:
    """What to add, and what to remove."""
    adding, removing = sums = Accumulator(data, sampling=True), Accumulator(data)

    def work(task: _Task) -> list[list[Tally]]:
        batch = as_known_to(data.counts.ledger, task.parcel.open())
        labels, tables = task.plan.labels, task.plan[1:]
        keys = identities(batch)
        if data.encoder:  # A document that moves is in both tables, and most are in neither.
            wanted = np.isin(keys, np.concatenate([table.cell_keys() for table in tables]))
            batch, keys = data.encoded(batch.take(wanted.nonzero()[0].tolist()), jobs), keys[wanted]
        (new, copies), (old, old_copies) = (_documents_for(t, labels, batch, keys) for t in tables)
        hard = data.counts.hard_copies(old)
        return [adding.tally(new, copies), removing.tally(old, old_copies, hard)]

    for tallies in in_order(work, tasks, data.processes(jobs)):
        for accumulator, tally in zip(sums, tallies, strict=True):
            accumulator.add(tally)
    return sums


def _documents_for(
    table: Table, labels: Sequence[str], batch: Batch, keys: Keys
) -> tuple[ParsedBatch, Indexes]:
    """A document for each cell, and its copies. One that has gone since the survey is left out."""
    places = dict(zip(keys.tolist(), range(len(keys)), strict=True))
    positions = np.array([places.get(key, -1) for key in table.cell_keys().tolist()], np.intp)
    table = table[positions >= 0]
    documents = ParsedBatch.of(batch.take(positions[positions >= 0].tolist()))
    documents.labels = [labels[number] for number in table.cell_classes().tolist()]
    return documents, table.values.astype(np.intp)


def _changes(survey: Survey, added: Ledger, removed: Ledger) -> Changes:
    moved = int(removed.table.values[added.knows(removed.table.cell_keys())].sum())
    new, forgotten = added.size - moved, removed.size - moved
    return Changes(new, moved, forgotten, max(len(survey.keys) - new - moved - forgotten, 0))
