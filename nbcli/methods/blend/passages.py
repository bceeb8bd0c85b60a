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
_LEAST_MERIT = 0.65  # as a share of the best passage's
_FEWEST_WORDS = 6  # that are worth setting aside
_SHORT = 0.4  # of the usual number of words
_END = r"[].!?:]\s+|\s[-–—|]\s+|[\n。！？]\s*"


def passages_of(text: str) -> list[str]:
    """Its sentences and lines, which join up to the text; none if there is no choice among them."""
    if len(text) > _MOST_CHARACTERS:
        return []
    ends = [0, *(end.end() for end in re.finditer(_END, text.rstrip())), len(text)]
    passages = [text[start:end] for start, end in pairwise(ends)]
    return passages if 1 < len(passages) <= _MOST_PASSAGES else []


def weighed(match: Match, sums: Floats, usual_words: float) -> Floats:
    """A row for each passage: its merit, and its number of words.

    Merit is how strongly it points to some class, in wording that the model knows. Strength
    alone would pick "Sent from my phone", which is short and all about phones.
    """
    words = match[View.WORDS].features
    strength = (sums.max(axis=1) - sums.mean(axis=1)) * match.familiarity
    merit = strength * (1 + match[View.PAIRS].known_features) ** 0.5
    return np.stack([np.where(words < _SHORT * usual_words, merit / 2, merit), words], axis=1)


def core(passages: Sequence[str], weights: Floats) -> str | None:
    """The text with its weak passages blanked, so that every other word keeps its place."""
    merit, words = weights.T
    is_weak = merit < _LEAST_MERIT * merit.max()
    if words[is_weak].sum() < _FEWEST_WORDS:
        return None
    pairs = zip(passages, is_weak.tolist(), strict=True)
    return "".join(re.sub(r"\S", " ", passage) if weak else passage for passage, weak in pairs)


def blanked(text: str, kept: str) -> list[str]:
    """The passages of a text that its core lacks."""
    return [part.strip() for part in passages_of(text) if part.strip() not in kept]
