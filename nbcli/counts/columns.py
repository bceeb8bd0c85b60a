"""The counts of number and category columns, by class, and their JSON form."""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import reduce
from typing import Any, Literal, NamedTuple

import numpy as np

from nbcli.arrays import Floats, Indexes
from nbcli.counts.numbers import MAX_SHIFT, Histogram, Moments, moments_by_class
from nbcli.documents import Categories, Schema

_COMMONEST_SHOWN = 3


class ColumnSummary(NamedTuple):
    name: str
    kind: Literal["category", "number"]
    # By class name: the commonest values, or the mean and the standard deviation.
    classes: dict[str, str]


class Columns(NamedTuple):
    """Counts by class index. The same rows give the same counts, in any order and any batches."""

    schema: Schema
    categories: Mapping[str, CategoryCounts]
    numbers: Mapping[str, NumberCounts]

    @staticmethod
    def of(
        numbers: Mapping[str, Floats], categories: Mapping[str, Categories], classes: Indexes
    ) -> Columns:
        """Count a batch's columns."""
        return Columns(
            Schema(category=tuple(categories), number=tuple(numbers)),
            {name: CategoryCounts.of(column, classes) for name, column in categories.items()},
            {name: NumberCounts.of(column, classes) for name, column in numbers.items()},
        )

    def changed(self, other: Columns, sign: int) -> Columns:
        """With the other's rows added, or for a sign of -1 taken out, never going below zero."""
        return Columns(
            self.schema,
            {name: c.changed(other.categories[name], sign) for name, c in self.categories.items()},
            {name: c.changed(other.numbers[name], sign) for name, c in self.numbers.items()},
        )

    def regrouped(self, places: Sequence[int]) -> Columns:
        """With class `c` as `places[c]`. Classes that meet are added up."""
        return Columns(
            self.schema,
            {name: counts.regrouped(places) for name, counts in self.categories.items()},
            {name: counts.regrouped(places) for name, counts in self.numbers.items()},
        )

    def describe(self, names: Sequence[str]) -> list[ColumnSummary]:
        """What `nb info` shows of each column, for classes of these names."""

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
        """As a model's file holds them, by class name."""
        classes = sorted(enumerate(names), key=lambda pair: pair[1])
        return {
            "category": {name: counts.to_json(classes) for name, counts in self.categories.items()},
            "number": {name: counts.to_json(classes) for name, counts in self.numbers.items()},
        }

    @staticmethod
    def from_json(schema: Schema, stored: Any, names: Sequence[str]) -> Columns:
        """The reverse of `to_json`. Damage raises a built-in error."""
        indexes = {name: index for index, name in enumerate(names)}
        return Columns(
            schema,
            {n: CategoryCounts.from_json(stored["category"][n], indexes) for n in schema.category},
            {n: NumberCounts.from_json(stored["number"][n], indexes) for n in schema.number},
        )


class CategoryCounts(NamedTuple):
    by_class: Mapping[int, Counter[str]]

    @staticmethod
    def of(column: Categories, classes: Indexes) -> CategoryCounts:
        by_class: dict[int, Counter[str]] = defaultdict(Counter)
        present, width = column.codes >= 0, len(column.values)
        pairs, sizes = np.unique((classes * width + column.codes)[present], return_counts=True)
        for pair, size in zip(pairs.tolist(), sizes.tolist(), strict=True):
            by_class[pair // width][column.values[pair % width]] += size
        return CategoryCounts(dict(by_class))

    def changed(self, other: CategoryCounts, sign: int) -> CategoryCounts:
        by_class = dict(self.by_class)
        for index, counts in other.by_class.items():
            own = by_class[index] = Counter(by_class.get(index))
            if sign > 0:
                own.update(counts)
            else:
                own -= counts
        return CategoryCounts({index: counts for index, counts in by_class.items() if counts})

    def regrouped(self, places: Sequence[int]) -> CategoryCounts:
        by_class: dict[int, Counter[str]] = defaultdict(Counter)
        for index, counts in self.by_class.items():
            by_class[places[index]].update(counts)
        return CategoryCounts(dict(by_class))

    def summary(self, index: int) -> str:
        counts = self.by_class[index]
        ranked = sorted(counts, key=lambda value: (-counts[value], value))[:_COMMONEST_SHOWN]
        return ", ".join(f"{value} {counts[value] / counts.total():.0%}" for value in ranked)

    def to_json(self, classes: Sequence[tuple[int, str]]) -> dict[str, Any]:
        own = self.by_class
        return {name: dict(sorted(own[index].items())) for index, name in classes if index in own}

    @staticmethod
    def from_json(stored: Any, indexes: Mapping[str, int]) -> CategoryCounts:
        by_class = {
            indexes[name]: Counter({value: _count(count) for value, count in counts.items()})
            for name, counts in stored.items()
            if counts
        }
        return CategoryCounts(by_class)


class NumberCounts(NamedTuple):
    by_class: Mapping[int, Moments]
    histogram: Histogram

    @staticmethod
    def of(column: Floats, classes: Indexes) -> NumberCounts:
        present = np.isfinite(column)
        values, classes = column[present] + 0.0, classes[present]  # -0.0 is 0.0
        return NumberCounts(moments_by_class(values, classes), Histogram.of(values, classes))

    def pooled(self) -> Moments:
        """Of all the classes together."""
        return reduce(Moments.plus, self.by_class.values(), Moments())

    def changed(self, other: NumberCounts, sign: int) -> NumberCounts:
        by_class = dict(self.by_class)
        for index, moments in other.by_class.items():
            by_class[index] = by_class.get(index, Moments()).plus(moments, sign)
        by_class = {index: moments for index, moments in by_class.items() if moments.rows}
        return NumberCounts(by_class, self.histogram.plus(other.histogram, sign))

    def regrouped(self, places: Sequence[int]) -> NumberCounts:
        by_class: dict[int, Moments] = {}
        for index, moments in self.by_class.items():
            by_class[places[index]] = by_class.get(places[index], Moments()).plus(moments)
        return NumberCounts(by_class, self.histogram.relabelled(places))

    def summary(self, index: int) -> str:
        moments = self.by_class[index]
        return f"{moments.mean:.6g} ± {math.sqrt(moments.variance):.3g}"

    def to_json(self, classes: Sequence[tuple[int, str]]) -> dict[str, Any]:
        edges, counts = self.histogram.inner_edges(), self.histogram.counts_for(len(classes))
        entries = {
            name: {
                "rows": moments.rows,
                "sum": str(moments.total),
                "sum_of_squares": str(moments.squares),
                "cells": edges[counts[:, index] > 0].tolist(),
                "counts": counts[counts[:, index] > 0, index].tolist(),
            }
            for index, name in classes
            if (moments := self.by_class.get(index))
        }
        return {"dropped_bits": self.histogram.shift, "classes": entries}

    @staticmethod
    def from_json(stored: Any, indexes: Mapping[str, int]) -> NumberCounts:
        entries = {indexes[name]: entry for name, entry in stored["classes"].items()}
        by_class = {
            index: Moments(_count(e["rows"]), _fraction(e["sum"]), _fraction(e["sum_of_squares"]))
            for index, e in entries.items()
        }
        cells = [
            (float(edge), index, _count(count))
            for index, entry in entries.items()
            for edge, count in zip(entry["cells"], entry["counts"], strict=True)
        ]
        edges, classes, copies = (np.array([cell[part] for cell in cells]) for part in range(3))
        shift = stored["dropped_bits"]
        if not (0 <= shift <= MAX_SHIFT and type(shift) is int and np.isfinite(edges).all()):
            raise ValueError("a histogram is out of range")
        return NumberCounts(by_class, Histogram.of(edges, classes, copies, shift))


def _count(value: object) -> int:
    if type(value) is not int or not 0 < value < 2**53:
        raise ValueError(f"{value!r} is not a count")
    return value


def _fraction(text: str) -> Fraction:
    # Fraction alone would also take 1e999999999, and try to work it out.
    if not re.fullmatch(r"-?\d+(/\d+)?", text):
        raise ValueError(f"{text!r} is not a fraction")
    return Fraction(text)
