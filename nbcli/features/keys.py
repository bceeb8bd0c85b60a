"""The layout of the 64-bit integers that name features and their counts.

From the top: the view (5 bits), the feature's hash (45) and a slot (14). A key has an empty slot.
An entry has a document's number there and a cell has a class's, so one sort groups either by
view and by feature.
"""

from __future__ import annotations

from enum import IntEnum

import numpy as np

from nbcli.arrays import KEY, SLOT, SLOTS, Array, Indexes, Keys, run_bounds

_VIEW_SHIFT = 59
# numpy is quicker to work with an array of no dimensions than with a number.
_HASH = np.array((1 << _VIEW_SHIFT) - SLOTS, np.uint64)
_VIEW_BITS = np.array(64 - _VIEW_SHIFT, np.uint64)
_BELOW_VIEW = np.array(_HASH | SLOT)


class View(IntEnum):
    """The ways to look at a document. All but the first count documents, not repeats."""

    OCCURRENCES = 0
    REPEATED = 1
    WORDS = 2
    STEMS = 3
    PAIRS = 4
    SHAPES = 5
    TRIPLES = 6
    NEIGHBOURS = 7
    LETTERS = 8
    OPENING = 9
    CLOSING = 10
    POSITIONS = 11
    LAYOUT = 12
    ROUTE = 13
    HEADERS = 14
    HEADER_PAIRS = 15
    HARD_WORDS = 16
    HARD_PAIRS = 17
    HARD_LAYOUT = 18
    HARD_ROUTE = 19
    HARD_HEADER_PAIRS = 20


# The same features again, counted only in the documents that the model found hard.
HARD_VIEWS = {
    View.WORDS: View.HARD_WORDS,
    View.PAIRS: View.HARD_PAIRS,
    View.LAYOUT: View.HARD_LAYOUT,
    View.ROUTE: View.HARD_ROUTE,
    View.HEADER_PAIRS: View.HARD_HEADER_PAIRS,
}
# These see no further than a text's first 120 tokens.
OPENING_VIEWS = [
    *(View.STEMS, View.PAIRS, View.SHAPES, View.TRIPLES, View.NEIGHBOURS, View.LETTERS),
    *(View.OPENING, View.POSITIONS, View.HARD_PAIRS),
]
VIEWS = len(View)
_VIEW_STARTS = np.arange(VIEWS + 1, dtype=np.uint64) << _VIEW_SHIFT


def keys_for(view: View, hashes: Keys) -> Keys:
    """The keys of the features that have these hashes in a view."""
    keys: Keys = hashes >> _VIEW_BITS
    keys &= _HASH
    keys |= _VIEW_STARTS[view, ...]
    return keys


def moved_to(view: View, keys: Keys) -> Keys:
    """The same hashes and slots in another view."""
    moved: Keys = keys & _BELOW_VIEW
    moved |= _VIEW_STARTS[view, ...]
    return moved


def keys_among(ordered: Keys) -> Keys:
    """The distinct keys of sorted entries or cells."""
    keys = ordered & KEY
    return keys.take(run_bounds(keys)[:-1])


def views_of(keys: Keys) -> Indexes:
    """The view of each key, entry or cell."""
    return (keys >> _VIEW_SHIFT).view(np.int64)


def slots_of(keys: Keys) -> Indexes:
    """The document of each entry, or the class of each cell."""
    return (keys & SLOT).view(np.int64)


def with_slots(keys: Keys, slots: Array) -> Keys:
    """Entries or cells: the same keys with these documents or classes."""
    filled: Keys = keys & KEY
    filled |= slots.astype(np.uint64, copy=False)
    return filled


def view_bounds(ordered: Keys) -> Indexes:
    """Where each view starts in a sorted array, and where the last one ends."""
    return ordered.searchsorted(_VIEW_STARTS)


def view_slice(ordered: Keys, view: View) -> slice:
    """One view's part of a sorted array."""
    return slice(*ordered.searchsorted(_VIEW_STARTS[view : view + 2]))
