"""What a model says of documents."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import IntEnum
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from nbcli.arrays import Array, Floats
from nbcli.documents import UNSURE
from nbcli.documents.labels import NO_LABEL


class Doubt(IntEnum):
    """Why a document gets no verdict, whatever its probabilities."""

    NONE = 0
    UNFAMILIAR = 1
    OPENING_ONLY = 2
    TOO_FEW = 3
    BAD_VALUE = 4
    # From here on the best class means nothing either.
    RULED_OUT = 5
    NOTHING_KNOWN = 6
    ONE_CLASS = 7


class Scores(NamedTuple):
    """What a scorer finds for a batch, before any threshold is applied."""

    labels: Sequence[str]
    log_scores: Floats  # documents by classes
    doubts: Array
    familiarity: Floats
    # Each label is then judged by itself, and its log score is its log odds.
    is_multi_label: bool = False
    faults: Mapping[int, str] = {}  # by position, what is wrong with each row that has a bad value

    @staticmethod
    def joined(parts: Sequence[Scores]) -> Scores:
        """Those of several batches, one after another."""
        labels, log_scores, doubts, familiarity, is_multi_label, each = zip(*parts, strict=True)
        arrays = np.concatenate(log_scores), np.concatenate(doubts), np.concatenate(familiarity)
        starts = zip(accumulate(map(len, doubts), initial=0), each, strict=False)
        faults = {start + at: fault for start, own in starts for at, fault in own.items()}
        return Scores(labels[0], *arrays, is_multi_label[0], faults)

    def take(self, positions: Array) -> Scores:
        """Those of some of the documents."""
        arrays = self.log_scores[positions], self.doubts[positions], self.familiarity[positions]
        faults = {at: self.faults[old] for at, old in enumerate(positions) if old in self.faults}
        return Scores(self.labels, *arrays, self.is_multi_label, faults)

    def with_faults(self, faults: Mapping[int, str]) -> Scores:
        """With no verdict for these rows."""
        self.doubts[list(faults)] = Doubt.BAD_VALUE
        return self._replace(faults=faults)


class Result(NamedTuple):
    """One document's classification."""

    source: str
    label: str  # the best class, sure or not
    confident: bool
    probability: float
    log_scores: Mapping[str, float]
    probabilities: Mapping[str, float]
    threshold: float  # the one for `label`
    reason: str | None  # why the verdict is unsure
    familiarity: float = 0.0  # the share of its words and pairs of words that the model knows
    # Where a document may have several labels, those that reach their threshold.
    labels: Sequence[str] | None = None

    @property
    def verdict(self) -> str:
        """The class, or the labels with commas between them, or "unsure"."""
        return (",".join(self.given) or NO_LABEL) if self.confident else UNSURE

    @property
    def given(self) -> Sequence[str]:
        """The class or the labels of the verdict."""
        return [self.label] * self.confident if self.labels is None else self.labels

    def ranked(self) -> list[str]:
        """The classes, the likeliest first."""
        return sorted(self.log_scores, key=self.log_scores.__getitem__, reverse=True)


class Contribution(NamedTuple):
    """One part of a document, and its share of the log odds."""

    feature: str  # as the document has it
    weight: float  # positive for the best class
    kind: str  # word, punctuation, header, length, column or encoder
    # How often training saw a word in each of the two classes: documents, or for the methods
    # that count repeats, occurrences.
    counts: Mapping[str, int] = {}
    views: Mapping[str, float] = {}  # the weight, by where it came from
    spans: Array = np.zeros((0, 2), np.intp)  # start and end in `Explanation.text`, in rows
    value: str | None = None  # a column's


class Step(NamedTuple):
    """One factor of a class's score. Without a `value`, it is passed over."""

    name: str
    formula: str
    value: float | None = None
    times: float = 1
    log: float = 0.0  # of the value, so many times


class Working(NamedTuple):
    """The logs of a class's steps add up to its log score."""

    rules: Sequence[str]  # the formulas in words
    steps: Mapping[str, Sequence[Step]]
    factor: float = 1.0  # on the log scores, where the method is calibrated


class Explanation(NamedTuple):
    """`bias` and the contributions' weights add up to `log_odds`."""

    result: Result
    against: str
    log_odds: float
    bias: float
    contributions: Sequence[Contribution]  # the strongest first
    # Few words without which another class would be the best; None if none were found.
    flip: Sequence[str] | None
    text: str
    # For a table row, the same weights summed by column, text columns included.
    columns: Mapping[str, float]
    set_aside: Sequence[str] = ()  # passages, such as a greeting, that were not scored
    label: str = ""  # what weights above zero favour: the best class, or one of several labels
    working: Working | None = None  # only on request

    @property
    def sides(self) -> tuple[str, str]:
        """The classes that weights above and below zero favour."""
        return self.label, self.against
