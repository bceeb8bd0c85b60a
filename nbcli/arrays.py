"""Names for the arrays that the layers pass around, and the index tricks that they share."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

# Written as strings because importing numpy.typing slows every start.
Array: TypeAlias = "np.ndarray[Any, np.dtype[Any]]"
Floats: TypeAlias = Array  # single or double precision
Indexes: TypeAlias = "np.ndarray[Any, np.dtype[np.signedinteger[Any]]]"
Keys: TypeAlias = "np.ndarray[Any, np.dtype[np.uint64]]"
Mask: TypeAlias = "np.ndarray[Any, np.dtype[np.bool_]]"


# A 64-bit key leaves its lowest bits, the slot, free for the number of a document or a class.
SLOTS = 1 << 14
SLOT = np.uint64(SLOTS - 1)
KEY = ~SLOT

_FEW_CLASSES = 16
_MANY_RANGES = 4000


def bounds_of(lengths: Array) -> Indexes:
    """Where consecutive runs of these lengths start, and where the last one ends."""
    bounds = np.zeros(len(lengths) + 1, np.intp)
    np.add.accumulate(lengths, out=bounds[1:], dtype=np.intp)
    return bounds


def lengths_of(bounds: Array) -> Array:
    """The reverse of `bounds_of`: [0, 2, 5] gives [2, 3]."""
    lengths: Array = bounds[1:] - bounds[:-1]
    return lengths


def ranges(starts: Array, lengths: Array) -> Indexes:
    """Every `range(start, start + length)`, end to end: [5, 0] and [2, 1] give [5, 6, 0]."""
    if len(starts) == 1:  # as for one message, where the steps below cost more than the work
        return np.arange(starts[0], starts[0] + lengths[0])
    bounds = bounds_of(lengths)
    shifts = starts - bounds[:-1]
    if len(starts) < _MANY_RANGES:
        indexes: Indexes = shifts.repeat(lengths) + np.arange(bounds[-1])
        return indexes
    steps = np.ones(bounds[-1] + 1, np.intp)  # `repeat` is slow to copy many short runs.
    np.add.at(steps, bounds[:-1], np.diff(shifts, prepend=1))
    return steps.cumsum(out=steps)[:-1]


def run_bounds(values: Array) -> Indexes:
    """Where each run of equal values starts, and the last ends: [7, 7, 9] gives [0, 2, 3]."""
    changes = np.empty(len(values) + 1, bool)
    changes[0] = changes[-1] = True
    np.not_equal(values[1:], values[:-1], out=changes[1:-1])
    return changes.nonzero()[0]


def distinct(values: Array) -> Array:
    """The sorted distinct values; much quicker than `np.unique`, which hashes."""
    ordered = np.sort(values)
    return ordered.take(run_bounds(ordered)[:-1])


def by_group(rows: Array, groups: Indexes, count: int) -> Array:
    """Rows of whole numbers added up in `count` groups. Those of a negative group are left out."""
    sums = np.zeros((count, *rows.shape[1:]), np.int64)
    np.add.at(sums, groups[groups >= 0], rows[groups >= 0])
    return sums


def logistic(log_odds: Floats) -> Floats:
    """Log odds to probabilities."""
    chances: Floats = np.exp(-np.logaddexp(0, -log_odds))
    return chances


def softmax(scores: Floats) -> Floats:
    """Along the last axis. Scores that are all minus infinity give equal shares."""
    if scores.shape[-1] < _FEW_CLASSES:
        scores = np.asfortranarray(scores)  # numpy is slow to reduce many short rows
    top = scores.max(axis=-1, keepdims=True)
    hopeless = np.isneginf(top)
    shares: Floats = np.exp(np.where(hopeless, 0, scores - np.where(hopeless, 0, top)))
    shares /= shares.sum(axis=-1, keepdims=True)
    return shares
