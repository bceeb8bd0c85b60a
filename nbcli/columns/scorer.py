"""Log likelihoods of rows, column by column."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from nbcli.columns.accumulator import Columns
from nbcli.columns.counts import CategoryCounts, NumberCounts
from nbcli.columns.densities import LARGEST, Bins, Floats, Gaussian, Kernels, smoothed_log_shares
from nbcli.documents import Categories
from nbcli.errors import ModelError

DENSITIES = ("gaussian", "kde", "bins")


class ColumnScorer:
    """A snapshot of the counts, ready to score. A column not in `densities` is Gaussian."""

    def __init__(
        self, columns: Columns, class_count: int, alpha: float, densities: Mapping[str, str]
    ) -> None:
        self.names = (*columns.schema.category, *columns.schema.number)
        self._class_count = class_count
        self._categories = {
            name: _CategoryTable(counts, class_count, alpha)
            for name, counts in columns.categories.items()
        }
        # A column that never varied cannot tell the classes apart.
        self._densities = {
            name: _density(densities.get(name, "gaussian"), counts, class_count, alpha)
            for name, counts in columns.numbers.items()
            if counts.pooled().variance and len(counts.histogram.cells)
        }

    def log_likelihoods(
        self, numbers: Mapping[str, Floats], categories: Mapping[str, Categories]
    ) -> tuple[Floats, NDArray[np.bool_]]:
        """Scores as (rows, columns, classes), and as (rows, columns) which values gave evidence.

        Columns are in the order of `names`. A value that gave no evidence scores zero.
        """
        lengths = [*map(len, numbers.values()), *(len(c.codes) for c in categories.values())]
        rows = max(lengths, default=0)
        scores = np.zeros((len(self.names), rows, self._class_count))
        known = np.zeros((len(self.names), rows), np.bool_)
        for position, name in enumerate(self.names):
            if name in self._categories and name in categories:
                scores[position], known[position] = self._categories[name](categories[name])
            elif name in self._densities and name in numbers:
                present = known[position] = np.isfinite(numbers[name])
                values = np.where(present, numbers[name], 0).clip(-LARGEST, LARGEST)
                scores[position] = self._densities[name](values)
                scores[position, ~present] = 0
        return scores.swapaxes(0, 1), known.T


class _CategoryTable:
    def __init__(self, counts: CategoryCounts, class_count: int, alpha: float) -> None:
        values = sorted({value for seen in counts.by_class.values() for value in seen})
        self.rows = {value: row for row, value in enumerate(values)}
        table = np.zeros((len(values), class_count), np.int64)
        for index, seen in counts.by_class.items():
            table[[self.rows[value] for value in seen], index] = list(seen.values())
        # Row -1 is for a missing or unseen value.
        self.table = np.vstack([smoothed_log_shares(table, alpha), np.zeros(class_count)])

    def __call__(self, column: Categories) -> tuple[Floats, NDArray[np.bool_]]:
        rows = np.array([*(self.rows.get(value, -1) for value in column.values), -1])[column.codes]
        return self.table.take(rows, axis=0), rows >= 0


def _density(
    kind: str, counts: NumberCounts, class_count: int, alpha: float
) -> Callable[[Floats], Floats]:
    match kind:
        case "gaussian":
            return Gaussian(counts, class_count)
        case "kde":
            return Kernels(counts, class_count)
        case "bins":
            return Bins(counts, class_count, alpha)
    raise ModelError(f"{kind!r} is not a density; choose from {', '.join(DENSITIES)}")
