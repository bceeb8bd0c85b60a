"""Marks to the figures of an evaluation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nbcli.arrays import Floats, Mask
from nbcli.decision import Threshold, thresholds
from nbcli.documents.labels import class_numbers
from nbcli.evaluation.false_positives import FalsePositives, false_positives, parse_limit
from nbcli.evaluation.marks import Marks, Mistake

BINS = 10
_LEVELS = (0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 0.999)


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


class Examiner:
    """What is asked of a model with these classes. It is checked before any work is done."""

    def __init__(
        self, labels: Sequence[str], threshold: Threshold, limit: float | str | None, top: int
    ) -> None:
        self.top = top
        self._labels = labels
        self._levels = thresholds(threshold, labels)
        self._limit = None if limit is None else parse_limit(limit, labels)

    def evaluation(self, marks: Marks, mistakes: Sequence[Mistake]) -> Evaluation:
        right, confidence = marks.right, marks.confidence
        classes, bins = _classes(marks), _bins(marks.probability, right)
        places = class_numbers(marks.labels, self._labels)
        level = self._levels.item(0) if np.ptp(self._levels) == 0 else None
        gaps = sum(abs(bin.accuracy - bin.probability) * bin.documents for bin in bins)
        return Evaluation(
            len(right),
            float(right.mean()),
            gaps / len(right),
            sum(figures.f1 for figures in classes.values()) / len(classes),
            classes,
            _confusion(marks),
            bins,
            _coverage(level, right, confidence >= self._levels[places[marks.best]]),
            [_coverage(level, right, confidence >= level) for level in _LEVELS],
            sorted(mistakes, key=lambda m: (-m.probability, -m.log_odds))[: self.top],
            self._limit and false_positives(marks, *self._limit),
            [marks.labels[number] for number in (places < 0).nonzero()[0].tolist()],
        )


def _classes(marks: Marks) -> dict[str, ClassFigures]:
    sides = marks.truth, marks.best, marks.best[marks.right]
    counts = (np.bincount(side, minlength=len(marks.labels)).tolist() for side in sides)
    return {
        label: ClassFigures(
            documents,
            predicted,
            right / (predicted or 1),
            right / (documents or 1),
            2 * right / (documents + predicted),
        )
        for label, documents, predicted, right in zip(marks.labels, *counts, strict=True)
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


def _coverage(level: float | None, right: Mask, is_sure: Mask) -> Coverage:
    verdicts, wrong = int(is_sure.sum()), int((is_sure & ~right).sum())
    accuracy = (verdicts - wrong) / verdicts if verdicts else None
    return Coverage(level, verdicts, wrong, verdicts / len(right), accuracy)
