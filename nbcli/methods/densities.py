"""Number and category columns: from their counts to log likelihoods, as rows by classes."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from nbcli.arrays import Floats
from nbcli.counts.columns import CategoryCounts, Columns, NumberCounts
from nbcli.counts.numbers import Histogram
from nbcli.documents import Categories


class ColumnScorer:
    """A snapshot of the counts, ready to score. A column not in `densities` is Gaussian."""

    def __init__(
        self, columns: Columns, class_count: int, alpha: float, densities: Mapping[str, str]
    ) -> None:
        self.names = (*columns.schema.category, *columns.schema.number)
        self._class_count = class_count
        self._categories = {
            name: CategoryTable(counts, class_count, alpha)
            for name, counts in columns.categories.items()
        }
        # A column that never varied cannot tell the classes apart.
        self._densities = {
            name: _density(densities.get(name, "gaussian"), counts, class_count, alpha)
            for name, counts in columns.numbers.items()
            if counts.pooled().variance and len(counts.histogram.cells)
        }
        self._ranges = {name: _usual_range(columns.numbers[name]) for name in self._densities}

    def part(self, name: str) -> object:
        """What scores a column that gives evidence."""
        return self._categories.get(name) or self._densities[name]

    def log_likelihoods(
        self, numbers: Mapping[str, Floats], categories: Mapping[str, Categories]
    ) -> tuple[Floats, NDArray[np.bool_]]:
        """Scores as (rows, columns, classes), and as (rows, columns) which values gave evidence.

        Columns are in the order of `names`. A value that is missing, a category that is new, and a
        number far outside the training values give no evidence, and score zero.
        """
        lengths = [*map(len, numbers.values()), *(len(c.codes) for c in categories.values())]
        rows = max(lengths, default=0)
        scores = np.zeros((len(self.names), rows, self._class_count))
        known = np.zeros((len(self.names), rows), np.bool_)
        for position, name in enumerate(self.names):
            if name in self._categories and name in categories:
                scores[position], known[position] = self._categories[name](categories[name])
            elif name in self._densities and name in numbers:
                (low, high), values = self._ranges[name], numbers[name].clip(-LARGEST, LARGEST)
                present = known[position] = (low <= values) & (values <= high)
                scores[position] = self._densities[name](np.where(present, values, 0))
                scores[position, ~present] = 0
        return scores.swapaxes(0, 1), known.T


class CategoryTable:
    def __init__(self, counts: CategoryCounts, class_count: int, alpha: float) -> None:
        values = sorted({value for seen in counts.by_class.values() for value in seen})
        self.rows = {value: row for row, value in enumerate(values)}
        self.counts = table = np.zeros((len(values), class_count), np.int64)
        for index, seen in counts.by_class.items():
            table[[self.rows[value] for value in seen], index] = list(seen.values())
        # Row -1 is for a missing or unseen value.
        self.table = np.vstack([smoothed_log_shares(table, alpha), np.zeros(class_count)])

    def __call__(self, column: Categories) -> tuple[Floats, NDArray[np.bool_]]:
        rows = np.array([*(self.rows.get(value, -1) for value in column.values), -1])[column.codes]
        return self.table.take(rows, axis=0), rows >= 0


def _usual_range(counts: NumberCounts) -> tuple[float, float]:
    """The training values' range, and a standard deviation either side; more if they are few.

    Further out, a density says only which class happens to be the widest.
    """
    pooled, (least, greatest) = counts.pooled(), _bounds(counts.histogram)
    margin = math.sqrt(pooled.variance) * (1 + _FEW_ROWS / pooled.rows)
    return least[0] - margin, greatest[-1] + margin


def _density(
    kind: str, counts: NumberCounts, class_count: int, alpha: float
) -> Callable[[Floats], Floats]:
    if kind == "bins":
        return Bins(counts, class_count, alpha)
    return (Kernels if kind == "kde" else Gaussian)(counts, class_count)


# Numbers are held within these, so that their squares and ratios stay finite.
LARGEST = 1e100
SMALLEST = 1e-100
# The variance of a class whose values are all alike, as a share of the column's.
VARIANCE_FLOOR = 1e-9
# Beyond this many deviations the normal density stops falling.
FARTHEST = 1e12
MAX_BINS = 32
_FEW_ROWS = 10
# A kernel is tabulated at this many points a bandwidth, out to this many bandwidths.
KERNEL_STEPS = 4
KERNEL_REACH = 5
# The share of a kernel density that is one wide curve common to all classes. Without it, a value
# far from all that was seen would be overwhelming evidence for whichever class is less far.
BACKGROUND_SHARE = 1e-4


def smoothed_log_shares(counts: NDArray[np.int64], alpha: float) -> Floats:
    """Counts as values by classes. A class with no values finds them all equally likely."""
    smoothed = counts + float(alpha)
    smoothed[:, smoothed.sum(axis=0) == 0] = 1
    with np.errstate(divide="ignore"):
        log_shares: Floats = np.log(smoothed / smoothed.sum(axis=0))
    return log_shares


class Gaussian:
    """A class with one value borrows the column's variance, and one with none its mean too."""

    def __init__(self, counts: NumberCounts, class_count: int) -> None:
        pooled = counts.pooled()
        means = np.full(class_count, pooled.mean)
        variances = np.full(class_count, pooled.variance)
        for index, moments in counts.by_class.items():
            means[index] = moments.mean
            if moments.rows > 1:
                variances[index] = moments.variance or VARIANCE_FLOOR * pooled.variance
        self.means = means.clip(-LARGEST, LARGEST)
        self.deviations = np.sqrt(variances).clip(SMALLEST, LARGEST)

    def __call__(self, values: Floats) -> Floats:
        distances = (values - self.means[:, None]) / self.deviations[:, None]
        heights = -np.log(self.deviations * math.sqrt(math.tau))
        scores: Floats = heights[:, None] - distances.clip(-FARTHEST, FARTHEST) ** 2 / 2
        return scores.T


class Bins:
    """Quantile bins of the whole column, then as a category."""

    def __init__(self, counts: NumberCounts, class_count: int, alpha: float) -> None:
        cells = counts.histogram.counts_for(class_count)
        sizes = cells.sum(axis=1)
        wanted = min(MAX_BINS, round(2 * sizes.sum() ** (1 / 3)))
        # By its middle rank, a very common value gets a bin of its own.
        bins = np.floor((sizes.cumsum() - sizes / 2) / sizes.sum() * wanted)
        starts = np.flatnonzero(np.diff(bins, prepend=-1))
        least, greatest = _bounds(counts.histogram)
        self.edges = (greatest[starts[1:] - 1] + least[starts[1:]]) / 2
        self.counts = np.add.reduceat(cells, starts)
        self.table = smoothed_log_shares(self.counts, alpha)

    def __call__(self, values: Floats) -> Floats:
        return self.table.take(np.searchsorted(self.edges, values, side="right"), axis=0)


class Kernels:
    """A Gaussian kernel on each cell of the histogram, with Silverman's bandwidth."""

    def __init__(self, counts: NumberCounts, class_count: int) -> None:
        least, greatest = _bounds(counts.histogram)
        centres = (least + greatest) / 2
        # A kernel is no narrower than its cell, nor than floats can tabulate.
        narrowest = np.maximum(greatest - least, np.abs(centres) * 2.0**-44)
        cells = counts.histogram.counts_for(class_count)
        pooled = cells.sum(axis=1)
        self.median = _quantile(centres, pooled, 0.5)
        self.spread = _spread(centres, pooled) or 1.0
        self.curves = []
        for own in cells.T:
            sizes = own if own.any() else pooled
            spread = _spread(centres, sizes) or self.spread
            bandwidth = 0.9 * spread * float(sizes.sum()) ** -0.2
            used = sizes > 0
            weights = sizes[used] / sizes.sum()
            self.curves.append(_curve(centres[used], weights, bandwidth, narrowest[used]))

    def __call__(self, values: Floats) -> Floats:
        order = np.argsort(values)  # interpolation is several times faster in order
        ascending = values[order]
        distances = ((ascending - self.median) / self.spread).clip(-FARTHEST, FARTHEST)
        cauchy = 1 / (math.pi * self.spread * (1 + distances**2))
        kernels = np.array([np.interp(ascending, *curve) for curve in self.curves])
        scores = np.empty((len(values), len(self.curves)))
        scores[order] = np.log((1 - BACKGROUND_SHARE) * kernels + BACKGROUND_SHARE * cauchy).T
        return scores


def _bounds(histogram: Histogram) -> tuple[Floats, Floats]:
    least, greatest = histogram.bounds()
    # The outer bound of an outermost cell may be NaN, which fmax and fmin pass over.
    return np.fmax(least, -LARGEST).clip(max=LARGEST), np.fmin(greatest, LARGEST).clip(min=-LARGEST)


def _quantile(centres: Floats, sizes: NDArray[np.int64], share: float) -> float:
    return float(centres[np.searchsorted(sizes.cumsum(), share * sizes.sum())])


def _spread(centres: Floats, sizes: NDArray[np.int64]) -> float:
    """The standard deviation, or the quartiles' estimate of it where outliers inflate it."""
    if np.count_nonzero(sizes) < 2:
        return 0.0
    offsets = centres - np.average(centres, weights=sizes)
    deviation = math.sqrt(sizes @ offsets**2 / (sizes.sum() - 1))
    robust = (_quantile(centres, sizes, 0.75) - _quantile(centres, sizes, 0.25)) / 1.349
    return max(SMALLEST, min(deviation, robust or deviation))


def _curve(
    centres: Floats, weights: Floats, bandwidth: float, narrowest: Floats
) -> tuple[Floats, Floats]:
    """Knots and heights of the sum of the kernels. Those of one width share a lattice."""
    doublings = np.ceil(np.log2(np.maximum(narrowest / bandwidth, 1)))
    offsets = np.arange(-KERNEL_STEPS * KERNEL_REACH, KERNEL_STEPS * KERNEL_REACH + 1)
    parts = []
    for doubling in np.unique(doublings):
        chosen = doublings == doubling
        width = bandwidth * 2**doubling
        step = width / KERNEL_STEPS
        positions = centres[chosen, None] / step
        lattice = np.round(positions) + offsets
        heights = np.exp(-(((lattice - positions) / KERNEL_STEPS) ** 2) / 2)
        heights *= weights[chosen, None] / (width * math.sqrt(math.tau))
        heights[:, [0, -1]] = 0  # so that the gaps between kernels interpolate to nothing
        points, slots = np.unique(lattice.ravel(), return_inverse=True)
        parts.append((points * step, np.bincount(slots, heights.ravel())))
    knots = np.unique(np.concatenate([points for points, _ in parts]))
    total = np.zeros(len(knots))
    for part in parts:
        total += np.interp(knots, *part)
    return knots, total
