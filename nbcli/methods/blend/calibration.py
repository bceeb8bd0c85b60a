"""The blend's few fitted numbers, and the held-out scores that they are fitted to."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nbcli.arrays import Array, Floats, Indexes, Keys, softmax
from nbcli.methods.blend.starting import FACTORS


class Temperature(NamedTuple):
    """One last correction of confidence: a factor on all of a document's log scores.

    A linear blend is too sure of the documents in which much evidence points one way, since that
    evidence is correlated. The factor falls with the best class's lead, and never changes an order.
    """

    scale: float = 1.0
    damping: float = 0.0

    def factors(self, scores: Floats) -> Floats:
        """For each document, as a column."""
        if not self.damping or scores.shape[1] < 2:
            return np.full((len(scores), 1), self.scale)
        top = np.maximum(np.partition(scores, -2, axis=1)[:, -2:], -1e9)
        factors: Floats = self.scale * (1 + top[:, 1:] - top[:, :1]) ** -self.damping
        return factors

    def applied(self, scores: Floats) -> Floats:
        """The scores of documents by classes, each times its factor."""
        return scores * self.factors(scores)


_STORED_DOCUMENTS = 2000
_STORED_SCORES = 6000  # documents times classes
_GOLDEN_STEP = np.uint64(0x9E3779B97F4A7C15)  # spreads a document's copies evenly


def capacity(classes: int) -> int:
    """How many documents' scores a model stores."""
    return min(_STORED_DOCUMENTS, _STORED_SCORES // max(classes, 1))


def fair_order(keys: Keys) -> Indexes:
    """An order of documents, by their identities, of which any stretch is a fair sample."""
    order = keys.argsort(kind="stable")
    ordered = keys[order]
    copy_numbers = (np.arange(len(keys)) - ordered.searchsorted(ordered)).astype(np.uint64)
    return order[(ordered + copy_numbers * _GOLDEN_STEP).argsort(kind="stable")]


class Sample(NamedTuple):
    """Member scores of documents that the counts did not include, to fit the blend on."""

    keys: Keys  # the documents' identities
    classes: Indexes
    model_sizes: Array  # how many documents the model had that scored each
    familiarity: Floats
    # By group of members: documents by classes by the group's members, centred over the classes.
    scores: Mapping[str, Floats]

    @staticmethod
    def empty() -> Sample:
        return Sample(np.zeros(0, np.uint64), np.zeros(0, np.intp), np.zeros(0), np.zeros(0), {})

    @staticmethod
    def joined(parts: Sequence[Sample]) -> Sample:
        """A group that a part lacks scores zero there."""
        parts = [Sample.empty(), *parts]
        shapes = {group: s.shape[1:] for part in parts for group, s in part.scores.items()}

        def scores(part: Sample, group: str) -> Floats:
            return part.scores.get(group, np.zeros((part.size, *shapes[group]), np.float16))

        return Sample(
            np.concatenate([part.keys for part in parts]),
            np.concatenate([part.classes for part in parts]),
            np.concatenate([part.model_sizes for part in parts]),
            np.concatenate([part.familiarity for part in parts]),
            {group: np.concatenate([scores(p, group) for p in parts]) for group in sorted(shapes)},
        )

    @property
    def size(self) -> int:
        return len(self.keys)

    def take(self, chosen: Array | slice) -> Sample:
        """Some of the documents."""
        scores = {group: scores[chosen] for group, scores in self.scores.items()}
        facts = self.model_sizes[chosen], self.familiarity[chosen]
        return Sample(self.keys[chosen], self.classes[chosen], *facts, scores)

    def itself(self) -> Sample:
        """Stands wherever a sample is loaded on demand."""
        return self

    def shuffled(self) -> Sample:
        """In an order that goes by their identities, not by their classes."""
        return self.take(fair_order(self.keys))

    def bounded(self, classes: int) -> Sample:
        """The latest scores, as many and as precise as a model stores."""
        latest = self.take(slice(max(self.size - capacity(classes), 0), None))
        most = np.finfo(np.float16).max
        scores = {g: s.clip(-most, most).astype(np.float16) for g, s in latest.scores.items()}
        return latest._replace(familiarity=latest.familiarity.astype(np.float16), scores=scores)


PRIOR = "prior"
LINEAR = "linear"
ENCODER = "encoder"
# Columns start by counting as the textbook says; the regression starts at nothing.
_STARTING_COLUMN, _STARTING_OTHERS = (1.0,), {LINEAR: (0.0,), ENCODER: (0.11,)}


def column_group(name: str) -> str:
    """The name under which a column's factor is stored."""
    return f"column:{name}"


def starting_factors(group: str) -> Sequence[float]:
    """Those of a group of members before any fit."""
    return FACTORS.get(group) or _STARTING_OTHERS.get(group, _STARTING_COLUMN)


class Calibration(NamedTuple):
    # By group of members. A group that is not here has its starting factors.
    factors: Mapping[str, Sequence[float]] = {}
    biases: Mapping[str, float] = {}
    # By best class: a text with a smaller share of known words and pairs gets no verdict.
    floors: Mapping[str, float] = {}
    temperature: Temperature = Temperature()
    # A document is hard if, held out, it gets less than this probability for its own class.
    hard_below: float = 0.0
    # How many documents the model had when this was fitted.
    fitted_at: int = 0
    # A long text is unsure if its opening gives more than this share of the lead. 0 is no limit.
    opening_share: float = 0.0
    # A text with more distinct words than this may have boilerplate in it.
    usual_words: float = 0.0

    def of(self, group: str) -> Sequence[float]:
        """A group's factors."""
        return self.factors.get(group) or starting_factors(group)

    def scores(self, sample: Sample, labels: Sequence[str]) -> Floats:
        """The sample's log scores before the temperature, as documents by classes."""
        scores: Floats = np.tile(by_class(self.biases, labels), (sample.size, 1))
        for group, members in sample.scores.items():
            flat = members.reshape(-1, members.shape[2])
            scores += (flat @ np.array(self.of(group), np.float32)).reshape(scores.shape)
        return scores


def own_chances(scores: Floats, classes: Indexes) -> Floats:
    """The probability that each document gets for its own class; never quite 0."""
    return softmax(scores)[np.arange(len(classes)), classes] + 1e-300


def by_class(values: Mapping[str, float], labels: Sequence[str]) -> Floats:
    """The values in the order of `labels`; 0 for a class that has none."""
    return np.array([values.get(label, 0.0) for label in labels])
