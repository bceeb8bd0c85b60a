"""Parsed documents held in memory, for work that must go over them more than once."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Self

import numpy as np

from nbcli.arrays import KEY, Array, Floats, Indexes, Keys
from nbcli.documents import PARCEL_BYTES, PARCEL_DOCUMENTS, Batch, Categories, Content, Schema


def identities(batch: Batch) -> Keys:
    """The documents' digests, cut to the bits that a model's ledger keeps."""
    keys: Keys = np.asarray(batch.digests(), np.uint64) & KEY
    return keys


class ParsedBatch(Batch):
    """A batch of any size. It is also a parcel, and a source, of its own documents."""

    schema: Schema | None = None

    def __init__(
        self,
        sources: Sequence[str],
        labels: Sequence[str | None],
        contents: Sequence[Content],
        keys: Keys,
        numbers: Mapping[str, Floats],
        categories: Mapping[str, Categories],
        vectors: Array | None = None,
    ) -> None:
        super().__init__(sources, labels)
        self._contents, self._keys = contents, keys
        self._numbers, self._categories = numbers, categories
        self.vectors = vectors  # an encoder's, once it has read the documents

    @classmethod
    def of(cls, batch: Batch) -> Self:
        """Parse a batch."""
        parts = batch.contents(), identities(batch), batch.numbers(), batch.categories()
        return cls(batch.sources, batch.labels, *parts, getattr(batch, "vectors", None))

    @classmethod
    def joined(cls, parts: Sequence[ParsedBatch]) -> Self:
        """One after another. A column that a part lacks is missing in its rows."""
        numbers = dict.fromkeys(name for part in parts for name in part.numbers())
        categories = dict.fromkeys(name for part in parts for name in part.categories())
        vectors = [part.vectors for part in parts if part.vectors is not None]
        return cls(
            list(chain.from_iterable(part.sources for part in parts)),
            list(chain.from_iterable(part.labels for part in parts)),
            list(chain.from_iterable(part.contents() for part in parts)),
            np.concatenate([np.zeros(0, np.uint64), *map(identities, parts)]),
            {name: _joined_numbers(parts, name) for name in numbers},
            {name: _joined_categories(parts, name) for name in categories},
            np.concatenate(vectors) if vectors else None,
        )

    def contents(self) -> Sequence[Content]:
        return self._contents

    def digests(self) -> Keys:
        return self._keys

    def numbers(self) -> Mapping[str, Floats]:
        return self._numbers

    def categories(self) -> Mapping[str, Categories]:
        return self._categories

    def take(self, positions: Sequence[int] | Indexes) -> Self:
        chosen = np.asarray(positions, np.intp)
        listed = chosen.tolist()
        taken = type(self)(
            [self.sources[position] for position in listed],
            [self.labels[position] for position in listed],
            [self._contents[position] for position in listed],
            self._keys[chosen],
            {name: values[chosen] for name, values in self._numbers.items()},
            {name: Categories(v, codes[chosen]) for name, (v, codes) in self._categories.items()},
            None if self.vectors is None else self.vectors[chosen],
        )
        taken.schema = self.schema
        return taken

    def rewritten(self, contents: Sequence[Content]) -> Self:
        """The same documents with other contents, but the vectors that they had."""
        parts = contents, self._keys, self._numbers, self._categories, self.vectors
        return type(self)(self.sources, self.labels, *parts)

    def known_as(self, keys: Keys) -> Self:
        """The same documents under other identities."""
        parts = self._contents, keys, self._numbers, self._categories, self.vectors
        return type(self)(self.sources, self.labels, *parts)

    def open(self) -> Self:
        return self

    @property
    def size(self) -> int:
        return int(self.lengths().sum())

    def lengths(self) -> Indexes:
        """Each document's size in characters, counting a typical one for a field or a cell."""
        cells = len(self._numbers) + len(self._categories)
        sizes = (len(text) + 50 * len(fields) for text, fields in self._contents)
        return np.fromiter(sizes, np.intp, len(self)) + 8 * cells

    def parcels(self) -> Iterator[Self]:
        return map(self.take, in_parcels(self.lengths()))


def in_parcels(lengths: Indexes) -> list[Indexes]:
    """The positions of documents of these lengths, cut into shares of a convenient size."""
    shares = np.maximum(lengths, PARCEL_BYTES // PARCEL_DOCUMENTS + 1).cumsum() // PARCEL_BYTES
    return np.split(np.arange(len(lengths)), np.diff(shares).nonzero()[0] + 1)


def _joined_numbers(parts: Sequence[Batch], name: str) -> Floats:
    return np.concatenate([part.numbers().get(name, np.full(len(part), np.nan)) for part in parts])


def _joined_categories(parts: Sequence[Batch], name: str) -> Categories:
    places: dict[str, int] = {}
    joined = []
    for part in parts:
        values, codes = part.categories().get(name, Categories((), np.full(len(part), -1)))
        used, codes = np.unique(codes, return_inverse=True)
        moved = [-1 if c < 0 else places.setdefault(values[c], len(places)) for c in used.tolist()]
        joined.append(np.array(moved, np.intp)[codes])
    return Categories(list(places), np.concatenate(joined))
