"""A first, quick pass over sources: which documents they hold, without parsing any."""

from __future__ import annotations

import io
import pickle
from collections.abc import Iterable, Sequence
from typing import IO, NamedTuple

import numpy as np

from nbcli.arrays import Indexes, Keys
from nbcli.corpus import identities
from nbcli.documents import Parcel, Receipt, Watcher
from nbcli.parallel import in_order

_SHELF_MEMORY = 32 << 20


class Survey(NamedTuple):
    """One entry for each copy of a document."""

    sources: Sequence[str]
    # None for a document that is to be forgotten, unless another entry gives it a label.
    labels: Sequence[str | None]
    keys: Keys
    parcels: Indexes  # where each can be read again

    def take(self, positions: Sequence[int]) -> Survey:
        chosen = np.asarray(positions, np.intp)
        sources = [self.sources[position] for position in positions]
        labels = [self.labels[position] for position in positions]
        return Survey(sources, labels, self.keys[chosen], self.parcels[chosen])


class Shelf:
    """Keeps parcels for a second pass, since a pipe cannot be read twice. Large ones go to disk."""

    def __init__(self) -> None:
        self._file: IO[bytes] = io.BytesIO()
        self._offsets: list[int] = []

    def put(self, parcel: Parcel) -> Parcel:
        if isinstance(self._file, io.BytesIO) and self._file.tell() > _SHELF_MEMORY:
            from tempfile import TemporaryFile  # slow to import

            held, self._file = self._file.getvalue(), TemporaryFile()  # noqa: SIM115
            self._file.write(held)
        self._offsets.append(self._file.tell())
        pickle.dump(parcel, self._file)
        return parcel

    def get(self, number: int) -> Parcel:
        self._file.seek(self._offsets[number])
        parcel: Parcel = pickle.load(self._file)
        return parcel

    def close(self) -> None:
        self._file.close()


def take_survey(
    parcels: Iterable[Parcel], shelf: Shelf, jobs: int | None, watch: Watcher
) -> Survey:
    def look(parcel: Parcel) -> tuple[Receipt, Sequence[str], Sequence[str | None], Keys]:
        batch = parcel.open()
        return Receipt.of(parcel, batch), batch.sources, batch.labels, identities(batch)

    sources: list[str] = []
    labels: list[str | None] = []
    keys = []
    for receipt, names, given, found in in_order(look, map(shelf.put, parcels), jobs):
        watch(receipt)
        sources += names
        labels += given
        keys.append(found)
    return Survey(
        sources,
        labels,
        np.concatenate([np.zeros(0, np.uint64), *keys]),
        np.arange(len(keys)).repeat(np.array(list(map(len, keys)), np.intp)),
    )
