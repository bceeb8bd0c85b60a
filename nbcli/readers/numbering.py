"""The names of the lines, rows or messages of one file."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, overload

if TYPE_CHECKING:
    from nbcli.arrays import Indexes


class NumberedSources(Sequence[str]):
    """`path:N` for each offset from `first`, made only when asked for."""

    def __init__(self, path: str, first: int, offsets: Sequence[int] | Indexes) -> None:
        self._path = path
        self._first = first
        self._offsets = offsets

    def __len__(self) -> int:
        return len(self._offsets)

    def __iter__(self) -> Iterator[str]:
        return (f"{self._path}:{self._first + offset}" for offset in self._offsets)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[str]: ...
    def __getitem__(self, index: int | slice) -> str | Sequence[str]:
        if isinstance(index, slice):
            return NumberedSources(self._path, self._first, self._offsets[index])
        return f"{self._path}:{self._first + self._offsets[index]}"
