"""The lowest threshold at which a given share of the verdicts is right."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nbcli.arrays import Floats, Indexes, Mask, distinct
from nbcli.decision import parse_share
from nbcli.evaluation.false_positives import just_above, upper_bound


class Candidates(NamedTuple):
    """The verdicts that some threshold would give: one a document, or one for each label."""

    documents: Indexes
    classes: Indexes
    confidence: Floats  # the highest threshold that gives it; -1 if none does
    right: Mask


class Reach(NamedTuple):
    """A threshold that reaches the precision, and what it does on the documents at hand."""

    threshold: float
    option: str  # the same, exactly, as --threshold takes it
    verdicts: int
    coverage: float  # the share of all the documents that get one of them
    precision: float
    lower_bound: float  # on the true precision


class PrecisionThresholds(NamedTuple):
    target: float
    # None where no threshold reaches it.
    overall: Reach | None
    classes: Mapping[str, Reach | None]


def precision_thresholds(
    candidates: Candidates, labels: Sequence[str], target: float
) -> PrecisionThresholds:
    """One threshold for all the classes together, and one for each."""
    documents, classes, confidence, right = candidates
    everyone, order = len(distinct(documents)), np.argsort(-confidence)

    def reach(chosen: Mask, prefix: str) -> Reach | None:
        ranked = order[(chosen & (confidence >= 0))[order]]
        levels, hits = confidence[ranked], right[ranked].cumsum()
        # No threshold parts verdicts of the same probability.
        ends = np.flatnonzero(np.diff(levels, append=-1))
        if not len(ends := ends[hits[ends] / (ends + 1) >= target - 1e-12]):
            return None
        given = int(ends[-1]) + 1
        shown = "0%" if given == len(levels) else just_above(levels.item(given), levels)
        if shown is None:
            return None
        coverage = len(distinct(documents[ranked[:given]])) / everyone
        wrong = given - hits.item(given - 1)
        precision, bound = 1 - wrong / given, 1 - upper_bound(wrong, given)
        return Reach(parse_share(shown), prefix + shown, given, coverage, precision, bound)

    by_class = {label: reach(classes == at, f"{label}=") for at, label in enumerate(labels)}
    return PrecisionThresholds(target, reach(classes >= 0, ""), by_class)
