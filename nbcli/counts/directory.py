"""Find many keys in a large table several times as fast as a binary search."""

from __future__ import annotations

import numpy as np

from nbcli.arrays import Indexes, Keys, lengths_of, run_bounds
from nbcli.keys import KEY

_STEPS = (4, 2, 1)
_CHUNK = 1 << 18  # cells at a time, to keep the temporary arrays small


class Directory:
    """Hashes are even, so a key's top bits say where it is to within a few cells."""

    def __init__(self, cells: Keys) -> None:
        self._cells = cells
        self._shift = np.uint64(64 - len(cells).bit_length())
        self._firsts = np.zeros(int(cells[-1] >> self._shift) + 2, np.uint32)
        self._lengths = np.zeros(len(cells), np.uint16)  # at each key's first cell
        start = 0
        while start < len(cells):
            last = cells[min(start + _CHUNK, len(cells)) - 1] | ~KEY
            chunk = cells[start : cells.searchsorted(last, "right")]
            runs = run_bounds(chunk & KEY)
            self._lengths[start + runs[:-1]] = lengths_of(runs)
            buckets = self._buckets(chunk)
            sizes = np.bincount(buckets - buckets[0]).astype(np.uint32)
            self._firsts[buckets[0] + 1 : buckets[-1] + 2] += sizes
            start += len(chunk)
        self._firsts.cumsum(out=self._firsts)

    def find(self, keys: Keys) -> tuple[Indexes, Indexes]:
        cells = self._cells
        starts = self._firsts.take(self._buckets(keys), mode="clip").astype(np.intp)
        for step in _STEPS:
            starts += (cells[step - 1 :].take(starts, mode="clip") < keys) * step
        found = cells.take(starts, mode="clip")
        further = (found < keys).nonzero()[0]
        starts[further] = cells.searchsorted(keys[further])
        found[further] = cells.take(starts[further], mode="clip")
        return starts, (self._lengths.take(starts, mode="clip") * (found & KEY == keys)).astype(
            np.intp
        )

    def _buckets(self, keys: Keys) -> Indexes:
        return (keys >> self._shift).view(np.int64)
