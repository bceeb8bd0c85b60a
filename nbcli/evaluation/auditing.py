"""Faults in labelled documents: wrong labels, duplicates, and features that leak the label."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from math import log
from typing import NamedTuple

import numpy as np

from nbcli.arrays import Indexes
from nbcli.documents import Receipt, Watcher, strictly
from nbcli.evaluation.duplicates import Duplicates, find_duplicates
from nbcli.evaluation.leaks import Leak, find_leaks, left_out_columns
from nbcli.evaluation.marks import Marks, Mistake, mistakes_at
from nbcli.evaluation.scoring import held_out_marks
from nbcli.inputs import Labelled, labelled
from nbcli.progress import Progress, silently
from nbcli.results import Doubt
from nbcli.settings import Settings
from nbcli.training import read_corpus, train

SUSPECT_ODDS = 4  # how many times likelier than its label another class must be


class Audit(NamedTuple):
    documents: int
    accuracy: float  # held out: the lower it is, the more suspects are the model's own mistakes
    suspects: Sequence[Mistake]  # the most suspect first
    duplicates: Sequence[Duplicates]
    leaks: Sequence[Leak]


def audit(
    documents: Labelled,
    *,
    jobs: int | None = None,
    watch: Watcher = strictly,
    progress: Progress = silently,
) -> Audit:
    """Judge each label by a model of the other documents; find duplicates and leaks."""
    source = labelled(documents, None)
    corpus = read_corpus(source.parcels(), jobs, watch)
    counted = 0

    def counting(receipt: Receipt) -> None:
        nonlocal counted
        counted += receipt.documents
        progress("training", counted, len(corpus))

    state = train(corpus.parcels(), Settings(), lambda: source.schema, jobs, counting)
    marks = held_out_marks(state, corpus, jobs, partial(progress, "judging labels"))
    progress("looking for duplicates and leaks", 0, 1)
    return Audit(
        len(corpus),
        float(marks.right.mean()),
        mistakes_at(_suspects(marks), marks, corpus),
        find_duplicates(corpus, marks, jobs),
        [*left_out_columns(source.notes), *find_leaks(state.counts, corpus)],
    )


def _suspects(marks: Marks) -> Indexes:
    is_suspect = (marks.log_odds >= log(SUSPECT_ODDS)) & (marks.doubts <= Doubt.UNFAMILIAR)
    suspects = is_suspect.nonzero()[0]
    return suspects[np.argsort(-marks.log_odds[suspects], kind="stable")]
