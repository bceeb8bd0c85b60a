"""How good a model is, on labelled documents that it has not seen.

Those that it has learned are taken out of its counts first, or else each fold gets its own model.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from math import ceil

import numpy as np

from nbcli.arrays import Indexes, Keys, distinct, ranges
from nbcli.counts.ledger import Ledger
from nbcli.decision import DEFAULT_THRESHOLD, Threshold
from nbcli.documents import PARCEL_BYTES, Batch, Progress, Schema, Watcher, silently, strictly
from nbcli.documents.labels import as_classes, class_names, class_numbers, labels_in
from nbcli.documents.parsed import ParsedBatch, identities, in_parcels
from nbcli.errors import InputError
from nbcli.evaluation.metrics import Evaluation, Examiner
from nbcli.evaluation.outcomes import Mistake, Outcomes, surest_mistakes
from nbcli.features.keys import with_slots
from nbcli.methods import Settings
from nbcli.methods.blend.calibration import Calibration, fair_order
from nbcli.methods.data import ModelData
from nbcli.parallel import in_order, map_batches
from nbcli.readers.given import Labelled, labelled_source
from nbcli.results import Scores
from nbcli.scorer import LabelScorer, Scorer, scorer_for
from nbcli.training import parse_all, train
from nbcli.training.blend.fitting import fit_blend
from nbcli.training.held_out import deal_folds, folds_for, hold_out, hold_out_sample
from nbcli.training.near_copies import Families, min_hashes_of

_WAYS_OUT = "cross-validate with --folds 10, or leave such documents out with --skip-learned"
_OVERFITTED_BELOW = 1000  # documents

# Told how many steps of the work are done, and how many there are.
Steps = Callable[[int, int], None]


def evaluate(
    scorer: Scorer | LabelScorer,
    documents: Labelled,
    examiner: Examiner,
    skip_learned: bool,
    jobs: int | None,
    watch: Watcher,
    progress: Progress,
) -> Evaluation:
    """Test a model. Documents that it has learned are taken out of its counts, or skipped."""
    data = scorer.data

    def examine(batch: Batch) -> tuple[Outcomes, list[Mistake], ParsedBatch]:
        """The learned documents wait, to be taken out evenly over the classes."""
        known = data.counts.ledger.knows(identities(batch))
        new = batch.take((~known).nonzero()[0].tolist()) if known.any() else batch
        outcomes = Outcomes.of(new.labels, scorer.score(data.encoded(new, jobs)))
        learned = ParsedBatch.of(batch.take(known.nonzero()[0].tolist()))
        return outcomes, surest_mistakes(outcomes, new, examiner.top), learned

    outcomes, mistakes, waiting, known = [], [], [], 0
    parcels = labelled_source(documents, data.schema).parcels()
    for scored, worst, learned in map_batches(examine, parcels, data.processes(jobs), watch):
        outcomes.append(scored)
        mistakes += worst
        known += len(learned)
        if len(learned) and not skip_learned:
            purpose = f"take out {learned.sources[0]}, which it has learned"
            data.require_counts(purpose, _WAYS_OUT, exact=True)
            waiting.append(learned)
    if waiting:
        learned = data.encoded(ParsedBatch.joined(waiting), jobs, progress)
        learned.labels = as_classes(learned.labels, data.settings.multi_label, data.labels)
        steps = partial(progress, "scoring learned documents")
        outcomes.append(held_out_outcomes(data, learned, jobs, steps))
        mistakes += surest_mistakes(outcomes[-1], learned, examiner.top)
    if not any(len(part.truth) for part in outcomes):
        found = "only documents that the model has learned" if known else "no labelled documents"
        raise InputError(f"found {found}; give others, such as spam=PATH ham=PATH, or use --folds")
    evaluation = examiner.evaluation(Outcomes.joined(outcomes), mistakes)
    skipped = known if skip_learned else 0
    return evaluation._replace(skipped=skipped, held_out=known - skipped)


def cross_validate(
    documents: Labelled,
    folds: int = 10,
    settings: Settings | None = None,
    *,
    columns: Schema | None = None,
    threshold: Threshold = DEFAULT_THRESHOLD,
    max_false_positives: float | str | None = None,
    precision: float | str | None = None,
    top: int = 10,
    jobs: int | None = None,
    watch: Watcher = strictly,
    progress: Progress = silently,
) -> Evaluation:
    """Score every document with a model trained on the folds that it is not in."""
    source, settings = labelled_source(documents, None, columns), (settings or Settings()).checked()
    corpus = parse_all(source, jobs, watch)
    settings = settings.fitting(set(filter(None, corpus.labels)))
    corpus.labels = as_classes(corpus.labels, settings.multi_label)
    names = class_names(corpus.labels)
    labels = labels_in(names) if settings.multi_label else names
    examiner = Examiner(labels, threshold, max_false_positives, precision, top)
    blank = ModelData.empty(settings).with_encoder()
    corpus = blank.encoded(corpus, jobs, progress)
    steps = partial(progress, f"training {folds} models")
    outcomes = _fold_outcomes(corpus, folds, settings, jobs, steps)
    return examiner.evaluation(outcomes, surest_mistakes(outcomes, corpus, top))._replace(
        folds=folds
    )


def held_out_outcomes(
    data: ModelData, corpus: ParsedBatch, jobs: int | None, steps: Steps, near_copies: bool = True
) -> Outcomes:
    """Score every document, with as many learned copies of it taken out as `corpus` has."""
    if data.counts.has_only_columns:
        return _held_out_rows(data, corpus, jobs, steps)
    keys, lengths = corpus.digests(), corpus.lengths()
    learned = data.counts.ledger.knows(keys)

    def scored(positions: Indexes) -> Outcomes:
        documents = corpus.take(positions)
        if learned[positions[0]]:
            return Outcomes.of(documents.labels, _unlearned_scores(data, documents))
        return Outcomes.of(documents.labels, scorer_for(data).score(documents))

    new = (~learned).nonzero()[0]
    parts = [new[part] for part in in_parcels(lengths[new]) if len(part)]
    if learned.any():
        order = learned.nonzero()[0]
        known = corpus.take(order)
        heads = _heads(known, jobs) if near_copies else known.digests()
        order, ordered = order[heads.argsort()], np.sort(heads)
        distinct_ones = _one_of_each(known.known_as(heads))
        least = max(folds_for(data, 0, len(known)), ceil(distinct_ones.size / PARCEL_BYTES))
        for fold in deal_folds(data, distinct_ones, least):
            starts, ends = (ordered.searchsorted(fold.digests(), s) for s in ("left", "right"))
            parts.append(order[ranges(starts, ends - starts)])
    effort = len(data.counts.labels)
    return _gathered(scored, parts, lambda part: int(lengths[part].sum()) * effort, jobs, steps)


def _fold_outcomes(
    corpus: ParsedBatch, folds: int, settings: Settings, jobs: int | None, steps: Steps
) -> Outcomes:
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

    def scored(positions: Indexes) -> Outcomes:
        rest = np.delete(np.arange(len(corpus)), positions)
        scorer = scorer_for(train(corpus.take(rest), settings, jobs=1))
        tested = corpus.take(positions).parcels()
        return Outcomes.joined([Outcomes.of(p.labels, scorer.score(p)) for p in tested if len(p)])

    # Even a few rows take a while to train on, so the folds are always worth spreading.
    parts = [(homes == fold).nonzero()[0] for fold in range(folds)]
    return _gathered(scored, parts, lambda _: PARCEL_BYTES, jobs, steps)


def _held_out_rows(
    data: ModelData, corpus: ParsedBatch, jobs: int | None, steps: Steps
) -> Outcomes:
    """Rows without text are not copies of each other, so each takes out only one learned row."""
    counts = data.counts
    classes = class_numbers(corpus.labels, counts.labels)
    cells = with_slots(corpus.digests(), classes.clip(0))
    order = np.lexsort((classes < 0, cells))
    copy_numbers = np.arange(len(order)) - cells[order].searchsorted(cells[order])
    learned = np.zeros(len(corpus), bool)
    learned[order] = copy_numbers < counts.ledger.table.at(cells[order])
    learned &= classes >= 0

    def scored(positions: Indexes) -> Outcomes:
        rows = corpus.take(positions)
        rest = hold_out_sample(data, rows).data if learned[positions[0]] else data
        return Outcomes.of(rows.labels, scorer_for(rest).score(rows))

    old, new = order[learned[order]], (~learned).nonzero()[0]
    folds = folds_for(data, len(old), len(old))
    parts = [old[fold::folds] for fold in range(folds)]
    parts += [new[part] for part in in_parcels(np.zeros(len(new), np.intp))]
    return _gathered(scored, list(filter(len, parts)), lambda part: 100 * len(part), jobs, steps)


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
    return Families.among(min_hashes_of(corpus, jobs), ledger).under_heads(corpus).digests()


def _one_of_each(corpus: ParsedBatch) -> ParsedBatch:
    return corpus.take(np.unique(corpus.digests(), return_index=True)[1])


def _gathered(
    scored: Callable[[Indexes], Outcomes],
    tasks: Sequence[Indexes],
    size: Callable[[Indexes], int],
    jobs: int | None,
    steps: Steps,
) -> Outcomes:
    """Each task is the positions of some documents, in whose order the outcomes come back."""
    parts: list[Outcomes] = []
    steps(0, len(tasks))
    for outcomes in in_order(scored, tasks, jobs, size):
        parts.append(outcomes)
        steps(len(parts), len(tasks))
    return Outcomes.joined(parts, np.concatenate(tasks).argsort())
