"""Files and messages in parcels, and the batches of documents that those open to."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

from nbcli.documents import (
    MAX_DOCUMENT_BYTES,
    MAX_EXPANDED_BYTES,
    PARCEL_BYTES,
    PARCEL_DOCUMENTS,
    Batch,
    Content,
)
from nbcli.errors import InputError
from nbcli.readers.mail.mbox import envelope_length, is_deleted, split_messages
from nbcli.readers.sniffing import (
    BinaryError,
    Extracted,
    NoTextError,
    RawDocument,
    content_of,
    digest_of,
    from_bytes,
    from_text,
)
from nbcli.readers.streams import STDIN, expanded, problem
from nbcli.readers.text import digests_as_text

if TYPE_CHECKING:
    from nbcli.arrays import Indexes

# How a file came to be read, which decides what is an error.
NAMED, IN_FOLDER, IN_MAILDIR = range(3)
BINARY_FILES = "binary files"
MOVED_AWAY = "messages that moved away"
_FIRST_READ_BYTES = 1 << 16
_Item = TypeVar("_Item")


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

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return NumberedSources(self._path, self._first, self._offsets[index])
        return f"{self._path}:{self._first + self._offsets[index]}"


def in_groups(
    items: Iterable[_Item], size_of: Callable[[_Item], int]
) -> Iterator[tuple[list[_Item], int]]:
    """Groups that each fill a parcel, with their sizes."""
    group, size = [], 0
    for item in items:
        group.append(item)
        size += size_of(item)
        if size >= PARCEL_BYTES or len(group) >= PARCEL_DOCUMENTS:
            yield group, size
            group, size = [], 0
    if group:
        yield group, size


class DocumentBatch(Batch):
    """Texts, messages and paperwork. It is also a parcel, for what is already open."""

    sources: list[str]
    labels: list[str | None]
    size = 0

    def __init__(self, problems: Iterable[str] = (), skipped: Iterable[str] = ()) -> None:
        super().__init__([], [])
        self._documents: list[RawDocument] = []
        self.problems += problems
        self.skipped.update(skipped)

    def open(self) -> Self:
        return self

    def add(self, document: RawDocument, source: str, label: str | None) -> None:
        self._documents.append(document)
        self.sources.append(source)
        self.labels.append(label)

    def add_messages(
        self, messages: Sequence[bytes], sources: Sequence[str], label: str | None
    ) -> None:
        """Add those that can be read, and a problem for each of the others."""
        for data, source in zip(messages, sources, strict=True):
            try:
                if is_deleted(data):
                    self.skipped["deleted messages"] += 1
                else:
                    self.add(from_bytes(data, source), source, label)
            except InputError as error:
                self.problems.append(problem(source, error))

    def contents(self) -> list[Content]:
        return list(map(content_of, self._documents))

    def digests(self) -> list[int]:
        return list(map(digest_of, self._documents))

    def keep_identities(self, knows: Callable[[list[int]], Iterable[bool]]) -> None:
        """Go on knowing a file by the identity that a stored model learned it under."""
        for at, document in enumerate(self._documents):
            if isinstance(document, Extracted) and document.file:
                digests = [document.identity, *digests_as_text(document.file)]
                identity = next(compress(digests, knows(digests)), document.identity)
                self._documents[at] = document._replace(identity=identity)

    def take(self, positions: Sequence[int]) -> Self:
        taken = type(self)()
        for position in positions:
            taken.add(self._documents[position], self.sources[position], self.labels[position])
        return taken


def batch_of(
    documents: Sequence[str | bytes],
    labels: Sequence[str | None] | None = None,
    sources: Sequence[str] | None = None,
) -> Batch:
    """A batch of exactly these documents, each read as a file holding just it would be.

    Raises InputError for one that is binary or past a limit.
    """
    batch = DocumentBatch()
    labels, sources = labels or [None] * len(documents), sources or [STDIN] * len(documents)
    for given, label, source in zip(documents, labels, sources, strict=True):
        if isinstance(given, str):
            document = from_text(given, source)
        else:
            try:
                document = from_bytes(expanded(given), source)
            except OSError as error:
                raise InputError(problem(source, error)) from error
        batch.add(document, source, label)
    return batch


class FilesParcel(NamedTuple):
    """Files for a worker to read, each as (path, label, how it came to be read)."""

    files: Sequence[tuple[str, str | None, int]]
    size: int

    def open(self) -> Batch:
        return self.read()

    def read(self) -> DocumentBatch:
        batch = DocumentBatch()
        batch.size, room = self.size, MAX_EXPANDED_BYTES
        for path, label, origin in self.files:
            try:
                stored = _read(path)
                data = expanded(stored)
                is_whole = len(data) <= MAX_DOCUMENT_BYTES
                if data is not stored and is_whole:
                    room = _room_after(room, len(data), path)
                # Data past the limit has been cut short, and is to be refused whole.
                if origin != IN_MAILDIR and envelope_length(data) and is_whole:
                    messages = list(split_messages([data])) if b"\nFrom " in data else [data]
                    numbered = NumberedSources(path, 1, range(len(messages)))
                    batch.add_messages(messages, numbered if len(messages) > 1 else [path], label)
                    continue
                document = from_bytes(data, path)
                if isinstance(document, Extracted) and isinstance(document.document, str):
                    room = _room_after(room, len(document.document), path)
                batch.add(document, path, label)
            except NoTextError:
                batch.skipped[f"{path}, which has no text; a scan needs OCR first."] += 1
            except (OSError, InputError) as error:
                if isinstance(error, BinaryError) and origin != NAMED:
                    batch.skipped[BINARY_FILES] += 1
                elif isinstance(error, FileNotFoundError) and origin == IN_MAILDIR:
                    batch.skipped[MOVED_AWAY] += 1
                else:
                    batch.problems.append(problem(path, error))
        return batch


class MessagesParcel(NamedTuple):
    """Documents that had to be read in order, from a large mbox or a pipe."""

    messages: Sequence[bytes]
    sources: Sequence[str]
    label: str | None
    size: int

    def open(self) -> Batch:
        batch = DocumentBatch()
        batch.add_messages(self.messages, self.sources, self.label)
        return batch


def _room_after(room: int, size: int, path: str) -> int:
    if size > room:
        raise InputError(
            f"{path}: it and the files before it expand to more than "
            f"{MAX_EXPANDED_BYTES >> 20} MiB; decompress them first"
        )
    return room - size


def _read(path: str) -> bytes:
    """A file's bytes, up to just past the limit. For small files this is twice as fast as open."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        data = os.read(descriptor, _FIRST_READ_BYTES)
        while len(data) <= MAX_DOCUMENT_BYTES and (more := os.read(descriptor, len(data))):
            data += more
        return data
    finally:
        os.close(descriptor)
