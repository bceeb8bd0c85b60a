"""Score labelled documents with a model that has not seen them: by unlearning, or by folds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import ceil

import numpy as np

from nbcli.arrays import Indexes, Keys, distinct, ranges
from nbcli.counts.ledger import Ledger
from nbcli.documents import PARCEL_BYTES
from nbcli.documents.labels import class_names, class_numbers
from nbcli.documents.parsed import ParsedBatch, in_parcels
from nbcli.errors import InputError
from nbcli.evaluation.marks import Marks
from nbcli.features.keys import with_slots
from nbcli.methods import Settings
from nbcli.methods.blend.calibration import Calibration, fair_order
from nbcli.methods.data import ModelData
from nbcli.parallel import in_order
from nbcli.results import Scores
from nbcli.scorer import scorer_for
from nbcli.training import train
from nbcli.training.blend.fitting import fit_blend
from nbcli.training.held_out import folds_for, hold_out, hold_out_sample, shares
from nbcli.training.near_copies import Families, prints_of

_OVERFITTED_BELOW = 1000  # documents

# Told how many steps of the work are done, and how many there are.
Steps = Callable[[int, int], None]


def held_out_marks(
    data: ModelData, corpus: ParsedBatch, jobs: int | None, steps: Steps, near_copies: bool = True
) -> Marks:
    """Score every document, with as many learned copies of it taken out as `corpus` has."""
    if data.counts.has_only_columns:
        return _held_out_rows(data, corpus, jobs, steps)
    keys, lengths = corpus.digests(), corpus.lengths()
    learned = data.counts.ledger.knows(keys)

    def marked(positions: Indexes) -> Marks:
        documents = corpus.take(positions)
        if learned[positions[0]]:
            return Marks.of(documents.labels, _unlearned_scores(data, documents))
        return Marks.of(documents.labels, scorer_for(data).score(documents))

    new = (~learned).nonzero()[0]
    parts = [new[part] for part in in_parcels(lengths[new]) if len(part)]
    if learned.any():
        order = learned.nonzero()[0]
        known = corpus.take(order)
        heads = _heads(known, jobs) if near_copies else known.digests()
        order, ordered = order[heads.argsort()], np.sort(heads)
        least = folds_for(data, 0, len(known))
        for share in shares(data, _one_of_each(known.known_as(heads)), least):
            # Dealt, not cut, so that a long share's pieces each keep its mix of classes.
            pieces = min(ceil(share.size / PARCEL_BYTES) or 1, len(share))
            for wanted in (share.digests()[piece::pieces] for piece in range(pieces)):
                starts = ordered.searchsorted(wanted)
                parts.append(order[ranges(starts, ordered.searchsorted(wanted, "right") - starts)])
    effort = len(data.counts.labels)
    return _gathered(marked, parts, lambda part: int(lengths[part].sum()) * effort, jobs, steps)


def fold_marks(
    corpus: ParsedBatch,
    folds: int,
    settings: Settings,
    jobs: int | None,
    steps: Steps,
) -> Marks:
    """Score each fold with a model trained on the others."""
    classes = class_numbers(corpus.labels, class_names(corpus.labels))
    keys = _heads(corpus, jobs)
    if corpus.schema and corpus.schema.has_values and not corpus.schema.text:
        # Rows without text are equal by chance, as new rows will be: they are not copies.
        keys = fair_order(with_slots(keys, classes)).argsort().astype(np.uint64)
    homes = _dealt(keys, classes, folds)
    if any(len(distinct(classes[homes != fold])) < 2 for fold in range(folds)):
        raise InputError(
            "a fold would leave fewer than two classes to train on; "
            "give at least two different documents of each of two classes"
        )

    def marked(positions: Indexes) -> Marks:
        rest = np.delete(np.arange(len(corpus)), positions)
        scorer = scorer_for(train(corpus.take(rest), settings, jobs=1))
        tested = corpus.take(positions).parcels()
        return Marks.joined([Marks.of(p.labels, scorer.score(p)) for p in tested if len(p)])

    # Even a few rows take a while to train on, so the folds are always worth spreading.
    parts = [(homes == fold).nonzero()[0] for fold in range(folds)]
    return _gathered(marked, parts, lambda _: PARCEL_BYTES, jobs, steps)


def _held_out_rows(data: ModelData, corpus: ParsedBatch, jobs: int | None, steps: Steps) -> Marks:
    """Rows without text are not copies of each other, so each takes out only one learned row."""
    counts = data.counts
    classes = class_numbers(corpus.labels, counts.labels)
    cells = with_slots(corpus.digests(), classes.clip(0))
    order = np.lexsort((classes < 0, cells))
    copy_numbers = np.arange(len(order)) - cells[order].searchsorted(cells[order])
    learned = np.zeros(len(corpus), bool)
    learned[order] = copy_numbers < counts.ledger.table.at(cells[order])
    learned &= classes >= 0

    def marked(positions: Indexes) -> Marks:
        rows = corpus.take(positions)
        rest = hold_out_sample(data, rows).data if learned[positions[0]] else data
        return Marks.of(rows.labels, scorer_for(rest).score(rows))

    old, new = order[learned[order]], (~learned).nonzero()[0]
    folds = folds_for(data, len(old), len(old))
    parts = [old[fold::folds] for fold in range(folds)]
    parts += [new[part] for part in in_parcels(np.zeros(len(new), np.intp))]
    return _gathered(marked, list(filter(len, parts)), lambda part: 100 * len(part), jobs, steps)


def _unlearned_scores(data: ModelData, documents: ParsedBatch) -> Scores:
    classes = class_numbers(documents.labels, data.counts.labels)
    copies = Ledger(data.counts.ledger.matching(documents.digests(), classes))
    fold = hold_out(data, _one_of_each(documents), ledger=copies)
    counts = fold.data.counts
    rest = fold.data._replace(blend=_blend_without(data, documents.digests()))
    rows = fold.documents.digests().searchsorted(documents.digests())
    scores = scorer_for(rest).score_features(fold.documents, fold.features).take(rows)
    if scores.is_multi_label:
        return scores
    return scores._replace(log_scores=np.where(counts.documents > 0, scores.log_scores, -np.inf))


def _blend_without(data: ModelData, keys: Keys) -> Calibration:
    """A blend fitted on few documents remembers them a little, so fit it again without these."""
    distinct_documents = len(data.counts.ledger.table)
    if data.estimate and not data.updated:  # It counts near copies as one.
        distinct_documents = min(distinct_documents, data.estimate.documents)
    if not data.is_blended or distinct_documents >= _OVERFITTED_BELOW:
        return data.blend
    sample = data.sample()
    rest = sample.take(~np.isin(sample.keys, keys))
    if rest.size == sample.size or 2 * rest.size < distinct_documents:
        return data.blend
    return fit_blend(rest, data.counts, Calibration()).blend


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


def _heads(corpus: ParsedBatch, jobs: int | None) -> Keys:
    """For each document, an identity that it shares with its near copies."""
    ledger = Ledger.of(corpus.digests(), class_numbers(corpus.labels, class_names(corpus.labels)))
    return Families.among(prints_of(corpus, jobs), ledger).joined(corpus).digests()


def _one_of_each(corpus: ParsedBatch) -> ParsedBatch:
    return corpus.take(np.unique(corpus.digests(), return_index=True)[1])


def _gathered(
    marked: Callable[[Indexes], Marks],
    tasks: Sequence[Indexes],
    size: Callable[[Indexes], int],
    jobs: int | None,
    steps: Steps,
) -> Marks:
    parts: list[tuple[Indexes, Marks]] = []
    steps(0, len(tasks))
    for marks in in_order(marked, tasks, jobs, size):
        parts.append((tasks[len(parts)], marks))
        steps(len(parts), len(tasks))
    return Marks.gathered(parts)
