"""What a model says of documents."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from nbcli.arrays import Array, Floats
from nbcli.documents import UNSURE


class Doubt(IntEnum):
    """Why a document gets no verdict, whatever its probabilities."""

    NONE = 0
    UNFAMILIAR = 1
    NEW_WORDS = 2
    OPENING_ONLY = 3
    TOO_FEW = 4
    # From here on the best class means nothing either.
    RULED_OUT = 5
    NOTHING_KNOWN = 6
    ONE_CLASS = 7


class Scores(NamedTuple):
    labels: Sequence[str]
    log_scores: Floats  # documents by classes
    doubts: Array
    familiarity: Floats

    @staticmethod
    def joined(parts: Sequence[Scores]) -> Scores:
        labels, *arrays = zip(*parts, strict=True)
        return Scores(labels[0], *map(np.concatenate, arrays))

    def take(self, positions: Array) -> Scores:
        labels, log_scores, doubts, familiarity = self
        return Scores(labels, log_scores[positions], doubts[positions], familiarity[positions])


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

    @property
    def verdict(self) -> str:
        return self.label if self.confident else UNSURE


class Contribution(NamedTuple):
    """One part of a document, and its share of the log odds."""

    feature: str  # as the document has it
    weight: float  # positive for the best class
    kind: str  # word, punctuation, header, length or column
    # How often training saw a word in each of the two classes: documents, or for the methods
    # that count repeats, occurrences.
    counts: Mapping[str, int] = {}
    views: Mapping[str, float] = {}  # the weight, by where it came from
    spans: Array = np.zeros((0, 2), np.intp)  # start and end in `Explanation.text`, in rows
    value: str | None = None  # a column's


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
    set_aside: Sequence[str] = ()  # passages, such as a greeting, that had no say
