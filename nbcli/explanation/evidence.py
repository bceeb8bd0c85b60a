"""Share a document's log odds out among its words, headers and columns, leaving nothing over."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from nbcli.arrays import Array, Indexes, Keys, bounds_of, lengths_of
from nbcli.documents import TEXT_COLUMN_BREAK, Batch
from nbcli.features import Extraction
from nbcli.features.keys import HARD_VIEWS, VIEWS, View, keys_for, moved_to, views_of
from nbcli.methods.matrix import Match, look_up
from nbcli.results import Contribution
from nbcli.scorer import Scorer

_FIELD_NAMES = {"<tag>": "HTML tags", "<link>": "links", "<part>": "parts and attachments"}
_LONGEST_VALUE = 60


class Sides(NamedTuple):
    """The two classes that are compared."""

    best: int
    against: int

    def odds(self, scores: Array) -> Array:
        """Along the last axis."""
        with np.errstate(invalid="ignore"):
            odds: Array = scores[..., self.best] - scores[..., self.against]
        return np.where(np.isnan(odds), 0, odds)


def as_float(weight: complex) -> float:
    """An unsmoothed zero, which `methods.base.log` keeps as imaginary, is infinite evidence."""
    return weight.real if abs(weight.imag) < 1e-9 else weight.imag * float("inf")


class Evidence:
    """The evidence in a batch of one document."""

    def __init__(self, scorer: Scorer, batch: Batch, sides: Sides) -> None:
        self._scorer, self._batch, self._sides = scorer, batch, sides
        (self.content,) = batch.contents()
        self._extraction = Extraction([self.content], scorer.views)
        self._tokens = self._extraction.tokens
        self._match = Match(self._extraction.features(), scorer.data.counts)
        self._starts, self._ends = self._tokens.spans_in(self.content.text, 0)
        by_column, self._evident = scorer.column_scores(batch)
        sums = scorer.sums(self._match)[0] + by_column.sum(axis=1)
        self._temperature: float = scorer.temperatures(sums).item()
        self._column_weights = sides.odds(by_column[0]) * self._temperature
        self._owners, self._views, self._weights = self._shares()

    def bias(self) -> float:
        return as_float(self._sides.odds(self._scorer.bias).item()) * self._temperature

    def contributions(self) -> list[Contribution]:
        found = [*self._words(), *self._fields(), *self._length(), *self._columns()]
        return sorted(found, key=lambda contribution: -abs(contribution.weight))

    def text_columns(self) -> dict[str, float]:
        """Each text column's share. The first answers for the length as well."""
        names = self._scorer.data.schema.text
        cells = self.content.text.split(TEXT_COLUMN_BREAK, max(len(names) - 1, 0))
        ends = list(accumulate(len(cell) + len(TEXT_COLUMN_BREAK) for cell in cells))
        columns = np.zeros(len(self._tokens.starts) + 1, np.intp)
        columns[: len(self._starts)] = np.searchsorted(ends, self._starts, "right")
        sums = self._summed(columns, len(cells)).sum(axis=1)
        return dict(zip(names, map(as_float, sums.tolist()), strict=False))

    def _shares(self) -> tuple[Indexes, Indexes, Array]:
        """Shares of the features' weights: the token that gets each (or -1), its view, its size."""
        match, extraction = self._match, self._extraction
        weights: Array = np.zeros(len(match.keys))
        for term in self._scorer.terms:
            for matrix in match.each(term.views):
                odds = self._sides.odds(term.shares(matrix, match.classes))
                weights = weights.astype(np.result_type(weights, odds))
                weights[match.keys.searchsorted(matrix.keys)] += odds

        words, tokens = extraction.words.entries(), extraction.words.stream.tokens
        of_words = self._scorer.views & {View.OCCURRENCES, View.REPEATED, View.WORDS}
        links: list[tuple[Keys, Indexes]] = [(moved_to(view, words), tokens) for view in of_words]
        for found in extraction.further_views():
            keys = found.entries()
            links += [(keys, makers) for makers in found.makers() or [np.full(len(keys), -1)]]
        links += [
            (moved_to(HARD_VIEWS[view], keys), makers)
            for keys, makers in links
            if len(keys) and (view := View(views_of(keys[:1])[0])) in HARD_VIEWS
        ]
        keys, owners = map(np.concatenate, zip(*links, strict=True))
        places = match.keys.searchsorted(keys)
        present = np.append(match.keys, np.uint64(1))[places] == keys
        places = places[present]
        shares = self._temperature * weights[places] / np.bincount(places)[places]
        return owners[present], views_of(keys[present]), shares

    def _summed(self, groups: Indexes, count: int) -> Array:
        """Groups by views. `groups` has each token's, or -1, and lastly that of no token."""
        sums: Array = np.zeros((count + 1, VIEWS), self._weights.dtype)
        np.add.at(sums, (groups[self._owners], self._views), self._weights)
        return sums[:-1]

    def _grouped(
        self, tokens: slice, groups: Indexes, count: int
    ) -> Iterator[tuple[float, dict[str, float]]]:
        all_groups = np.full(len(self._tokens.starts) + 1, -1)
        all_groups[tokens] = groups
        sums = self._summed(all_groups, count)
        names = [view.name.lower() for view in View]
        for total, by_view in zip(sums.sum(axis=1).tolist(), sums.tolist(), strict=True):
            pairs = zip(names, by_view, strict=True)
            yield as_float(total), {name: as_float(weight) for name, weight in pairs if weight}

    def _words(self) -> Iterator[Contribution]:
        counts, own = self._scorer.data.counts, slice(len(self._starts))
        hashes, firsts, groups = np.unique(
            self._tokens.hashes.exact[own], return_index=True, return_inverse=True
        )
        order = groups.argsort(kind="stable")
        spans = np.stack([self._starts, self._ends], axis=1)[order]
        bounds = bounds_of(np.bincount(groups, minlength=len(hashes))).tolist()
        counted = View.OCCURRENCES if View.OCCURRENCES in self._scorer.views else View.WORDS
        keys = keys_for(counted, hashes)
        seen = look_up(self._match.table, keys, len(counts.labels)).T.astype(np.int64)
        is_word = self._tokens.is_word[firsts].tolist()
        for group, (weight, views) in enumerate(self._grouped(own, groups, len(hashes))):
            if views:
                places = spans[bounds[group] : bounds[group + 1]]
                written = self.content.text[slice(*places[0])]
                by_class = {counts.labels[side]: seen.item(group, side) for side in self._sides}
                kind = "word" if is_word[group] else "punctuation"
                written = written or self._tokens.spell(firsts[group : group + 1])[0]
                yield Contribution(
                    written, weight, kind, by_class if is_word[group] else {}, views, places
                )

    def _fields(self) -> Iterator[Contribution]:
        values = defaultdict(list)
        for name, value in self.content.fields if self._extraction.fields.names else ():
            values[name].append(value)
        numbers = np.array(
            [list(values).index(name) for name in self._extraction.fields.names], int
        )
        groups = numbers.repeat(lengths_of(self._tokens.bounds[1:]))
        sums = self._grouped(slice(len(self._starts), -1), groups, len(values))
        for (name, texts), (weight, views) in zip(values.items(), sums, strict=True):
            text = " ".join(" ".join(texts).split())
            text = text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 3] + "..."
            if views:
                feature = f"{_FIELD_NAMES.get(name, name)}: {text}"
                yield Contribution(feature, weight, "header", views=views)

    def _length(self) -> Iterator[Contribution]:
        for weight, views in self._grouped(slice(-1, None), np.zeros(1, np.intp), 1):
            if views:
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
