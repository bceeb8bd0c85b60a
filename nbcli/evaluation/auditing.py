"""Faults in labelled documents: wrong labels, duplicates, and features that leak the label."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from math import log
from typing import NamedTuple

import numpy as np

from nbcli.arrays import Indexes, Mask
from nbcli.counts.ledger import Ledger
from nbcli.documents import Progress, Receipt, Schema, Watcher, silently, strictly
from nbcli.documents.labels import as_classes, shown_class
from nbcli.documents.parsed import ParsedBatch
from nbcli.evaluation import held_out_outcomes
from nbcli.evaluation.leaks import Leak, find_leaks, left_out_columns
from nbcli.evaluation.outcomes import Mistake, Outcomes, excerpts, mistakes_at
from nbcli.methods import Settings
from nbcli.methods.data import ModelData
from nbcli.readers.given import Labelled, labelled_source
from nbcli.results import Doubt
from nbcli.tokenizer import words
from nbcli.training import parse_all, train
from nbcli.training.near_copies import min_hashes_of
from nbcli.training.several_labels import by_label

SUSPECT_ODDS = 4  # how many times likelier than its label another class must be
_NEARLY = 0.85  # the share of their pairs of words that duplicates have in common


class Duplicates(NamedTuple):
    likeness: str  # "identical", "same words" or "nearly identical"
    sources: Sequence[str]
    labels: Sequence[str]  # one for each source
    counts: Mapping[str, int]  # by label, the commonest first
    excerpt: str


class Audit(NamedTuple):
    documents: int
    accuracy: float  # held out: the lower it is, the more suspects are the model's own mistakes
    suspects: Sequence[Mistake]  # the most suspect first
    duplicates: Sequence[Duplicates]
    leaks: Sequence[Leak]


def audit(
    documents: Labelled,
    *,
    columns: Schema | None = None,
    jobs: int | None = None,
    watch: Watcher = strictly,
    progress: Progress = silently,
) -> Audit:
    """Judge each label by a model of the other documents; find duplicates and leaks."""
    source = labelled_source(documents, None, columns)
    corpus = parse_all(source, jobs, watch)
    counted = 0

    def counting(receipt: Receipt) -> None:
        nonlocal counted
        counted += receipt.documents
        progress("training", counted, len(corpus))

    data = train(corpus, Settings(), jobs, counting)
    corpus.labels = as_classes(corpus.labels, data.settings.multi_label)
    steps = partial(progress, "judging labels")
    # Near copies stay in, to vouch for each other's labels.
    outcomes = held_out_outcomes(data, corpus, jobs, steps, near_copies=False)
    progress("looking for duplicates and leaks", 0, 1)
    is_vouched_for = _vouched_for(outcomes, corpus)
    return Audit(
        len(corpus),
        float((outcomes.right | is_vouched_for).mean()),
        mistakes_at(_suspects(outcomes, is_vouched_for), outcomes, corpus),
        _duplicates(corpus, outcomes, jobs),
        [*left_out_columns(source.notes), *_leaks(data, corpus)],
    )


def _leaks(data: ModelData, corpus: ParsedBatch) -> Iterator[Leak]:
    if not data.settings.multi_label:
        yield from find_leaks(data.counts, corpus)
        return
    for model, sided in by_label(data, corpus):
        label, absence = model.labels
        leaks = find_leaks(model.counts, sided)
        yield from (leak._replace(label=label) for leak in leaks if leak.label != absence)


def _vouched_for(outcomes: Outcomes, corpus: ParsedBatch) -> Mask:
    """A document that recurs, mostly under this label, has its copies to vouch for it."""
    agreeing = Ledger.of(corpus.digests(), outcomes.truth).copies(corpus.digests(), outcomes.truth)
    _, kinds, copies = np.unique(corpus.digests(), return_inverse=True, return_counts=True)
    vouched: Mask = (agreeing > 1) & (2 * agreeing > copies[kinds])
    return vouched


def _suspects(outcomes: Outcomes, is_vouched_for: Mask) -> Indexes:
    is_suspect = (outcomes.log_odds >= log(SUSPECT_ODDS)) & (outcomes.doubts < Doubt.RULED_OUT)
    suspects = (is_suspect & ~is_vouched_for).nonzero()[0]
    return suspects[np.argsort(-outcomes.log_odds[suspects], kind="stable")]


def _duplicates(corpus: ParsedBatch, outcomes: Outcomes, jobs: int | None) -> list[Duplicates]:
    """Groups with more than one label come first, and then the largest."""
    lowest = min_hashes_of(corpus, jobs).lowest_alike(corpus.digests(), _NEARLY)
    _, firsts, groups = np.unique(lowest, return_index=True, return_inverse=True)
    groups = firsts[groups]
    members = (np.bincount(groups)[groups] > 1).nonzero()[0]
    members = members[groups[members].argsort(kind="stable")]
    starts = np.unique(groups[members], return_index=True)[1]
    found = []
    texts = excerpts(corpus, members[starts])
    for group, excerpt in zip(np.split(members, starts)[1:], texts, strict=True):
        labels = [shown_class(outcomes.labels[number]) for number in outcomes.truth[group].tolist()]
        sources = [corpus.sources[position] for position in group.tolist()]
        likeness = _likeness(corpus.take(group))
        counts = dict(Counter(labels).most_common())
        found.append(Duplicates(likeness, sources, labels, counts, excerpt))
    return sorted(found, key=lambda group: (len(group.counts) == 1, -len(group.sources)))


def _likeness(group: ParsedBatch) -> str:
    if (group.digests() == group.digests()[0]).all():
        return "identical"
    first, *others = dict.fromkeys(content.text for content in group.contents())
    wording = words(first)
    return "same words" if all(words(text) == wording for text in others) else "nearly identical"
