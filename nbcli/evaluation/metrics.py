"""Each document's outcome to the figures of an evaluation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import compress
from statistics import fmean
from typing import NamedTuple

import numpy as np

from nbcli.arrays import Array, Floats, Mask
from nbcli.decision import Threshold, parse_share, thresholds
from nbcli.documents.labels import class_numbers, find_class, labels_in, membership
from nbcli.evaluation.false_positives import FalsePositives, false_positives, parse_limit
from nbcli.evaluation.outcomes import Mistake, Outcomes
from nbcli.evaluation.precision import Candidates, PrecisionThresholds, precision_thresholds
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
    precision: PrecisionThresholds | None = None


class Examiner:
    """What is asked of a model with these classes. It is checked before any work is done."""

    def __init__(
        self,
        labels: Sequence[str],
        threshold: Threshold,
        limit: float | str | None,
        precision: float | str | None,
        top: int,
    ) -> None:
        self.top = top
        self._labels = labels
        self._levels = thresholds(threshold, labels)
        self._level = self._levels.item(0) if np.ptp(self._levels) == 0 else None
        self._limit = None if limit is None else parse_limit(limit, labels)
        self._precision = None if precision is None else parse_share(str(precision), "precision")

    def evaluation(self, outcomes: Outcomes, mistakes: Sequence[Mistake]) -> Evaluation:
        """The figures, with the surest of the mistakes."""
        several = bool(outcomes.chances)
        labels, chances, candidates = _candidates(outcomes)
        _, classes, confidence, right = candidates
        places = class_numbers(labels, self._labels)
        confidence[places[classes] < 0] = -1
        is_sure = confidence >= self._levels[places[classes]]
        # One label a document is judged by the best class, and several by those that are given.
        truth, given = (classes[right], is_sure) if several else (outcomes.truth, classes >= 0)
        sides = truth, classes[given], classes[given & right]
        counts = np.array([np.bincount(side, minlength=len(labels)) for side in sides])
        figures, is_claimed = _figures(labels, counts), chances >= 0.5 * several
        bins = _bins(chances[is_claimed], right[is_claimed])

        def coverage(level: float | None, is_given: Mask) -> Coverage:
            verdicts, hits = int(is_given.sum()), int((is_given & right).sum())
            share = (hits if several else verdicts) / max(len(truth), 1)
            return Coverage(
                level, verdicts, verdicts - hits, share, hits / verdicts if verdicts else None
            )

        def alarms(label: str, limit: float) -> FalsePositives:
            own = classes == (number := find_class(label, labels))
            hits, wrong = (confidence[own & is_claimed & side] for side in (right, ~right))
            has_label, sides = (right[own], 2) if several else (truth == number, len(labels))
            return false_positives(label, limit, hits, wrong, has_label, sides)

        target = self._precision
        return Evaluation(
            len(outcomes.truth),
            float(outcomes.right.mean()),
            _calibration_error(bins),
            fmean([own.f1 for own in figures.values()] or [0]),
            figures,
            {} if several else _confusion(outcomes),
            bins,
            coverage(self._level, is_sure),
            [coverage(at, confidence >= at) for at in (_LABEL_LEVELS if several else _LEVELS)],
            sorted(mistakes, key=lambda m: (-m.probability, -m.log_odds))[: self.top],
            self._limit and alarms(*self._limit),
            list(compress(labels, places < 0)),
            micro_f1=float(2 * counts[2].sum() / max(counts[:2].sum(), 1)),
            multi_label=several,
            precision=None if target is None else precision_thresholds(candidates, labels, target),
        )


def _candidates(outcomes: Outcomes) -> tuple[Sequence[str], Floats, Candidates]:
    """The labels, and the verdicts that could be given, with their probabilities."""
    labels, chances, right = outcomes.labels, outcomes.probability, outcomes.right
    documents, classes = np.arange(len(right)), outcomes.best
    if outcomes.chances:
        labels = labels_in([*labels, *outcomes.chances])
        has = membership(outcomes.labels, labels)[outcomes.truth]
        chances = np.zeros(has.shape)
        chances.T[class_numbers(list(outcomes.chances), labels)] = list(outcomes.chances.values())
        documents, classes = np.divmod(np.arange(has.size), len(labels))
        chances, right = chances.ravel(), has.ravel()
    confidence = np.where(outcomes.doubts[documents] == Doubt.NONE, chances, -1)
    return labels, chances, Candidates(documents, classes, confidence, right)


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


def _confusion(outcomes: Outcomes) -> dict[str, dict[str, int]]:
    labels = outcomes.labels
    cells = outcomes.truth.astype(np.intp) * len(labels) + outcomes.best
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
