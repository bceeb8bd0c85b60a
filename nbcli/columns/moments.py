"""Exact sums of numbers and of their squares, which can be added and subtracted in any order."""

from __future__ import annotations

import sys
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

MANTISSA_BITS = 53
# Products of limbs this narrow can be summed in 64 bits over 2**25 rows.
LIMB_BITS = 18
_LARGEST_FLOAT = Fraction(sys.float_info.max)


class Moments(NamedTuple):
    rows: int = 0
    total: Fraction = Fraction(0)
    squares: Fraction = Fraction(0)

    def plus(self, other: Moments, sign: int = 1) -> Moments:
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


def moments_by_class(values: NDArray[np.float64], classes: NDArray[np.intp]) -> dict[int, Moments]:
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

    def group_sums(*limbs: NDArray[np.int64]) -> list[int]:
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
