"""Stretches of tokens, and the features that a window sliding along them finds."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from nbcli.arrays import Array, Indexes, Keys, Mask, lengths_of, ranges
from nbcli.features.keys import View, keys_for
from nbcli.tokenizer.hashing import SCRAMBLE


class Window(NamedTuple):
    """Some items of each text, end to end. An item is a token, or one of a token's letters."""

    tokens: Indexes
    texts: Keys  # the text that each item is in
    documents: Keys
    items: Indexes | int = 1  # how many each token has


class Found(NamedTuple):
    """One hash for each item of a window; a feature is there wherever `kept` says."""

    view: View
    window: Window
    hashes: Keys
    reach: tuple[int, ...] = (0,)  # the items that make the feature, counted from its first
    kept: Mask | None = None

    def entries(self) -> Keys:
        """Unsorted, and with repeats."""
        entries = keys_for(self.view, self.hashes)
        entries |= self.window.documents[: len(entries)]
        return entries if self.kept is None else entries.compress(self.kept)

    def makers(self) -> list[Indexes]:
        """The tokens that make each of the entries."""
        firsts = np.arange(len(self.hashes)) if self.kept is None else self.kept.nonzero()[0]
        tokens = self.window.tokens.repeat(self.window.items)
        return [tokens[firsts + step] for step in self.reach]


def opening(tokens: Indexes | None, bounds: Indexes, limit: int) -> Window:
    """The first few of each text's share of `tokens`; None is all the tokens."""
    lengths = np.minimum(lengths_of(bounds), limit)
    return window_of(_among(tokens, ranges(bounds[:-1], lengths)), lengths)


def closing(tokens: Indexes | None, bounds: Indexes, limit: int) -> Window:
    """Like `opening`, for the last few."""
    lengths = np.minimum(lengths_of(bounds), limit)
    return window_of(_among(tokens, ranges(bounds[1:] - lengths, lengths)), lengths)


def window_of(chosen: Indexes, lengths: Indexes) -> Window:
    """Tokens, of which each text has so many."""
    texts = np.arange(len(lengths), dtype=np.uint64).repeat(lengths)
    return Window(chosen, texts, texts)


def combine(first: Keys, second: Array) -> Keys:
    """A hash of both, in order."""
    combined: Keys = first * SCRAMBLE
    combined += second
    combined *= SCRAMBLE
    return combined


def sequences(view: View, window: Window, values: Keys, length: int) -> Found:
    """Every `length` consecutive items of one text."""
    count = max(len(values) - length + 1, 0)
    hashes = values[:count] * SCRAMBLE
    for step in range(1, length):
        hashes += values[step : step + count]
        hashes *= SCRAMBLE
    return Found(view, window, hashes, tuple(range(length)), _in_one_text(window, length - 1))


def couples(view: View, window: Window, values: Keys, distance: int) -> Found:
    """Every two items of one text that are `distance` apart, in either order."""
    hashes = values[:-distance] + values[distance:]
    return Found(view, window, hashes, (0, distance), _in_one_text(window, distance))


def _among(tokens: Indexes | None, places: Indexes) -> Indexes:
    return places if tokens is None else tokens.take(places)


def _in_one_text(window: Window, distance: int) -> Mask:
    same: Mask = window.texts[:-distance] == window.texts[distance:]
    return same
