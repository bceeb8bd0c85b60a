"""The counts of number and category columns, by class, and their JSON form."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import reduce
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nbcli.counts.numbers import MAX_SHIFT, Histogram, Moments, moments_by_class
from nbcli.documents import Categories, Schema
from nbcli.errors import ModelError


class ColumnSummary(NamedTuple):
    name: str
    kind: Literal["category", "number"]
    # By class name: the commonest values, or the mean and the standard deviation.
    classes: dict[str, str]


class Columns:
    """Counts by class index. The same rows give the same counts, in any order and any batches."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.categories = {name: CategoryCounts() for name in schema.category}
        self.numbers = {name: NumberCounts() for name in schema.number}

    @classmethod
    def of(
        cls,
        schema: Schema,
        numbers: Mapping[str, NDArray[np.float64]],
        categories: Mapping[str, Categories],
        classes: NDArray[np.intp],
    ) -> Self:
        """Count a batch. A column that it lacks is missing in every row."""
        columns = cls(schema)
        classes = classes.astype(np.intp, copy=False)
        for name in columns.categories.keys() & categories.keys():
            columns.categories[name] = CategoryCounts.of(categories[name], classes)
        for name in columns.numbers.keys() & numbers.keys():
            columns.numbers[name] = NumberCounts.of(numbers[name], classes)
        return columns

    def add(self, other: Self, sign: int = 1) -> None:
        """Add the other's rows, or with a sign of -1 take them out, never going below zero."""
        for name, category in self.categories.items():
            category.add(other.categories[name], sign)
        for name, number in self.numbers.items():
            number.add(other.numbers[name], sign)

    def relabel(self, mapping: Sequence[int]) -> None:
        """Move class `i` to `mapping[i]`, adding up classes that meet."""
        for category in self.categories.values():
            category.relabel(mapping)
        for number in self.numbers.values():
            number.relabel(mapping)

    def describe(self, names: Sequence[str]) -> list[ColumnSummary]:
        def by_class(counts: CategoryCounts | NumberCounts) -> dict[str, str]:
            return {
                name: counts.summary(index) if index in counts.by_class else "no values"
                for index, name in enumerate(names)
            }

        return [
            *(ColumnSummary(n, "category", by_class(c)) for n, c in self.categories.items()),
            *(ColumnSummary(n, "number", by_class(c)) for n, c in self.numbers.items()),
        ]

    def to_json(self, names: Sequence[str]) -> dict[str, Any]:
        return {
            "category": {name: counts.to_json(names) for name, counts in self.categories.items()},
            "number": {name: counts.to_json(names) for name, counts in self.numbers.items()},
        }

    @classmethod
    def from_json(cls, schema: Schema, stored: Any, names: Sequence[str]) -> Self:
        columns = cls(schema)
        indexes = {name: index for index, name in enumerate(names)}
        try:
            for name in schema.category:
                columns.categories[name] = CategoryCounts.from_json(
                    stored["category"][name], indexes
                )
            for name in schema.number:
                columns.numbers[name] = NumberCounts.from_json(stored["number"][name], indexes)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise ModelError(
                f"the counts of column {name!r} are damaged; restore the model or run nb train"
            ) from error
        return columns


COMMONEST_SHOWN = 3


class CategoryCounts:
    def __init__(self) -> None:
        self.by_class: dict[int, Counter[str]] = {}

    @classmethod
    def of(cls, column: Categories, classes: NDArray[np.intp]) -> Self:
        counted = cls()
        present = column.codes >= 0
        width = len(column.values)
        pairs, sizes = np.unique((classes * width + column.codes)[present], return_counts=True)
        for pair, size in zip(pairs.tolist(), sizes.tolist(), strict=True):
            index, code = divmod(pair, width)
            if index not in counted.by_class:
                counted.by_class[index] = Counter()
            counted.by_class[index][column.values[code]] += size
        return counted

    def add(self, other: Self, sign: int) -> None:
        for index, counts in list(other.by_class.items()):
            own = self.by_class.setdefault(index, Counter())
            if sign > 0:
                own.update(counts)
            else:
                own -= counts
            if not own:
                del self.by_class[index]

    def relabel(self, mapping: Sequence[int]) -> None:
        old, self.by_class = self.by_class, {}
        for index, counts in old.items():
            self.by_class.setdefault(mapping[index], Counter()).update(counts)

    def summary(self, index: int) -> str:
        counts = self.by_class[index]
        ranked = sorted(counts, key=lambda value: (-counts[value], value))[:COMMONEST_SHOWN]
        return ", ".join(f"{value} {counts[value] / counts.total():.0%}" for value in ranked)

    def to_json(self, names: Sequence[str]) -> dict[str, Any]:
        return {
            names[index]: dict(sorted(self.by_class[index].items()))
            for index in _by_name(self.by_class, names)
        }

    @classmethod
    def from_json(cls, stored: Any, indexes: Mapping[str, int]) -> Self:
        counted = cls()
        for name, counts in stored.items():
            if counts:
                checked = {value: _count(count) for value, count in counts.items()}
                counted.by_class[indexes[name]] = Counter(checked)
        return counted


class NumberCounts:
    def __init__(self) -> None:
        self.by_class: dict[int, Moments] = {}
        self.histogram = Histogram.empty()

    @classmethod
    def of(cls, column: NDArray[np.float64], classes: NDArray[np.intp]) -> Self:
        counted = cls()
        present = np.isfinite(column)
        values = column[present] + 0.0  # -0.0 is 0.0
        classes = classes[present]
        counted.by_class = moments_by_class(values, classes)
        counted.histogram = Histogram.of(values, classes)
        return counted

    def pooled(self) -> Moments:
        return reduce(Moments.plus, self.by_class.values(), Moments())

    def add(self, other: Self, sign: int) -> None:
        for index, moments in list(other.by_class.items()):
            self.by_class[index] = self.by_class.get(index, Moments()).plus(moments, sign)
            if not self.by_class[index].rows:
                del self.by_class[index]
        self.histogram = self.histogram.plus(other.histogram, sign)

    def relabel(self, mapping: Sequence[int]) -> None:
        old, self.by_class = self.by_class, {}
        for index, moments in old.items():
            new = mapping[index]
            self.by_class[new] = self.by_class.get(new, Moments()).plus(moments)
        self.histogram = self.histogram.relabelled(mapping)

    def summary(self, index: int) -> str:
        moments = self.by_class[index]
        return f"{moments.mean:.6g} ± {math.sqrt(moments.variance):.3g}"

    def to_json(self, names: Sequence[str]) -> dict[str, Any]:
        edges = self.histogram.inner_edges()
        counts = self.histogram.counts_for(len(names))
        classes = {}
        for index in _by_name(self.by_class, names):
            moments = self.by_class[index]
            occupied = counts[:, index] > 0
            classes[names[index]] = {
                "rows": moments.rows,
                "sum": str(moments.total),
                "sum_of_squares": str(moments.squares),
                "cells": edges[occupied].tolist(),
                "counts": counts[occupied, index].tolist(),
            }
        return {"dropped_bits": self.histogram.shift, "classes": classes}

    @classmethod
    def from_json(cls, stored: Any, indexes: Mapping[str, int]) -> Self:
        counted = cls()
        edges: list[float] = []
        classes: list[int] = []
        copies: list[int] = []
        for name, entry in stored["classes"].items():
            counted.by_class[indexes[name]] = Moments(
                _count(entry["rows"]), _fraction(entry["sum"]), _fraction(entry["sum_of_squares"])
            )
            for edge, count in zip(entry["cells"], entry["counts"], strict=True):
                edges.append(float(edge))
                classes.append(indexes[name])
                copies.append(_count(count))
        shift = stored["dropped_bits"]
        if not (0 <= shift <= MAX_SHIFT and type(shift) is int and all(map(math.isfinite, edges))):
            raise ValueError("a histogram is out of range")
        counted.histogram = Histogram.of(
            np.array(edges), np.array(classes, np.intp), np.array(copies, np.int64), shift
        )
        return counted


def _by_name(indexes: Iterable[int], names: Sequence[str]) -> list[int]:
    return sorted(indexes, key=names.__getitem__)


def _count(value: object) -> int:
    if type(value) is not int or not 0 < value < 2**53:
        raise ValueError(f"{value!r} is not a count")
    return value


def _fraction(text: str) -> Fraction:
    # Fraction alone would also take 1e999999999, and try to work it out.
    if not re.fullmatch(r"-?\d+(/\d+)?", text):
        raise ValueError(f"{text!r} is not a fraction")
    return Fraction(text)
