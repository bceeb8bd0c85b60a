"""Score labelled documents with a model that has not seen them: by unlearning, or by folds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import ceil
from typing import NamedTuple

import numpy as np

from nbcli.arrays import Indexes, Keys, Mask, distinct, ranges
from nbcli.calibration import Blend
from nbcli.calibration.fitting import fit_blend
from nbcli.calibration.sample import fair_order
from nbcli.corpus import Corpus, in_parcels
from nbcli.documents import PARCEL_BYTES, Schema
from nbcli.errors import InputError
from nbcli.evaluation.marks import Marks
from nbcli.keys import with_slots
from nbcli.labels import class_names, class_numbers
from nbcli.parallel import in_order
from nbcli.results import Scores
from nbcli.scorer import Scorer
from nbcli.settings import Settings
from nbcli.state import State
from nbcli.training import train
from nbcli.training.held_out import folds_for, hold_out, hold_out_sample, shares

_OVERFITTED_BELOW = 1000  # documents

# Told how many steps of the work are done, and how many there are.
Steps = Callable[[int, int], None]


class _Task(NamedTuple):
    positions: Indexes
    size: int  # the work, as so many bytes to classify
    urgent: bool = False


def is_learned(state: State, keys: Keys) -> Mask:
    """Under any label."""
    learned: Mask = state.counts.ledger.rows(distinct(keys)).find(keys)[1] > 0
    return learned


def held_out_marks(state: State, corpus: Corpus, jobs: int | None, steps: Steps) -> Marks:
    """Score every document, with the counts of all its copies taken out if it was learned."""
    if state.counts.has_only_columns:
        return _held_out_rows(state, corpus, jobs, steps)
    keys, lengths = corpus.digests(), corpus.lengths()
    learned = is_learned(state, keys)

    def marked(positions: Indexes) -> Marks:
        documents = corpus.take(positions)
        if learned[positions[0]]:
            return Marks.of(documents.labels, _unlearned_scores(state, documents))
        return Marks.of(documents.labels, Scorer(state).score(documents))

    new = (~learned).nonzero()[0]
    parts = [new[part] for part in in_parcels(lengths[new]) if len(part)]
    if learned.any():
        order = keys.argsort()
        ordered = keys[order]
        for share in shares(state, _one_of_each(corpus.take(learned.nonzero()[0]))):
            # Dealt, not cut, so that a long share's pieces each keep its mix of classes.
            pieces = min(ceil(share.size / PARCEL_BYTES) or 1, len(share))
            for wanted in (share.digests()[piece::pieces] for piece in range(pieces)):
                starts = ordered.searchsorted(wanted)
                parts.append(order[ranges(starts, ordered.searchsorted(wanted, "right") - starts)])
    effort = len(state.counts.labels)
    tasks = [_Task(part, int(lengths[part].sum()) * effort) for part in parts]
    return _gathered(marked, tasks, jobs, steps)


def fold_marks(
    corpus: Corpus, folds: int, settings: Settings, schema: Schema, jobs: int | None, steps: Steps
) -> Marks:
    """Score each fold with a model trained on the others."""
    classes = class_numbers(corpus.labels, class_names(corpus.labels))
    keys = corpus.digests()
    if schema.has_values and not schema.text:
        # Rows without text are equal by chance, as new rows will be: they are not copies.
        keys = fair_order(with_slots(keys, classes)).argsort().astype(np.uint64)
    homes = _dealt(keys, classes, folds)
    if any(len(distinct(classes[homes != fold])) < 2 for fold in range(folds)):
        raise InputError(
            "a fold would leave fewer than two classes to train on; "
            "give at least two different documents of each of two classes"
        )
    lengths = corpus.lengths()

    def marked(positions: Indexes) -> Marks:
        rest = np.delete(np.arange(len(corpus)), positions)
        parcels = (corpus.take(rest[part]) for part in in_parcels(lengths[rest]))
        scorer = Scorer(train(parcels, settings, lambda: schema, jobs=1))
        tested = corpus.take(positions).parcels()
        return Marks.joined([Marks.of(p.labels, scorer.score(p)) for p in tested if len(p)])

    # Even a few rows take a while to train on, so the folds are always worth spreading.
    tasks = [_Task((homes == fold).nonzero()[0], PARCEL_BYTES) for fold in range(folds)]
    return _gathered(marked, tasks, jobs, steps)


def _held_out_rows(state: State, corpus: Corpus, jobs: int | None, steps: Steps) -> Marks:
    """Rows without text are not copies of each other, so each takes out only one learned row."""
    counts = state.counts
    classes = class_numbers(corpus.labels, counts.labels)
    cells = with_slots(corpus.digests(), classes.clip(0))
    order = np.lexsort((classes < 0, cells))
    copy_numbers = np.arange(len(order)) - cells[order].searchsorted(cells[order])
    learned = np.zeros(len(corpus), bool)
    learned[order] = copy_numbers < counts.ledger.at(cells[order])
    learned &= classes >= 0

    def marked(positions: Indexes) -> Marks:
        rows = corpus.take(positions)
        rest = hold_out_sample(state, rows).state if learned[positions[0]] else state
        return Marks.of(rows.labels, Scorer(rest).score(rows))

    old, new = order[learned[order]], (~learned).nonzero()[0]
    folds = folds_for(state, len(old), len(old))
    parts = [old[fold::folds] for fold in range(folds)]
    parts += [new[part] for part in in_parcels(np.zeros(len(new), np.intp))]
    return _gathered(marked, [_Task(p, 100 * len(p)) for p in parts if len(p)], jobs, steps)


def _unlearned_scores(state: State, documents: Corpus) -> Scores:
    fold = hold_out(state, _one_of_each(documents))
    counts = fold.state.counts
    rest = fold.state._replace(blend=_blend_without(state, documents.digests()))
    labels, log_scores, doubts = Scorer(rest).score_features(fold.documents, fold.features)
    rows = fold.documents.digests().searchsorted(documents.digests())
    return Scores(labels, np.where(counts.documents > 0, log_scores[rows], -np.inf), doubts[rows])


def _blend_without(state: State, keys: Keys) -> Blend:
    """A blend fitted on few documents remembers them a little, so fit it again without these."""
    distinct_documents = len(state.counts.ledger)
    if not state.is_blended or distinct_documents >= _OVERFITTED_BELOW:
        return state.blend
    sample = state.sample()
    rest = sample.take(~np.isin(sample.keys, keys))
    if rest.size == sample.size or 2 * rest.size < distinct_documents:
        return state.blend
    return fit_blend(rest, state.counts, Blend()).blend


def _dealt(keys: Keys, classes: Indexes, folds: int) -> Indexes:
    """Each document's fold: classes spread evenly, copies together, whatever the input's order."""
    unique, copies = np.unique(keys, return_inverse=True)
    if not 2 <= folds <= len(unique):
        raise InputError(
            f"{len(unique):,} different documents cannot make {folds:,} folds; "
            "give --folds from 2 up to their number"
        )
    strata = np.zeros(len(unique), np.intp)
    np.maximum.at(strata, copies, classes)
    homes = np.empty(len(unique), np.intp)
    homes[strata.argsort(kind="stable")] = np.arange(len(unique)) % folds
    return homes[copies]


def _one_of_each(corpus: Corpus) -> Corpus:
    return corpus.take(np.unique(corpus.digests(), return_index=True)[1])


def _gathered(
    marked: Callable[[Indexes], Marks], tasks: Sequence[_Task], jobs: int | None, steps: Steps
) -> Marks:
    parts: list[tuple[Indexes, Marks]] = []
    steps(0, len(tasks))
    for marks in in_order(lambda task: marked(task.positions), tasks, jobs):
        parts.append((tasks[len(parts)].positions, marks))
        steps(len(parts), len(tasks))
    return Marks.gathered(parts)
