"""Marks to the figures of an evaluation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import compress
from statistics import fmean
from typing import NamedTuple

import numpy as np

from nbcli.arrays import Array, Floats, Mask
from nbcli.decision import Threshold, thresholds
from nbcli.documents.labels import class_numbers, find_class, labels_in, membership, sides_of
from nbcli.evaluation.false_positives import FalsePositives, false_positives, parse_limit
from nbcli.evaluation.marks import Marks, Mistake
from nbcli.results import Doubt

BINS = 10
_LEVELS = (0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 0.999)
_LABEL_LEVELS = (0.2, 0.3, 0.4, *_LEVELS[1:-1])


class ClassFigures(NamedTuple):
    documents: int
    predicted: int
    # Each is 0 where it would divide by zero.
    precision: float
    recall: float
    f1: float


class Bin(NamedTuple):
    """The documents whose best class has a probability in a range."""

    low: float
    high: float
    documents: int
    probability: float  # their mean
    accuracy: float


class Coverage(NamedTuple):
    """The verdicts at a threshold."""

    threshold: float | None  # None where it differs by class
    verdicts: int
    wrong: int
    coverage: float
    accuracy: float | None


class Evaluation(NamedTuple):
    documents: int
    accuracy: float  # of the best class, sure or not
    calibration_error: float
    macro_f1: float
    # The classes that some document has, or is taken for.
    classes: Mapping[str, ClassFigures]
    # Documents by label and then by best class, without the zeros.
    confusion: Mapping[str, Mapping[str, int]]
    reliability: Sequence[Bin]
    verdicts: Coverage  # at the threshold that was asked for
    coverage: Sequence[Coverage]
    mistakes: Sequence[Mistake]  # the surest first
    false_positives: FalsePositives | None
    unknown_labels: Sequence[str]  # that the model lacks; their documents are mistakes
    held_out: int = 0  # learned documents, scored with their counts taken out
    skipped: int = 0  # learned documents, left out on request
    folds: int | None = None
    micro_f1: float = 0.0  # over all labels together; with one a document, it is the accuracy
    # Then a document is accurate if all its labels are, each label that is given is a verdict,
    # coverage is the share of true labels that are given, and each label's figures are those at
    # the threshold.
    multi_label: bool = False


class Examiner:
    """What is asked of a model with these classes. It is checked before any work is done."""

    def __init__(
        self, labels: Sequence[str], threshold: Threshold, limit: float | str | None, top: int
    ) -> None:
        self.top = top
        self._labels = labels
        self._levels = thresholds(threshold, labels)
        self._level = self._levels.item(0) if np.ptp(self._levels) == 0 else None
        self._limit = None if limit is None else parse_limit(limit, labels)

    def evaluation(self, marks: Marks, mistakes: Sequence[Mistake]) -> Evaluation:
        figures = self._of_labels(marks) if marks.chances else self._of_classes(marks)
        worst = sorted(mistakes, key=lambda mistake: (-mistake.probability, -mistake.log_odds))
        return figures._replace(mistakes=worst[: self.top])

    def _of_classes(self, marks: Marks) -> Evaluation:
        right, confidence = marks.right, marks.confidence
        sides = marks.truth, marks.best, marks.best[right]
        counts = np.array([np.bincount(side, minlength=len(marks.labels)) for side in sides])
        classes, bins = _figures(marks.labels, counts), _bins(marks.probability, right)
        places = class_numbers(marks.labels, self._labels)
        return Evaluation(
            len(right),
            float(right.mean()),
            _calibration_error(bins),
            fmean(figures.f1 for figures in classes.values()),
            classes,
            _confusion(marks),
            bins,
            _coverage(self._level, right, confidence >= self._levels[places[marks.best]]),
            [_coverage(level, right, confidence >= level) for level in _LEVELS],
            [],
            self._limit and false_positives(marks, *self._limit),
            list(compress(marks.labels, places < 0)),
            micro_f1=float(right.mean()),
        )

    def _of_labels(self, marks: Marks) -> Evaluation:
        labels = labels_in([*marks.labels, *marks.chances])
        has = membership(marks.labels, labels)[marks.truth]
        chances = np.zeros(has.shape)
        chances.T[class_numbers(list(marks.chances), labels)] = list(marks.chances.values())
        places, is_likely = class_numbers(labels, self._labels), chances >= 0.5
        bins = _bins(chances[is_likely], has[is_likely])
        confidence = np.where((marks.doubts == Doubt.NONE)[:, None] & (places >= 0), chances, -1)
        given = confidence >= self._levels[places]
        counts = np.array([side.sum(axis=0) for side in (has, given, has & given)])
        classes = _figures(labels, counts)

        def coverage(level: float | None, given: Mask) -> Coverage:
            recall = (has & given).sum() / max(has.sum(), 1)
            return _coverage(level, has.ravel(), given.ravel())._replace(coverage=float(recall))

        def alarms(label: str, limit: float) -> FalsePositives:
            own = find_class(label, labels)
            truth, best = (~side[:, own] * 1 for side in (has, is_likely))
            two = marks._replace(labels=sides_of(label), truth=truth, best=best)
            return false_positives(two._replace(probability=chances[:, own]), label, limit)

        return Evaluation(
            len(has),
            float(marks.right.mean()),
            _calibration_error(bins),
            fmean([figures.f1 for figures in classes.values()] or [0]),
            classes,
            {},
            bins,
            coverage(self._level, given),
            [coverage(level, confidence >= level) for level in _LABEL_LEVELS],
            [],
            self._limit and alarms(*self._limit),
            list(compress(labels, places < 0)),
            micro_f1=float(2 * counts[2].sum() / max(counts[:2].sum(), 1)),
            multi_label=True,
        )


def _figures(labels: Sequence[str], counts: Array) -> dict[str, ClassFigures]:
    """The rows of `counts` are the documents that have each label, that get it, and both."""
    return {
        label: ClassFigures(
            documents,
            predicted,
            right / (predicted or 1),
            right / (documents or 1),
            2 * right / (documents + predicted),
        )
        for label, documents, predicted, right in zip(labels, *counts.tolist(), strict=True)
        if documents or predicted
    }


def _confusion(marks: Marks) -> dict[str, dict[str, int]]:
    labels = marks.labels
    cells = marks.truth.astype(np.intp) * len(labels) + marks.best
    confusion: dict[str, dict[str, int]] = {}
    for cell, count in np.column_stack(np.unique(cells, return_counts=True)).tolist():
        truth, best = divmod(cell, len(labels))
        confusion.setdefault(labels[truth], {})[labels[best]] = count
    return confusion


def _bins(probability: Floats, right: Mask) -> list[Bin]:
    numbers = np.minimum((probability * BINS).astype(np.intp), BINS - 1)
    sums = (np.bincount(numbers, weights).tolist() for weights in (None, probability, right))
    return [
        Bin(number / BINS, (number + 1) / BINS, count, claimed / count, correct / count)
        for number, (count, claimed, correct) in enumerate(zip(*sums, strict=True))
        if count
    ]


def _calibration_error(bins: Sequence[Bin]) -> float:
    gaps = sum(abs(bin.accuracy - bin.probability) * bin.documents for bin in bins)
    return gaps / max(sum(bin.documents for bin in bins), 1)


def _coverage(level: float | None, right: Mask, is_sure: Mask) -> Coverage:
    verdicts, wrong = int(is_sure.sum()), int((is_sure & ~right).sum())
    accuracy = (verdicts - wrong) / verdicts if verdicts else None
    return Coverage(level, verdicts, wrong, verdicts / len(right), accuracy)
