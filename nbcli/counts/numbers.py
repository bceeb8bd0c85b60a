"""A bounded histogram of a number column, for each class.

A cell holds the floats that agree in all but their last `shift` bits, and `shift` is the least
that keeps the occupied cells within `MAX_CELLS`. So the grid does not depend on the order of the
rows, a finer grid folds exactly into a coarser one, and an outlier costs one cell however far out.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from nbcli.arrays import Array, Floats, Indexes, lengths_of, run_bounds

MAX_CELLS = 1024
# At this shift the whole range of floats fits in `MAX_CELLS`.
MAX_SHIFT = 54


class Histogram(NamedTuple):
    shift: int
    cells: Array  # ascending
    counts: Array  # cells by classes

    @classmethod
    def empty(cls) -> Histogram:
        return cls(0, np.zeros(0, np.int64), np.zeros((0, 0), np.int64))

    @classmethod
    def of(
        cls, values: Floats, classes: Indexes, copies: Array | int = 1, shift: int = 0
    ) -> Histogram:
        """Count each value under its class, `copies` times over."""
        if not len(values):
            return cls.empty()
        keys = _flip_negatives(values.view(np.int64)) >> shift
        order = np.argsort(keys)
        excess, cells, bounds = _fit(keys[order])
        positions = np.arange(len(cells)).repeat(lengths_of(bounds))
        width = int(classes.max()) + 1
        counts = np.zeros(len(cells) * width, np.int64)
        weights = np.broadcast_to(copies, order.shape)[order]
        np.add.at(counts, positions * width + classes[order], weights)
        return cls(shift + excess, cells, counts.reshape(-1, width))

    def plus(self, other: Histogram, sign: int = 1) -> Histogram:
        """On the coarser of the two grids. A sign of -1 subtracts, stopping at zero."""
        shift = max(self.shift, other.shift)
        width = max(self.counts.shape[1], other.counts.shape[1])
        keys = np.concatenate([part.cells >> (shift - part.shift) for part in (self, other)])
        counts = np.concatenate([self.counts_for(width), sign * other.counts_for(width)])
        order = np.argsort(keys, kind="stable")
        starts = run_bounds(keys[order])[:-1]
        keys, counts = keys[order[starts]], np.add.reduceat(counts[order], starts).clip(0)
        occupied = counts.any(axis=1)
        if not occupied.any():
            return self.empty()
        excess, cells, bounds = _fit(keys[occupied])
        return Histogram(shift + excess, cells, np.add.reduceat(counts[occupied], bounds[:-1]))

    def relabelled(self, mapping: Sequence[int]) -> Histogram:
        """With class `c` as `mapping[c]`."""
        counts = np.zeros((len(self.cells), max(mapping, default=-1) + 1), np.int64)
        for new, column in zip(mapping, self.counts.T, strict=False):
            counts[:, new] += column
        return self._replace(counts=counts)

    def counts_for(self, class_count: int) -> Array:
        """As cells by this many classes."""
        counts = np.zeros((len(self.cells), class_count), np.int64)
        counts[:, : self.counts.shape[1]] = self.counts[:, :class_count]
        return counts

    def bounds(self) -> tuple[Floats, Floats]:
        """The least and the greatest number of each cell."""
        first = self.cells << self.shift
        last = first | ((1 << self.shift) - 1)
        return _flip_negatives(first).view(np.float64), _flip_negatives(last).view(np.float64)

    def inner_edges(self) -> Floats:
        """Each cell's number nearest to zero, which is the shortest to write."""
        least, greatest = self.bounds()
        return np.where(self.cells < 0, greatest, least)


def _flip_negatives(bits: Array) -> Array:
    """Make the bits of floats sort as the floats do, or undo that."""
    flipped: Array = bits ^ (bits >> 63 & np.iinfo(np.int64).max)
    return flipped


def _fit(keys: Array) -> tuple[int, Array, Indexes]:
    """The bits that sorted keys must lose, the cells that remain, and the keys' bounds by cell."""
    # Neighbours stay apart for as long as a bit in which they differ is kept.
    differences = (keys[1:] ^ keys[:-1]).view(np.uint64)
    excess = 0
    if len(differences) >= MAX_CELLS:
        excess = int(np.partition(differences, -MAX_CELLS)[-MAX_CELLS]).bit_length()
    bounds = run_bounds(keys := keys >> excess)
    return excess, keys[bounds[:-1]], bounds


MANTISSA_BITS = 53
# Products of limbs this narrow can be summed in 64 bits over 2**25 rows.
LIMB_BITS = 18
_LARGEST_FLOAT = Fraction(sys.float_info.max)


class Moments(NamedTuple):
    rows: int = 0
    total: Fraction = Fraction(0)
    squares: Fraction = Fraction(0)

    def plus(self, other: Moments, sign: int = 1) -> Moments:
        """A sign of -1 subtracts."""
        rows = self.rows + sign * other.rows
        if rows <= 0:
            return Moments()
        return Moments(rows, self.total + sign * other.total, self.squares + sign * other.squares)

    @property
    def mean(self) -> float:
        return _nearest_float(self.total / self.rows)

    @property
    def variance(self) -> float:
        """The sample variance, or zero for a single value."""
        if self.rows < 2:
            return 0.0
        scatter = self.squares - self.total**2 / self.rows
        return max(0.0, _nearest_float(scatter / (self.rows - 1)))


def moments_by_class(values: Floats, classes: Indexes) -> dict[int, Moments]:
    """A float is an integer times a power of two, so sum the integers of each power."""
    if not len(values):
        return {}
    fractions, exponents = np.frexp(values)
    mantissas = (fractions * 2.0**MANTISSA_BITS).astype(np.int64)
    lowest = int(exponents.min())
    span = int(exponents.max()) - lowest + 1
    groups = classes * span + (exponents - lowest)
    sizes = np.bincount(groups)
    occupied = np.flatnonzero(sizes)

    def group_sums(*limbs: Array) -> list[int]:
        joined = np.zeros(len(occupied), object)
        for limb in limbs:
            sums = np.zeros(len(sizes), np.int64)
            np.add.at(sums, groups, limb)
            joined = (joined << LIMB_BITS) + sums[occupied].astype(object)
        return list(joined)

    mask = (1 << LIMB_BITS) - 1
    high, middle, low = mantissas >> 2 * LIMB_BITS, mantissas >> LIMB_BITS & mask, mantissas & mask
    totals = group_sums(high, middle, low)
    squares = group_sums(
        high * high,
        2 * high * middle,
        2 * high * low + middle * middle,
        2 * middle * low,
        low * low,
    )
    by_class: dict[int, list[int]] = {}
    for group, total, square in zip(occupied.tolist(), totals, squares, strict=True):
        index, power = divmod(group, span)
        running = by_class.setdefault(index, [0, 0, 0])
        running[0] += int(sizes[group])
        running[1] += total << power
        running[2] += square << 2 * power
    unit = Fraction(2) ** (lowest - MANTISSA_BITS)
    return {
        index: Moments(rows, total * unit, square * unit**2)
        for index, (rows, total, square) in by_class.items()
    }


def _nearest_float(value: Fraction) -> float:
    return float(max(-_LARGEST_FLOAT, min(value, _LARGEST_FLOAT)))
