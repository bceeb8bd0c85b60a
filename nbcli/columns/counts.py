"""The counts of one column, by class index, and their JSON form, by class name."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import reduce
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nbcli.columns.histogram import MAX_SHIFT, Histogram
from nbcli.columns.moments import Moments, moments_by_class
from nbcli.documents import Categories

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
    def from_json(cls, data: Any, indexes: Mapping[str, int]) -> Self:
        counted = cls()
        for name, counts in data.items():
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
    def from_json(cls, data: Any, indexes: Mapping[str, int]) -> Self:
        counted = cls()
        edges: list[float] = []
        classes: list[int] = []
        copies: list[int] = []
        for name, entry in data["classes"].items():
            counted.by_class[indexes[name]] = Moments(
                _count(entry["rows"]), _fraction(entry["sum"]), _fraction(entry["sum_of_squares"])
            )
            for edge, count in zip(entry["cells"], entry["counts"], strict=True):
                edges.append(float(edge))
                classes.append(indexes[name])
                copies.append(_count(count))
        shift = data["dropped_bits"]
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
