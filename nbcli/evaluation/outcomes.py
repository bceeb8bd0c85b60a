"""How each labelled document fared, in a few numbers whatever the number of classes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import isnan
from typing import NamedTuple

import numpy as np

from nbcli.arrays import Array, Floats, Indexes, Mask, logistic, softmax
from nbcli.documents import Batch
from nbcli.documents.labels import (
    as_classes,
    class_names,
    class_numbers,
    label_key,
    members_of,
    membership,
    set_of,
    shown_class,
)
from nbcli.results import Scores

_EXCERPT = 200  # characters


class Outcomes(NamedTuple):
    labels: Sequence[str]  # the model's classes, and any others that the documents have
    truth: Indexes
    best: Indexes
    probability: Floats  # of the best class
    log_odds: Floats  # of the best class against the document's label
    doubts: Array
    # With several labels a document, each one's probability. The classes are then sets, `best` is
    # unused, and the odds are against the label that fared worst, or 0 if all are right.
    chances: Mapping[str, Floats] = {}

    @staticmethod
    def of(given: Sequence[str | None], scores: Scores) -> Outcomes:
        """From the documents' labels and their scores."""
        given = as_classes(given, scores.is_multi_label, scores.labels)
        if scores.is_multi_label:
            return _of_sets(given, scores)
        labels = class_names(given, settled=scores.labels)
        best, known = scores.log_scores.argmax(axis=1), class_numbers(given, scores.labels)
        rows = np.arange(len(best))
        top = scores.log_scores[rows, best]
        own = np.where(known < 0, -np.inf, scores.log_scores[rows, known])
        return Outcomes(
            labels,
            class_numbers(given, labels),
            class_numbers(scores.labels, labels)[best],
            softmax(scores.log_scores).max(axis=1),
            np.subtract(top, own, out=np.zeros(len(best)), where=top > own),
            scores.doubts,
        )

    @staticmethod
    def joined(parts: Sequence[Outcomes], order: Indexes | slice = slice(None)) -> Outcomes:
        """End to end, and then in `order`. The parts may have different classes."""
        labels = class_names(label for part in parts for label in part.labels)
        columns = []
        for names, truth, best, *rest, _ in parts:
            places = class_numbers(names, labels).astype(np.int16)
            columns.append([places[truth], places[best], *rest])
        truth, best, probability, log_odds, doubts = (
            np.concatenate(column)[order] for column in zip(*columns, strict=True)
        )
        chances = {
            c: np.concatenate([p.chances.get(c, np.zeros(len(p.truth))) for p in parts])[order]
            for c in sorted({label for part in parts for label in part.chances}, key=label_key)
        }
        return Outcomes(labels, truth, best, probability, log_odds, doubts, chances)

    def suggested(self, position: int) -> str:
        """The best class, or the labels that are likelier than not."""
        likely = (label for label, own in self.chances.items() if own[position] > 0.5)
        return shown_class(set_of(likely) if self.chances else self.labels[self.best[position]])

    @property
    def right(self) -> Mask:
        """Whether each document's best class, or each of its labels, is right."""
        right: Mask = self.log_odds == 0 if self.chances else self.truth == self.best
        return right


def _of_sets(given: Sequence[str | None], scores: Scores) -> Outcomes:
    odds = scores.log_scores
    labels = class_names(given, settled=scores.labels)
    truth, has = class_numbers(given, labels), membership(labels, scores.labels)
    # At exactly even odds a label is not given, so missing it has to count for more than 0.
    worst = np.where(has[truth], 1e-300 - odds, odds).max(axis=1)
    has_unknown = has.sum(axis=1) < [len(members_of(name)) for name in labels]
    worst[has_unknown[truth]] = np.inf
    chances = dict(zip(scores.labels, logistic(odds).T, strict=True))
    return Outcomes(
        labels, truth, truth, logistic(abs(worst)), worst.clip(0), scores.doubts, chances
    )


class Mistake(NamedTuple):
    """A document whose best class is not its label."""

    source: str
    label: str
    suggested: str
    probability: float  # of `suggested`
    log_odds: float  # of `suggested` against `label`
    excerpt: str

    @property
    def index(self) -> int | None:  # type: ignore[override]
        """Its position from 0 among the documents given, or in its file; None for a whole file."""
        _, is_numbered, number = self.source.rpartition(":")
        return int(number) - 1 if is_numbered and number.isdecimal() else None


def mistakes_at(positions: Indexes, outcomes: Outcomes, batch: Batch) -> list[Mistake]:
    """The documents at these positions, as mistakes."""
    return [
        Mistake(
            batch.sources[position],
            shown_class(outcomes.labels[outcomes.truth[position]]),
            outcomes.suggested(position),
            outcomes.probability.item(position),
            outcomes.log_odds.item(position),
            excerpt,
        )
        for position, excerpt in zip(positions.tolist(), excerpts(batch, positions), strict=True)
    ]


def surest_mistakes(outcomes: Outcomes, batch: Batch, top: int) -> list[Mistake]:
    """The `top` wrong answers with the highest probabilities."""
    wrong = (~outcomes.right).nonzero()[0]
    order = np.lexsort((-outcomes.log_odds[wrong], -outcomes.probability[wrong]))
    return mistakes_at(wrong[order[:top]], outcomes, batch)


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
