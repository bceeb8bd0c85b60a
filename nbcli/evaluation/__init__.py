"""How good a model is, on labelled documents that it has not seen."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from nbcli import features
from nbcli.corpus import Corpus, identities
from nbcli.decision import DEFAULT_THRESHOLD, Threshold
from nbcli.documents import Parcel, Receipt, Schema, Watcher, strictly
from nbcli.errors import InputError, ModelError
from nbcli.evaluation.marks import Marks, Mistake, surest_mistakes
from nbcli.evaluation.metrics import Evaluation, Examiner
from nbcli.evaluation.scoring import fold_marks, held_out_marks, is_learned
from nbcli.inputs import Labelled, labelled
from nbcli.labels import class_names
from nbcli.parallel import in_order
from nbcli.progress import Progress, silently
from nbcli.scorer import Scorer
from nbcli.settings import Settings
from nbcli.state import State
from nbcli.training import read_corpus


class _Part(NamedTuple):
    """What a parcel comes to. Its learned documents wait, to be taken out evenly over classes."""

    receipt: Receipt
    marks: Marks
    mistakes: list[Mistake]
    learned: Corpus


def evaluate(
    scorer: Scorer,
    documents: Labelled,
    examiner: Examiner,
    skip_learned: bool,
    jobs: int | None,
    watch: Watcher,
    progress: Progress,
) -> Evaluation:
    state = scorer.state

    def examine(parcel: Parcel) -> _Part:
        batch = parcel.open()
        known = is_learned(state, identities(batch))
        new = batch.take((~known).nonzero()[0].tolist()) if known.any() else batch
        marks = Marks.of(new.labels, scorer.score(new))
        learned = Corpus.of(batch.take(known.nonzero()[0].tolist()))
        mistakes = surest_mistakes(marks, new, examiner.top)
        return _Part(Receipt.of(parcel, batch), marks, mistakes, learned)

    marks, mistakes, waiting, known = [], [], [], 0
    for part in in_order(examine, labelled(documents, state.schema).parcels(), jobs):
        watch(part.receipt)
        marks.append(part.marks)
        mistakes += part.mistakes
        known += len(part.learned)
        if len(part.learned) and not skip_learned:
            _require_removable(state, part.learned.sources[0])
            waiting.append(part.learned)
    if waiting:
        learned = Corpus.joined(waiting)
        steps = partial(progress, "scoring learned documents")
        marks.append(held_out_marks(state, learned, jobs, steps))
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
    threshold: Threshold = DEFAULT_THRESHOLD,
    max_false_positives: float | str | None = None,
    top: int = 10,
    jobs: int | None = None,
    watch: Watcher = strictly,
    progress: Progress = silently,
) -> Evaluation:
    """Score every document with a model trained on the folds that it is not in."""
    source, settings = labelled(documents, None), (settings or Settings()).checked()
    corpus = read_corpus(source.parcels(), jobs, watch)
    examiner = Examiner(class_names(corpus.labels), threshold, max_false_positives, top)
    steps = partial(progress, f"training {folds} models")
    marks = fold_marks(corpus, folds, settings, source.schema or Schema(), jobs, steps)
    return examiner.evaluation(marks, surest_mistakes(marks, corpus, top))._replace(folds=folds)


def _require_removable(state: State, source: str) -> None:
    if state.fitted is not None:
        cause = "has fitted weights"
    elif state.pruned:
        cause = "was pruned"
    elif state.feature_version != features.VERSION:
        cause = "was counted with other features than this nb extracts"
    else:
        return
    raise ModelError(
        f"{source}: the model has learned this, and cannot take it out exactly since it {cause}; "
        "cross-validate with --folds 10, or leave such documents out with --skip-learned"
    )
