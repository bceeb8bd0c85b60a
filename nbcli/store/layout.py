"""One JSON document whose large values can be read in part.

Each top-level member has a line. The small ones come first, and the last of those, `sections`,
gives the byte length of each large one. A file that another tool has reformatted is parsed whole.
"""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import orjson

from nbcli.errors import InputError, ModelError

FORMAT = "nb-model"
VERSION = 1

_OPENING = b'{"format": "%s",\n' % FORMAT.encode()
_SECTIONS = b'\n"sections": '
_END = b"\n}\n"
_SNIFFED_BYTES = 1 << 14


def lay_out(header: Mapping[str, Any], sections: Mapping[str, Sequence[bytes]]) -> list[bytes]:
    """The file, in pieces. Each section is JSON text, in pieces."""
    lengths = {name: sum(map(len, pieces)) for name, pieces in sections.items()}
    members = {"version": VERSION, **header, "sections": lengths}
    lines = [b'"%s": %s' % (name.encode(), orjson.dumps(value)) for name, value in members.items()]
    pieces = [_OPENING, b",\n".join(lines)]
    for name, section in sections.items():
        pieces += [_introduction(name), *section]
    return [*pieces, _END]


class ModelFile:
    """An open model file. It stays whole even if a writer replaces it meanwhile."""

    _descriptor = -1

    def __init__(self, path: str) -> None:
        self.path = path
        self._parsed: dict[str, bytes] = {}
        self._spans: dict[str, tuple[int, int]] = {}
        self._descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        self.status = os.fstat(self._descriptor)
        if not stat.S_ISREG(self.status.st_mode):
            raise self._foreign()
        self.header = self._laid_out_header() or self._parse_whole()
        if type(version := self.header.get("version")) is not int or version < 1:
            raise self._damaged()
        if version > VERSION:
            raise ModelError(
                f"{path}: a version {version} model, and this nb reads up to version {VERSION}; "
                "upgrade nb"
            )

    def __del__(self, close: Any = os.close) -> None:
        if self._descriptor >= 0:
            close(self._descriptor)

    def __contains__(self, name: str) -> bool:
        return name in self._spans

    def length(self, name: str) -> int:
        return self._spans[name][1]

    def read(self, name: str, offsets: Sequence[int], size: int) -> bytes:
        """`size` bytes from each of these offsets in a section, end to end."""
        if self._parsed:
            section = self._parsed[name]
            return b"".join([section[offset : offset + size] for offset in offsets])
        start, descriptor = self._spans[name][0], self._descriptor
        return b"".join([os.pread(descriptor, size, start + offset) for offset in offsets])

    def value(self, name: str) -> Any:
        return orjson.loads(self.read(name, [0], self.length(name)))

    @contextmanager
    def checking(self) -> Iterator[None]:
        """Take any failure to make sense of the contents as damage."""
        try:
            yield
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise self._damaged() from error
        except (InputError, ModelError) as error:
            raise self._damaged() from error

    def _laid_out_header(self) -> dict[str, Any] | None:
        start, end = b"", -1
        while end < 0:
            more = os.pread(self._descriptor, len(start) or _SNIFFED_BYTES, len(start))
            start += more
            if not (more and start.startswith(_OPENING)):
                return None
            if (sections := start.find(_SECTIONS)) >= 0:
                end = start.find(b",\n", sections)
        try:
            header: dict[str, Any] = orjson.loads(start[:end] + b"}")
            for name, length in header["sections"].items():
                end += len(_introduction(name))
                self._spans[name] = end, length
                end += length
        except (AttributeError, KeyError, TypeError, ValueError):
            return None
        fits = end + len(_END) == self.status.st_size and type(end) is int
        return header if fits and os.pread(self._descriptor, len(_END), end) == _END else None

    def _parse_whole(self) -> dict[str, Any]:
        start = os.pread(self._descriptor, _SNIFFED_BYTES, 0)
        if b"{" not in start[:64]:
            raise self._foreign()
        with open(self._descriptor, "rb", closefd=False) as file:
            try:
                whole: dict[str, Any] = orjson.loads(file.read().removeprefix(b"\xef\xbb\xbf"))
            except ValueError as error:
                raise self._damaged() if FORMAT.encode() in start else self._foreign() from error
        if not isinstance(whole, dict) or whole.get("format") != FORMAT:
            raise self._foreign()
        with self.checking():
            self._parsed = {name: orjson.dumps(value) for name, value in whole.items()}
        self._spans = {name: (0, len(text)) for name, text in self._parsed.items()}
        return whole

    def _damaged(self) -> ModelError:
        return ModelError(
            f"{self.path}: the model is damaged; restore it from a backup, "
            "or make a new one with nb train --force"
        )

    def _foreign(self) -> ModelError:
        return ModelError(f"{self.path}: not an nb model; name one with -m, or run nb train")


def _introduction(name: str) -> bytes:
    return b',\n"%s": ' % name.encode()
