"""Groups of documents that are copies of each other, or nearly."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nbcli.documents.labels import shown_class
from nbcli.documents.parsed import ParsedBatch
from nbcli.evaluation.marks import Marks, excerpts
from nbcli.tokenizer import words
from nbcli.training.near_copies import prints_of

_NEARLY = 0.85  # the share of their pairs of words that duplicates have in common


class Duplicates(NamedTuple):
    likeness: str  # "identical", "same words" or "nearly identical"
    sources: Sequence[str]
    labels: Sequence[str]  # one for each source
    counts: Mapping[str, int]  # by label, the commonest first
    excerpt: str


def find_duplicates(corpus: ParsedBatch, marks: Marks, jobs: int | None) -> list[Duplicates]:
    """Groups with more than one label come first, and then the largest."""
    lowest = prints_of(corpus, jobs).lowest_alike(corpus.digests(), _NEARLY)
    _, firsts, groups = np.unique(lowest, return_index=True, return_inverse=True)
    groups = firsts[groups]
    members = (np.bincount(groups)[groups] > 1).nonzero()[0]
    members = members[groups[members].argsort(kind="stable")]
    starts = np.unique(groups[members], return_index=True)[1]
    found = []
    texts = excerpts(corpus, members[starts])
    for group, excerpt in zip(np.split(members, starts)[1:], texts, strict=True):
        labels = [shown_class(marks.labels[number]) for number in marks.truth[group].tolist()]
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
