"""One JSON document whose large values can be read in part.

Each top-level member has a line. The small ones come first, and the last of those, `sections`,
gives the byte length of each large one. A file that another tool has reformatted is parsed whole.
"""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import isfinite
from typing import Any

import orjson
from xxhash import xxh3_64_hexdigest

from nbcli.errors import InputError, ModelError

FORMAT = "nb-model"
VERSION = 3

_OPENING = b'{"format": "%s",\n' % FORMAT.encode()
_SECTIONS = b'\n"sections": '
_END = b"\n}\n"
_FOR_PEOPLE = "words"  # No score depends on it.
_SNIFFED_BYTES = 1 << 14
_HELD_BYTES = 1 << 20  # A file this small costs nothing to read at once.


def lay_out(
    header: Mapping[str, Any], values: Mapping[str, Any], tables: Mapping[str, list[bytes]]
) -> list[bytes]:
    """The file, in pieces. `values` are its large members, but for the packed tables."""
    sections = {name: [orjson.dumps(value)] for name, value in values.items()} | dict(tables)
    members = {"version": VERSION, **header}
    checked = {"header": members} | {n: value for n, value in values.items() if n != _FOR_PEOPLE}
    members["checksums"] = {name: _checksum(value) for name, value in checked.items()}
    members["sections"] = {name: sum(map(len, pieces)) for name, pieces in sections.items()}
    lines = [b'"%s": %s' % (name.encode(), orjson.dumps(value)) for name, value in members.items()]
    body = [piece for name, pieces in sections.items() for piece in [_introduction(name), *pieces]]
    return [_OPENING, b",\n".join(lines), *body, _END]


class ModelFile:
    """An open model file, or its `content`. It stays whole even if a writer replaces it."""

    _descriptor = -1

    def __init__(self, path: str, content: bytes | None = None) -> None:
        self.path = path
        self._parsed: dict[str, bytes] = {}
        self._spans: dict[str, tuple[int, int]] = {}
        self._content = self._open() if content is None else content
        self.size = self._status.st_size if self._content is None else len(self._content)
        self.header = self._laid_out_header() or self._parse_whole()
        if type(version := self.header.get("version")) is not int or version < 1:
            raise self._damaged()
        if version > VERSION:
            raise ModelError(
                f"{path}: a version {version} model, and this nb reads up to version {VERSION}; "
                "upgrade nb"
            )
        with self.checking():
            self._checksums = (
                self.header["checksums"] if version > 1 else self.header.get("checksums", {})
            )
            others = {"format", "checksums", "sections", *self.header.get("sections", ())}
            self._verify("header", {n: v for n, v in self.header.items() if n not in others})

    def __del__(self, close: Any = os.close) -> None:
        if self._descriptor >= 0:
            close(self._descriptor)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy must not share the descriptor, which both would close."""
        return ModelFile, (self.path, self._bytes_at(0, self.size))

    def __contains__(self, name: str) -> bool:
        return name in self._spans

    def length(self, name: str) -> int:
        """Of a section, in bytes."""
        return self._spans[name][1]

    def read(self, name: str, spans: Iterable[Sequence[int]], offset: int = 0) -> bytes:
        """The bytes of a section from each start to its end, which count from `offset`."""
        offset += self._spans[name][0]
        if self._parsed:
            return b"".join([self._parsed[name][offset + a : offset + b] for a, b in spans])
        return b"".join([self._bytes_at(offset + start, end - start) for start, end in spans])

    def value(self, name: str) -> Any:
        """A whole section, parsed and checked."""
        value = orjson.loads(self.read(name, [(0, self.length(name))]))
        self._verify(name, value)
        return value

    @contextmanager
    def checking(self) -> Iterator[None]:
        """Take any failure to make sense of the contents as damage."""
        try:
            yield
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise self._damaged() from error
        except (InputError, ModelError) as error:
            raise self._damaged() from error

    def _open(self) -> bytes | None:
        """The content if it is small. Otherwise the file stays open."""
        self._descriptor = os.open(self.path, os.O_RDONLY | os.O_NONBLOCK)
        self._status = os.fstat(self._descriptor)
        if not stat.S_ISREG(self._status.st_mode):
            raise self._foreign()
        if self._status.st_size > _HELD_BYTES:
            return None
        descriptor, self._descriptor = self._descriptor, -1
        with open(descriptor, "rb") as file:
            return file.read()

    def _bytes_at(self, offset: int, size: int) -> bytes:
        if self._content is None:
            return os.pread(self._descriptor, size, offset)
        return self._content[offset : offset + size]

    def _verify(self, name: str, value: object) -> None:
        require(name not in self._checksums or self._checksums[name] == _checksum(value))

    def _laid_out_header(self) -> dict[str, Any] | None:
        start, end = b"", -1
        while end < 0:
            more = self._bytes_at(len(start), len(start) or _SNIFFED_BYTES)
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
        fits = end + len(_END) == self.size and type(end) is int
        return header if fits and self._bytes_at(end, len(_END)) == _END else None

    def _parse_whole(self) -> dict[str, Any]:
        start = self._bytes_at(0, _SNIFFED_BYTES)
        if b"{" not in start[:64]:
            raise self._foreign()
        try:
            whole = orjson.loads(self._bytes_at(0, self.size).removeprefix(b"\xef\xbb\xbf"))
        except ValueError as error:
            raise self._damaged() if FORMAT.encode() in start else self._foreign() from error
        if not isinstance(whole, dict) or whole.get("format") != FORMAT:
            raise self._foreign()
        with self.checking():
            self._parsed = {name: orjson.dumps(value) for name, value in whole.items()}
        self._spans = {name: (0, len(text)) for name, text in self._parsed.items()}
        return whole

    def _damaged(self) -> ModelError:
        if self._descriptor >= 0 and os.fstat(self._descriptor).st_mtime != self._status.st_mtime:
            return ModelError(
                f"{self.path}: the model was written over while in use; load it again, "
                "and next time put the new one in place with mv"
            )
        return ModelError(
            f"{self.path}: the model is damaged; restore it from a backup, "
            "or make a new one with nb train --force"
        )

    def _foreign(self) -> ModelError:
        return ModelError(f"{self.path}: not an nb model; name one with -m, or run nb train")


def whole_number(value: Any) -> int:
    """The value, if it can be a count."""
    require(type(value) is int and 0 <= value < 1 << 53)
    return int(value)


def finite_number(value: Any) -> float:
    """The value, if it can be a fitted number."""
    require(isfinite(value) and abs(value) < 1e12)
    return float(value)


def require(condition: bool) -> None:
    """Fail in a way that `ModelFile.checking` reports as damage."""
    if not condition:
        raise ValueError("not as nb writes it")


def _checksum(value: object) -> str:
    """The same after a tool such as jq has reordered the members, or written 1.0 as 1."""
    text = orjson.dumps(value, option=orjson.OPT_SORT_KEYS)
    for end in (b",", b"]", b"}") if b"." in text or b"-" in text else ():
        text = text.replace(b".0" + end, end).replace(b"-0" + end, b"0" + end)
    return xxh3_64_hexdigest(text)


def _introduction(name: str) -> bytes:
    return b',\n"%s": ' % name.encode()
