"""How good a model is, on labelled documents that it has not seen."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from nbcli.counts import Counts
from nbcli.decision import DEFAULT_THRESHOLD, Threshold
from nbcli.documents import Batch, Progress, Schema, Watcher, silently, strictly
from nbcli.documents.labels import as_classes, class_names, labels_in
from nbcli.documents.parsed import ParsedBatch, identities
from nbcli.errors import InputError
from nbcli.evaluation.marks import Marks, Mistake, surest_mistakes
from nbcli.evaluation.metrics import Evaluation, Examiner
from nbcli.evaluation.scoring import fold_marks, held_out_marks
from nbcli.methods import Settings
from nbcli.methods.data import ModelData
from nbcli.parallel import map_batches
from nbcli.readers.given import Labelled, labelled_source
from nbcli.scorer import LabelScorer, Scorer
from nbcli.training import parse_all

_WAYS_OUT = "cross-validate with --folds 10, or leave such documents out with --skip-learned"


class _Examined(NamedTuple):
    """What a parcel comes to. Its learned documents wait, to be taken out evenly over classes."""

    marks: Marks
    mistakes: list[Mistake]
    learned: ParsedBatch


def evaluate(
    scorer: Scorer | LabelScorer,
    documents: Labelled,
    examiner: Examiner,
    skip_learned: bool,
    jobs: int | None,
    watch: Watcher,
    progress: Progress,
) -> Evaluation:
    data = scorer.data

    def examine(batch: Batch) -> _Examined:
        known = data.counts.ledger.knows(identities(batch))
        new = batch.take((~known).nonzero()[0].tolist()) if known.any() else batch
        marks = Marks.of(new.labels, scorer.score(data.encoded(new, jobs)))
        learned = ParsedBatch.of(batch.take(known.nonzero()[0].tolist()))
        mistakes = surest_mistakes(marks, new, examiner.top)
        return _Examined(marks, mistakes, learned)

    marks, mistakes, waiting, known = [], [], [], 0
    parcels = labelled_source(documents, data.schema).parcels()
    for part in map_batches(examine, parcels, data.processes(jobs), watch):
        marks.append(part.marks)
        mistakes += part.mistakes
        known += len(part.learned)
        if len(part.learned) and not skip_learned:
            purpose = f"take out {part.learned.sources[0]}, which it has learned"
            data.require_counts(purpose, _WAYS_OUT, exact=True)
            waiting.append(part.learned)
    if waiting:
        learned = data.encoded(ParsedBatch.joined(waiting), jobs, progress)
        learned.labels = as_classes(learned.labels, data.settings.multi_label)
        steps = partial(progress, "scoring learned documents")
        marks.append(held_out_marks(data, learned, jobs, steps))
        mistakes += surest_mistakes(marks[-1], learned, examiner.top)
    if not any(len(part.truth) for part in marks):
        found = "only documents that the model has learned" if known else "no labelled documents"
        raise InputError(f"found {found}; give others, such as spam=PATH ham=PATH, or use --folds")
    evaluation = examiner.evaluation(Marks.joined(marks), mistakes)
    return (
        evaluation._replace(skipped=known) if skip_learned else evaluation._replace(held_out=known)
    )


def cross_validate(
    documents: Labelled,
    folds: int = 10,
    settings: Settings | None = None,
    *,
    columns: Schema | None = None,
    threshold: Threshold = DEFAULT_THRESHOLD,
    max_false_positives: float | str | None = None,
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
    examiner = Examiner(
        labels_in(names) if settings.multi_label else names, threshold, max_false_positives, top
    )
    blank = ModelData(settings, Schema(), Counts.empty()).with_encoder()
    corpus = blank.encoded(corpus, jobs, progress)
    steps = partial(progress, f"training {folds} models")
    marks = fold_marks(corpus, folds, settings, jobs, steps)
    return examiner.evaluation(marks, surest_mistakes(marks, corpus, top))._replace(folds=folds)
