"""The accumulator for all the number and category columns of a schema."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nbcli.columns.counts import CategoryCounts, NumberCounts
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
    def from_json(cls, schema: Schema, data: Any, names: Sequence[str]) -> Self:
        columns = cls(schema)
        indexes = {name: index for index, name in enumerate(names)}
        try:
            for name in schema.category:
                columns.categories[name] = CategoryCounts.from_json(data["category"][name], indexes)
            for name in schema.number:
                columns.numbers[name] = NumberCounts.from_json(data["number"][name], indexes)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise ModelError(
                f"the counts of column {name!r} are damaged; restore the model or run nb train"
            ) from error
        return columns
