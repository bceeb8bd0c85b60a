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
_END = r"(?<=[.!?:])\s+|(?<=[\n。！？])\s*"


def passages_of(text: str) -> list[str]:
    """Its sentences and lines, which join up to the text; none if there is no choice among them."""
    if len(text) > _MOST_CHARACTERS:
        return []
    ends = [0, *(end.end() for end in re.finditer(_END, text.rstrip())), len(text)]
    passages = [text[start:end] for start, end in pairwise(ends)]
    return passages if 1 < len(passages) <= _MOST_PASSAGES else []


def merits(match: Match, sums: Floats) -> Floats:
    """How strongly each passage points to some class, in words that the model knows.

    Confidence alone would pick "Sent from my phone", which is short and all about phones.
    """
    known = match[View.WORDS].known_features + match[View.PAIRS].known_features
    strength = sums.max(axis=1) - sums.mean(axis=1)
    found: Floats = strength * np.sqrt(known) * match.familiarity**2
    return found


def core(passages: Sequence[str], merit: Sequence[float]) -> str:
    """The text with its weak passages blanked, so that every other word keeps its place."""
    least = _LEAST_MERIT * max(merit)
    pairs = zip(passages, merit, strict=True)
    return "".join(re.sub(r"\S", " ", text) if own < least else text for text, own in pairs)


def blanked(text: str, kept: str) -> list[str]:
    """The passages of a text that its core lacks."""
    return [part.strip() for part in passages_of(text) if part.strip() not in kept]
