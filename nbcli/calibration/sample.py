"""Member scores of documents that the counts did not include, to fit the blend on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nbcli.arrays import Array, Floats, Indexes, Keys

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
        scores = {group: scores[chosen] for group, scores in self.scores.items()}
        sizes, familiarity = self.model_sizes[chosen], self.familiarity[chosen]
        return Sample(self.keys[chosen], self.classes[chosen], sizes, familiarity, scores)

    def shuffled(self) -> Sample:
        return self.take(fair_order(self.keys))

    def bounded(self, classes: int) -> Sample:
        """The latest scores, as many and as precise as a model stores."""
        latest = self.take(slice(max(self.size - capacity(classes), 0), None))
        most = np.finfo(np.float16).max
        scores = {g: s.clip(-most, most).astype(np.float16) for g, s in latest.scores.items()}
        return latest._replace(familiarity=latest.familiarity.astype(np.float16), scores=scores)
