"""Share a document's log odds out among its words, headers and columns, leaving nothing over."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from nbcli.arrays import Array, Indexes, lengths_of, run_bounds
from nbcli.documents import TEXT_COLUMN_BREAK, Batch
from nbcli.features.keys import HARD_VIEWS, VIEWS, View, keys_for, moved_to
from nbcli.methods.matrix import Match, look_up
from nbcli.results import Contribution, Working
from nbcli.scorer import Scorer, Trace

_FIELD_NAMES = {"<tag>": "HTML tags", "<link>": "links", "<part>": "parts and attachments"}
_LONGEST_VALUE = 60
_MOST_LOOKED_UP = 1 << 18  # words times classes, at a time


class Sides(NamedTuple):
    """The two classes that are compared."""

    best: int
    against: int

    def odds(self, scores: Array) -> Array:
        """Along the last axis."""
        with np.errstate(invalid="ignore"):
            odds: Array = scores[..., self.best] - scores[..., self.against]
        return np.where(np.isnan(odds), 0, odds)


def _as_float(weight: complex) -> float:
    """An unsmoothed zero, which `methods.formula.log` keeps as imaginary, is infinite evidence."""
    return weight.real if abs(weight.imag) < 1e-9 else weight.imag * float("inf")


class _Links(NamedTuple):
    """Features of a view, and the tokens that make them. A long text has millions of each word."""

    view: View
    places: Indexes  # of the distinct features in the match; past its end if it lacks one
    features: Array  # for each link, which of those
    tokens: Indexes  # for each link; -1 is no token


class Evidence:
    """The evidence in a batch of one document."""

    def __init__(self, scorer: Scorer, batch: Batch, trace: Trace, sides: Sides) -> None:
        self._scorer, self._batch, self._sides = scorer, batch, sides
        self.content, self._extraction = trace.content, trace.extraction
        self._tokens = self._extraction.tokens
        self._match = Match(trace.features, scorer.data.counts)
        self._in_text: int = self._tokens.bounds.item(1)  # The other tokens are of header fields.
        by_column, self._evident = scorer.column_scores(batch)
        self._by_encoder = trace.by_encoder[scorer]
        self._sums = trace.sums[scorer]
        self._temperature: float = scorer.temperatures(self._sums).item() * trace.factor
        self._column_weights = sides.odds(by_column[0]) * self._temperature
        self._links = self._linked()
        self._shares = self._weights() / self._link_counts()

    def bias(self) -> float:
        """The log odds before any evidence."""
        return _as_float(self._sides.odds(self._scorer.bias).item()) * self._temperature

    def contributions(self) -> list[Contribution]:
        """All the evidence, the strongest first."""
        found = [*self._words(), *self._fields(), *self._length(), *self._columns()]
        if self._by_encoder.any():
            weight = self._sides.odds(self._by_encoder).item() * self._temperature
            found.append(Contribution("(meaning, by the encoder)", weight, "encoder"))
        return sorted(found, key=lambda contribution: -abs(contribution.weight))

    def working(self) -> Working:
        """The textbook's steps, for `--steps`."""
        from nbcli.explanation.steps import worked

        return worked(self._scorer, self._batch, self._extraction, self._match, self._sums[0])

    def text_columns(self) -> dict[str, float]:
        """Each text column's share. The first answers for the length as well."""
        names = self._scorer.data.schema.text
        cells = self.content.text.split(TEXT_COLUMN_BREAK, max(len(names) - 1, 0))
        ends = list(accumulate(len(cell) + len(TEXT_COLUMN_BREAK) for cell in cells))
        columns = np.zeros(len(self._tokens.starts) + 1, np.int32)
        starts = self._tokens.spans_in(self.content.text, np.arange(self._in_text))[:, 0]
        columns[: self._in_text] = np.searchsorted(ends, starts, "right")
        sums = self._summed(columns, len(cells)).sum(axis=1)
        return dict(zip(names, map(_as_float, sums.tolist()), strict=False))

    def _weights(self) -> Array:
        """Of each feature of the match, and lastly of none."""
        match = self._match
        weights: Array = np.zeros(len(match.keys) + 1)
        for term in self._scorer.terms:
            for matrix in match.each(term.views):
                runs = term.by_feature(matrix, match.classes)
                odds = np.concatenate(list(map(self._sides.odds, runs)))
                weights = weights.astype(np.result_type(weights, odds), copy=False)
                weights[match.keys.searchsorted(matrix.keys)] += odds
        return weights * self._temperature

    def _linked(self) -> list[_Links]:
        words, keys = self._extraction.words, np.append(self._match.keys, np.uint64(1))
        links = []
        for found in chain([words], self._extraction.further_views()):
            distinct, features = np.unique(found.entries(), return_inverse=True)
            views = [found.view, *([View.OCCURRENCES, View.REPEATED] if found is words else [])]
            views += [HARD_VIEWS[view] for view in views if view in HARD_VIEWS]
            makers = [words.window.tokens] if found is words else found.makers()
            for view in self._scorer.views.intersection(views):
                wanted = moved_to(view, distinct)
                places = keys[:-1].searchsorted(wanted)
                places[keys[places] != wanted] = len(keys) - 1
                for tokens in makers or [np.full(len(features), -1)]:
                    links.append(_Links(view, places, features, tokens))
        return links

    def _link_counts(self) -> Array:
        """Among how many links each feature's weight is shared."""
        counts = np.zeros(len(self._match.keys) + 1, np.intp)
        for _, places, features, _ in self._links:
            counts[places] += np.bincount(features, minlength=len(places))
        return np.maximum(counts, 1)

    def _summed(self, groups: Array, count: int) -> Array:
        """Groups by views. `groups` has each token's, or -1, and lastly that of no token."""
        sums: Array = np.zeros((VIEWS, count + 1), self._shares.dtype)
        for view, places, features, tokens in self._links:
            np.add.at(sums[view], groups[tokens], self._shares[places][features])
        return sums.T[:-1]

    def _grouped(
        self, tokens: slice, groups: Array, count: int
    ) -> Iterator[tuple[int, float, dict[str, float]]]:
        """The groups that have any weight: the number of each, its weight, and that by view."""
        all_groups = np.full(len(self._tokens.starts) + 1, -1, np.int32)
        all_groups[tokens] = groups
        sums, names = self._summed(all_groups, count), [view.name.lower() for view in View]
        for group in np.flatnonzero(sums.any(axis=1)).tolist():
            by_view = sums[group].tolist()
            views = {name: _as_float(w) for name, w in zip(names, by_view, strict=True) if w}
            yield group, _as_float(sum(by_view)), views

    def _words(self) -> Iterator[Contribution]:
        counts, own = self._scorer.data.counts, slice(self._in_text)
        hashes, groups = np.unique(self._tokens.hashes.exact[own], return_inverse=True)
        order = groups.argsort(kind="stable")
        bounds = run_bounds(groups[order])
        firsts, spans = order[bounds[:-1]], self._tokens.spans_in(self.content.text, order)
        del order
        counted = View.OCCURRENCES if View.OCCURRENCES in self._scorer.views else View.WORDS
        keys, classes = keys_for(counted, hashes), len(counts.labels)
        runs = np.array_split(keys, len(keys) * classes // _MOST_LOOKED_UP + 1)
        found = [look_up(self._match.table, run, classes)[list(self._sides)] for run in runs]
        seen = np.concatenate(found, axis=1).T.astype(np.int64)
        sides = [counts.labels[side] for side in self._sides]
        for group, weight, views in self._grouped(own, groups, len(hashes)):
            places, first = spans[bounds[group] : bounds[group + 1]], firsts[group : group + 1]
            written = self.content.text[slice(*places[0])] or self._tokens.spell(first)[0]
            if self._tokens.is_word[first[0]]:
                by_class = dict(zip(sides, seen[group].tolist(), strict=True))
                yield Contribution(written, weight, "word", by_class, views, places)
            else:
                yield Contribution(written, weight, "punctuation", {}, views, places)

    def _fields(self) -> Iterator[Contribution]:
        values = defaultdict(list)
        for name, value in self.content.fields if self._extraction.fields.names else ():
            values[name].append(value)
        numbers = [list(values).index(name) for name in self._extraction.fields.names]
        groups = np.array(numbers, int).repeat(lengths_of(self._tokens.bounds[1:]))
        listed = list(values.items())
        for group, weight, views in self._grouped(slice(self._in_text, -1), groups, len(values)):
            name, texts = listed[group]
            text = " ".join(" ".join(texts).split())
            text = text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 3] + "..."
            feature = f"{_FIELD_NAMES.get(name, name)}: {text}"
            yield Contribution(feature, weight, "header", views=views)

    def _length(self) -> Iterator[Contribution]:
        for _, weight, views in self._grouped(slice(-1, None), np.zeros(1, np.intp), 1):
            yield Contribution("(length)", weight, "length", views=views)

    def _columns(self) -> Iterator[Contribution]:
        names = self._scorer.columns.names if self._scorer.columns else ()
        numbers, categories = self._batch.numbers(), self._batch.categories()
        for place in self._evident[0].nonzero()[0].tolist():
            if (name := names[place]) in numbers:
                value = f"{numbers[name][0]:.10g}"
            else:
                value = categories[name].values[categories[name].codes[0]]
            yield Contribution(name, self._column_weights.item(place), "column", value=value)
