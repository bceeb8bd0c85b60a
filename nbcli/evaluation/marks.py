"""How each labelled document fared, in a few numbers whatever the number of classes."""

from __future__ import annotations

from collections.abc import Sequence
from math import isnan
from typing import NamedTuple

import numpy as np

from nbcli.arrays import Array, Floats, Indexes, Mask, softmax
from nbcli.documents import Batch
from nbcli.documents.labels import class_names, class_numbers
from nbcli.results import Doubt, Scores

_EXCERPT = 200  # characters


class Marks(NamedTuple):
    labels: Sequence[str]  # the model's classes, and any others that the documents have
    truth: Indexes
    best: Indexes
    probability: Floats  # of the best class
    log_odds: Floats  # of the best class against the document's label
    doubts: Array

    @staticmethod
    def of(given: Sequence[str | None], scores: Scores) -> Marks:
        labels = class_names(given, settled=scores.labels)
        best, known = scores.log_scores.argmax(axis=1), class_numbers(given, scores.labels)
        rows = np.arange(len(best))
        top = scores.log_scores[rows, best]
        own = np.where(known < 0, -np.inf, scores.log_scores[rows, known])
        return Marks(
            labels,
            class_numbers(given, labels),
            class_numbers(scores.labels, labels)[best],
            softmax(scores.log_scores).max(axis=1),
            np.subtract(top, own, out=np.zeros(len(best)), where=top > own),
            scores.doubts,
        )

    @staticmethod
    def joined(parts: Sequence[Marks]) -> Marks:
        labels = class_names(label for part in parts for label in part.labels)
        columns = []
        for names, truth, best, *rest in parts:
            places = class_numbers(names, labels).astype(np.int16)
            columns.append([places[truth], places[best], *rest])
        return Marks(labels, *map(np.concatenate, zip(*columns, strict=True)))

    @staticmethod
    def gathered(parts: Sequence[tuple[Indexes, Marks]]) -> Marks:
        """In order, from parts that each say which documents they are of."""
        labels, *columns = Marks.joined([marks for _, marks in parts])
        order = np.concatenate([positions for positions, _ in parts]).argsort()
        return Marks(labels, *(np.take(column, order) for column in columns))

    @property
    def right(self) -> Mask:
        right: Mask = self.truth == self.best
        return right

    @property
    def confidence(self) -> Floats:
        """The highest threshold at which each document gets a verdict; -1 if there is none."""
        return np.where(self.doubts == Doubt.NONE, self.probability, -1)


class Mistake(NamedTuple):
    """A document whose best class is not its label."""

    source: str
    label: str
    suggested: str
    probability: float  # of `suggested`
    log_odds: float  # of `suggested` against `label`
    excerpt: str


def mistakes_at(positions: Indexes, marks: Marks, batch: Batch) -> list[Mistake]:
    return [
        Mistake(
            batch.sources[position],
            marks.labels[marks.truth[position]],
            marks.labels[marks.best[position]],
            marks.probability.item(position),
            marks.log_odds.item(position),
            excerpt,
        )
        for position, excerpt in zip(positions.tolist(), excerpts(batch, positions), strict=True)
    ]


def surest_mistakes(marks: Marks, batch: Batch, top: int) -> list[Mistake]:
    wrong = (~marks.right).nonzero()[0]
    order = np.lexsort((-marks.log_odds[wrong], -marks.probability[wrong]))
    return mistakes_at(wrong[order[:top]], marks, batch)


def excerpts(batch: Batch, positions: Indexes) -> list[str]:
    """The start of each of these documents, on one line; for a row, its values too."""
    chosen = batch.take(positions.tolist())
    parts = [content.text[: 10 * _EXCERPT].split() for content in chosen.contents()]
    for name, (values, codes) in chosen.categories().items():
        for words, code in zip(parts, codes.tolist(), strict=True):
            words += [f"{name}={values[code]}"] if code >= 0 else []
    for name, numbers in chosen.numbers().items():
        for words, number in zip(parts, numbers.tolist(), strict=True):
            words += [] if isnan(number) else [f"{name}={number:.10g}"]
    return [" ".join(words)[:_EXCERPT] for words in parts]
