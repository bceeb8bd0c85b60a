"""Tell what a short text is about from the greeting, banner or signature around it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from nbcli.arrays import Floats
from nbcli.features.keys import View
from nbcli.methods.matrix import Match

_MOST_PASSAGES = 40
_MOST_CHARACTERS = 4000
_LEAST_MERIT = 0.6  # as a share of the best passage's
_FEWEST_WORDS = 6
_STRANGE = 0.25  # so much less familiar than the best passage
_END = r"[].!?:]\s+|\s[-–—|]\s+|[\n。！？]\s*"


def passages_of(text: str) -> list[str]:
    """Its sentences and lines, which join up to the text; none if there is no choice among them."""
    if len(text) > _MOST_CHARACTERS:
        return []
    ends = [0, *(end.end() for end in re.finditer(_END, text.rstrip())), len(text)]
    passages = [text[start:end] for start, end in pairwise(ends)]
    return passages if 1 < len(passages) <= _MOST_PASSAGES else []


def weighed(match: Match, sums: Floats, usual_words: float) -> Floats:
    """A row for each passage: its merit, its number of words, and its familiarity.

    Merit is how strongly it points to some class, in wording that the model knows. Confidence
    alone would pick "Sent from my phone", which is short and all about phones.
    """
    words = match[View.WORDS].features
    known = match[View.WORDS].known_features + match[View.PAIRS].known_features
    strength = sums.max(axis=1) - sums.mean(axis=1)
    fluency = match.familiarity**2 * (1 + match[View.TRIPLES].known_features) ** 0.3
    merit = strength * np.sqrt(known) * fluency / np.where(words < usual_words / 2, 2, 1)
    return np.stack([merit, words, match.familiarity], axis=1)


def core(passages: Sequence[str], weights: Floats, usual_words: float) -> str | None:
    """The text with its weak passages blanked, so that every other word keeps its place.

    None if they are more likely a part of it: only a few words, or no stranger than the rest.
    """
    merit, words, familiarity = weights.T
    is_weak = merit < _LEAST_MERIT * merit.max()
    if (weak_words := words[is_weak].sum()) < _FEWEST_WORDS:
        return None
    strangeness = familiarity[merit.argmax()] - (words * familiarity)[is_weak].sum() / weak_words
    if strangeness < _STRANGE and weak_words < usual_words:
        return None
    pairs = zip(passages, is_weak.tolist(), strict=True)
    return "".join(re.sub(r"\S", " ", passage) if weak else passage for passage, weak in pairs)


def blanked(text: str, kept: str) -> list[str]:
    """The passages of a text that its core lacks."""
    return [part.strip() for part in passages_of(text) if part.strip() not in kept]
