"""A bounded histogram of a number column, for each class.

A cell holds the floats that agree in all but their last `shift` bits, and `shift` is the least
that keeps the occupied cells within `MAX_CELLS`. So the grid does not depend on the order of the
rows, a finer grid folds exactly into a coarser one, and an outlier costs one cell however far out.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

MAX_CELLS = 1024
# At this shift the whole range of floats fits in `MAX_CELLS`.
MAX_SHIFT = 54


class Histogram(NamedTuple):
    shift: int
    cells: NDArray[np.int64]  # ascending
    counts: NDArray[np.int64]  # cells by classes

    @classmethod
    def empty(cls) -> Histogram:
        return cls(0, np.zeros(0, np.int64), np.zeros((0, 0), np.int64))

    @classmethod
    def of(
        cls,
        values: NDArray[np.float64],
        classes: NDArray[np.intp],
        copies: NDArray[np.int64] | int = 1,
        shift: int = 0,
    ) -> Histogram:
        if not len(values):
            return cls.empty()
        keys = _flip_negatives(values.view(np.int64)) >> shift
        order = np.argsort(keys)
        excess, cells, positions = _fit(keys[order])
        width = int(classes.max()) + 1
        counts = np.zeros(len(cells) * width, np.int64)
        weights = np.broadcast_to(copies, order.shape)[order]
        np.add.at(counts, positions * width + classes[order], weights)
        return cls(shift + excess, cells, counts.reshape(-1, width))

    def plus(self, other: Histogram, sign: int = 1) -> Histogram:
        shift = max(self.shift, other.shift)
        width = max(self.counts.shape[1], other.counts.shape[1])
        keys = np.concatenate([part.cells >> (shift - part.shift) for part in (self, other)])
        counts = np.concatenate([self.counts_for(width), sign * other.counts_for(width)])
        order = np.argsort(keys, kind="stable")
        keys, counts = _sum_runs(keys[order], counts[order])
        occupied = (counts > 0).any(axis=1)
        if not occupied.any():
            return self.empty()
        excess, cells, positions = _fit(keys[occupied])
        _, counts = _sum_runs(positions, np.maximum(counts[occupied], 0))
        return Histogram(shift + excess, cells, counts)

    def relabelled(self, mapping: Sequence[int]) -> Histogram:
        counts = np.zeros((len(self.cells), max(mapping, default=-1) + 1), np.int64)
        for new, column in zip(mapping, self.counts.T, strict=False):
            counts[:, new] += column
        return self._replace(counts=counts)

    def counts_for(self, class_count: int) -> NDArray[np.int64]:
        counts = np.zeros((len(self.cells), class_count), np.int64)
        counts[:, : self.counts.shape[1]] = self.counts[:, :class_count]
        return counts

    def bounds(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The least and the greatest number of each cell."""
        first = self.cells << self.shift
        last = first | ((1 << self.shift) - 1)
        return _flip_negatives(first).view(np.float64), _flip_negatives(last).view(np.float64)

    def inner_edges(self) -> NDArray[np.float64]:
        """Each cell's number nearest to zero, which is the shortest to write."""
        least, greatest = self.bounds()
        return np.where(self.cells < 0, greatest, least)


def _flip_negatives(bits: NDArray[np.int64]) -> NDArray[np.int64]:
    """Make the bits of floats sort as the floats do, or undo that."""
    flipped: NDArray[np.int64] = bits ^ (bits >> 63 & np.iinfo(np.int64).max)
    return flipped


def _fit(keys: NDArray[np.int64]) -> tuple[int, NDArray[np.int64], NDArray[np.int64]]:
    """The bits that sorted keys must lose, the cells that remain, and each key's cell."""
    # Neighbours stay apart for as long as a bit in which they differ is kept.
    differences = (keys[1:] ^ keys[:-1]).view(np.uint64)
    excess = 0
    if len(differences) >= MAX_CELLS:
        excess = int(np.partition(differences, -MAX_CELLS)[-MAX_CELLS]).bit_length()
    keys = keys >> excess
    starts = _run_starts(keys)
    return excess, keys[starts], np.cumsum(starts) - 1


def _run_starts(keys: NDArray[np.int64]) -> NDArray[np.bool_]:
    starts = np.ones(len(keys), np.bool_)
    starts[1:] = keys[1:] != keys[:-1]
    return starts


def _sum_runs(
    keys: NDArray[np.int64], counts: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    starts = np.flatnonzero(_run_starts(keys))
    return keys[starts], np.add.reduceat(counts, starts)
