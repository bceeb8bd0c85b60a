"""Documents to their features, in every view."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence, Set
from itertools import groupby
from typing import NamedTuple

import numpy as np

from nbcli.arrays import SLOTS, Indexes, Keys, lengths_of, run_bounds
from nbcli.documents import Content
from nbcli.features.keys import HARD_VIEWS, View, keys_among, moved_to, view_bounds
from nbcli.features.mail_views import Fields, fields_of, mail_views
from nbcli.features.text_views import plain_words, text_views
from nbcli.features.windows import Found
from nbcli.tokenizer import Tokens, tokenize

# Raise this with any change to the hashes or the meaning of a view: counts made under one version
# cannot be added to or subtracted from under another.
VERSION = 1

WORD_VIEWS = frozenset({View.OCCURRENCES, View.WORDS})
ALL_VIEWS = frozenset(View)
ORDINARY_VIEWS = ALL_VIEWS.difference(HARD_VIEWS.values())
# What a new model counts. The rest cost more time and room than they save mistakes, and are there
# for the stored models that have them.
TEXT_VIEWS = ALL_VIEWS - {View.TRIPLES, View.CLOSING}
MAIL_VIEWS = TEXT_VIEWS - {View.NEIGHBOURS, View.LAYOUT, View.HARD_LAYOUT}
FIELD_VIEWS = frozenset({View.ROUTE, View.HEADERS, View.HEADER_PAIRS})
_FEW_WORDS = 5000


class Features(NamedTuple):
    """The distinct features of each of at most `SLOTS` documents."""

    documents: int
    entries: Keys  # sorted
    repeats: Indexes  # for the first entries, those of `View.OCCURRENCES`

    def keys(self) -> Keys:
        """Each feature once, whichever documents have it."""
        return keys_among(self.entries)

    def in_ordinary_views(self) -> Features:
        """Without the hard views."""
        return self._replace(entries=self.entries[: view_bounds(self.entries)[View.HARD_WORDS]])

    def in_hard_views(self) -> Features:
        """Only the hard views."""
        start = view_bounds(self.entries)[View.HARD_WORDS]
        return Features(self.documents, self.entries[start:], self.repeats[:0])


def _distinct_entries(finds: Iterable[Found]) -> Keys:
    first, *more = (found.entries() for found in finds)
    entries = np.concatenate([first, *more]) if more else first
    entries.sort()
    return entries.take(run_bounds(entries)[:-1])


class Extraction:
    """A batch's tokens, from which features are made and to which they can be traced."""

    def __init__(self, contents: Sequence[Content], views: Set[View]) -> None:
        if len(contents) > SLOTS:
            raise ValueError("more documents than an entry can number")
        self.documents = len(contents)
        self.views = views
        self.fields = fields_of(contents) if views & FIELD_VIEWS else Fields([], [], [])
        self.tokens: Tokens = tokenize([content.text for content in contents] + self.fields.values)
        self._words = self.tokens.is_word.nonzero()[0]
        self._bounds = self._words.searchsorted(self.tokens.bounds)
        self.words = plain_words(self.tokens, self._words, self._bounds[: self.documents + 1])

    def further_views(self) -> Iterator[Found]:
        """Whatever is wanted beyond the plain words, with the finds of a view together."""
        tokens, words, views = self.tokens, self._words, self.views
        yield from text_views(tokens, words, self._bounds[: self.documents + 1], views)
        if self.fields.names:
            yield from mail_views(tokens, words, self._bounds[self.documents :], self.fields, views)

    def features(self) -> Features:
        """In all the views that were asked for."""
        words = self.words.entries()
        words.sort()
        runs = run_bounds(words)
        words, repeats = words.take(runs[:-1]), lengths_of(runs)
        parts = [words]
        if View.REPEATED in self.views:
            parts.insert(0, moved_to(View.REPEATED, words[repeats > 1]))
        if View.OCCURRENCES in self.views:
            parts.insert(0, moved_to(View.OCCURRENCES, words))
        # Many entries are sorted a view at a time, while they are still in the processor's cache.
        is_large = len(words) > _FEW_WORDS
        groups = groupby(self.further_views(), key=lambda found: is_large and found.view)
        parts += [_distinct_entries(finds) for _, finds in groups]
        entries = np.concatenate(parts)
        bounds = view_bounds(entries).tolist()
        hard = [
            moved_to(twin, entries[bounds[view] : bounds[view + 1]])
            for view, twin in HARD_VIEWS.items()
            if twin in self.views
        ]
        repeats = repeats if View.OCCURRENCES in self.views else repeats[:0]
        return Features(
            self.documents, np.concatenate([entries, *hard]) if hard else entries, repeats
        )
