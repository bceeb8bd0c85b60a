"""Log scores to verdicts: probabilities and thresholds."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import compress
from math import sqrt
from typing import TypeAlias, overload

import numpy as np

from nbcli.arrays import Array, Floats, Indexes, Mask, logistic, softmax
from nbcli.documents import UNSURE
from nbcli.documents.labels import NO_LABEL, as_set, find_class, label_key, members_of
from nbcli.errors import InputError
from nbcli.results import Doubt, Result, Scores

DEFAULT_THRESHOLD = 0.8

# 0.8, "80%", "spam=99%", several such strings, or {"spam": 0.99}.
Threshold: TypeAlias = float | str | Sequence[str] | Mapping[str, float]

_DOUBTS = {
    Doubt.UNFAMILIAR: "the text is unlike anything in training",
    Doubt.OPENING_ONLY: "the rest of it does not bear out its opening",
    Doubt.TOO_FEW: "the model has too few documents to judge so many unknown words",
    Doubt.RULED_OUT: "every class is ruled out, as can happen with alpha 0",
    Doubt.NOTHING_KNOWN: "nothing in it is known to the model",
    Doubt.ONE_CLASS: "the model knows only one class so far",
}


def thresholds(given: Threshold, labels: Sequence[str]) -> Floats:
    """Each class's threshold."""
    if isinstance(given, Mapping):
        given = [f"{label}={value}" for label, value in given.items()]
    specs = [str(given)] if isinstance(given, str | float | int) else given
    levels = np.full(len(labels), DEFAULT_THRESHOLD)
    for spec in sorted(specs, key=lambda spec: "=" in spec):
        label, _, value = spec.rpartition("=")
        levels[find_class(label, labels) if label else slice(None)] = parse_share(value)
    return levels


def parse_share(text: str, name: str = "threshold") -> float:
    """`80%`, `80` and `0.8` are the same."""
    number = text.strip().removesuffix("%").replace(",", ".")
    try:
        share = float(number)
    except ValueError:
        share = -1.0
    if "%" in text or share > 1:
        share /= 100
    if not 0 <= share <= 1:
        raise InputError(f"a {name} cannot be '{text}'; give one from 0% to 100%, such as 80%")
    return share


def accuracy_interval(accuracy: float, documents: int) -> tuple[float, float]:
    """Agresti and Coull's 95% interval, which stays honest at 100% of a few documents."""
    centre = (accuracy * documents + 2) / (documents + 4)
    margin = 2 * sqrt(centre * (1 - centre) / (documents + 4))
    return max(centre - margin, 0), min(centre + margin, 1)


class Results(Sequence[Result]):
    """Many documents' results, as arrays and as a sequence."""

    def __init__(self, sources: Sequence[str], scores: Scores, levels: Floats) -> None:
        self.sources = sources
        self.scores, self.levels = scores, levels
        self.labels, self.log_scores, self.doubts, self.familiarity, is_multi_label, _ = scores
        self.probabilities: Floats = (logistic if is_multi_label else softmax)(self.log_scores)
        self.best: Indexes = self.log_scores.argmax(axis=1)
        self.probability: Floats = self.probabilities[np.arange(len(self.best)), self.best]
        is_sound = self.doubts == Doubt.NONE
        self.confident: Mask = (self.probability >= levels[self.best]) & is_sound
        # How sure the model is of its least sure decision about each document.
        self.certainty = self.probability
        self.given: Mask | None = None  # with several labels, those that reach their threshold
        if is_multi_label:
            self.given = (self.probabilities >= levels) & is_sound[:, None]
            has_none = (1 - self.probabilities >= levels).all(axis=1) & is_sound
            self.confident = self.given.any(axis=1) | has_none
            self.certainty = logistic(np.abs(self.log_scores).min(axis=1))

    @property
    def verdicts(self) -> list[str]:
        """Each document's class, its labels joined by commas, or `unsure`."""
        if self.given is not None:
            sets = (",".join(compress(self.labels, row)) or NO_LABEL for row in self.given.tolist())
            return [s if sure else UNSURE for s, sure in zip(sets, self.confident, strict=True)]
        names = np.array([*self.labels, UNSURE], object)
        verdicts: list[str] = names[np.where(self.confident, self.best, -1)].tolist()
        return verdicts

    @property
    def reasons(self) -> list[str]:
        """Why each document is unsure; empty for one that has a verdict."""
        return ["" if sure else self.reason(at) for at, sure in enumerate(self.confident.tolist())]

    def to_dict(self) -> dict[str, Array]:
        """The columns that `nb classify -f csv` adds, for pandas' `assign` or polars' frames.

        `nb_label` has integers if all the classes are. `nb_verdict` is text, as "unsure" is.
        """
        are_integers = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", label) for label in self.labels)
        labels = np.array(self.labels, object).astype(np.int64 if are_integers else object)
        return {
            "nb_verdict": np.array(self.verdicts, object),
            "nb_label": labels[self.best],
            "nb_probability": self.probability,
            "nb_reason": np.array(self.reasons, object),
        }

    def among(self, verdicts: Iterable[str]) -> Mask:
        """Which documents have any of these verdicts, or labels; `bug,ui` asks for both."""
        found = np.zeros(len(self), bool)
        for verdict in verdicts:
            if label_key(verdict) == UNSURE:
                found |= ~self.confident
            elif self.given is None:
                found |= self.confident & (self.best == find_class(verdict, self.labels))
            elif label_key(verdict) == NO_LABEL:
                found |= self.confident & ~self.given.any(axis=1)
            else:
                wanted = members_of(as_set(verdict, self.labels)) or [verdict]
                found |= self.given[:, [find_class(w, self.labels) for w in wanted]].all(axis=1)
        return found

    def reason(self, index: int) -> str:
        """Why the verdict on this document is unsure."""
        if doubt := self.scores.faults.get(index % len(self), _DOUBTS.get(self.doubts.item(index))):
            return doubt
        chances, best = self.probabilities[index], self.best.item(index)
        if self.given is not None:  # The likeliest of the labels that are not surely absent.
            best = int(np.where(1 - chances < self.levels, chances, -1).argmax())
        probability, level = chances.item(best), self.levels.item(best)
        shown = f"{probability:.{1 if probability < level - 0.0005 else 4}%}"
        return f"{self.labels[best]} at {shown} is below the {level * 100:.10g}% threshold"

    def take(self, positions: Indexes) -> Results:
        """The results at these positions."""
        sources = [self.sources[position] for position in positions.tolist()]
        return Results(sources, self.scores.take(positions), self.levels)

    def __len__(self) -> int:
        return len(self.best)

    def __iter__(self) -> Iterator[Result]:
        return map(self.__getitem__, range(len(self)))

    @overload
    def __getitem__(self, index: int) -> Result: ...
    @overload
    def __getitem__(self, index: slice) -> Results: ...
    def __getitem__(self, index: int | slice) -> Result | Results:
        if isinstance(index, slice):
            return self.take(np.arange(len(self))[index])
        best, confident = self.best.item(index), self.confident.item(index)
        return Result(
            self.sources[index],
            self.labels[best],
            confident,
            self.probability.item(index),
            dict(zip(self.labels, self.log_scores[index].tolist(), strict=True)),
            dict(zip(self.labels, self.probabilities[index].tolist(), strict=True)),
            self.levels.item(best),
            None if confident else self.reason(index),
            self.familiarity.item(index),
            None if self.given is None else list(compress(self.labels, self.given[index])),
        )
