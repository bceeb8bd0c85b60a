"""Files and messages in parcels, and the batches of documents that those open to."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import compress, repeat
from typing import Any, NamedTuple, Self, TypeVar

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
from nbcli.readers.streams import STDIN, expanded, problem, regular_size
from nbcli.readers.text import digests_as_text, text_digest

# How a file came to be read, which decides what is an error.
NAMED, IN_FOLDER, IN_MAILDIR = range(3)
BINARY_FILES = "binary files"
_FIRST_READ_BYTES = 1 << 16
# A file costs as much as this many bytes, however small it is.
_LEAST_FILE_BYTES = 2000
_Item = TypeVar("_Item")


class Mapped(Sequence[_Item]):
    """`function` of each of the items, worked out only when it is asked for."""

    def __init__(self, function: Callable[[Any], _Item], items: Any) -> None:
        self.function, self.items = function, items

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[_Item]:
        return map(self.function, self.items)

    def __getitem__(self, index: Any) -> Any:
        part = self.items[index]
        return Mapped(self.function, part) if isinstance(index, slice) else self.function(part)


def numbered(path: str, first: int, count: int) -> Sequence[str]:
    """The sources `path:N`, from number `first` on."""
    return Mapped(partial("{}:{}".format, path), range(first, first + count))


def picked(items: Sequence[_Item], positions: Sequence[int]) -> Sequence[_Item]:
    """The items at these positions. What has not been worked out stays so."""
    if isinstance(items, Mapped):
        return Mapped(items.function, picked(items.items, positions))
    return [items[position] for position in positions]


def plain_contents(texts: Iterable[str]) -> list[Content]:
    """As `map(Content, texts)`, which runs Python code for each and takes twice as long."""
    return list(map(tuple.__new__, repeat(Content), zip(texts, repeat(()))))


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
    """Texts, lines, messages and paperwork. It is also a parcel, for what is already open."""

    # Lists, in a batch that is still being added to.
    sources: Any
    labels: Any
    size = 0

    def __init__(self, problems: Iterable[str] = (), skipped: Iterable[str] = ()) -> None:
        super().__init__([], [])
        self._documents: Any = []
        self._lines: Sequence[bytes] | None = None
        self.problems += problems
        self.skipped.update(skipped)

    @classmethod
    def of(
        cls,
        documents: Sequence[RawDocument],
        sources: Sequence[str],
        labels: Sequence[str | None],
        lines: Sequence[bytes] | None = None,
    ) -> Self:
        """With `lines`, each document is the plain text of one."""
        new = cls()
        new._documents, new.sources, new.labels, new._lines = documents, sources, labels, lines
        return new

    def open(self) -> Self:
        return self

    def add(self, document: RawDocument, source: str, label: str | None) -> None:
        """Add a document at the end."""
        self._documents.append(document)
        self.sources.append(source)
        self.labels.append(label)

    def contents(self) -> list[Content]:
        are_plain = set(map(type, documents := self._documents)) <= {str}
        return plain_contents(documents) if are_plain else list(map(content_of, documents))

    def digests(self) -> list[int]:
        return list(map(digest_of if self._lines is None else text_digest, self._documents))

    def lines(self) -> Sequence[bytes] | None:
        return self._lines

    def keep_identities(self, knows: Callable[[list[int]], Iterable[bool]]) -> None:
        """Go on knowing a file by the identity that a stored model learned it under."""
        for at, document in enumerate(self._documents):
            if isinstance(document, Extracted) and document.file:
                digests = [document.identity, *digests_as_text(document.file)]
                identity = next(compress(digests, knows(digests)), document.identity)
                self._documents[at] = document._replace(identity=identity)

    def take(self, positions: Sequence[int]) -> Self:
        parts: list[Any] = [self._documents, self.sources, self.labels, self._lines]
        return self.of(*(part and picked(part, positions) for part in parts))


def batch_of(
    documents: Sequence[str | bytes],
    labels: Sequence[str | None] | None = None,
    sources: Sequence[str] | None = None,
) -> Batch:
    """A batch of exactly these documents, each read as a file holding just it would be.

    Raises InputError for one that is binary or past a limit.
    """
    labels, sources = labels or [None] * len(documents), sources or [STDIN] * len(documents)
    return DocumentBatch.of(list(map(_given, documents, sources)), sources, labels)


def _given(document: str | bytes, source: str) -> RawDocument:
    if isinstance(document, str):
        return from_text(document, source)
    try:
        return from_bytes(expanded(document), source)
    except OSError as error:
        raise InputError(problem(source, error)) from error


class MessagesParcel(NamedTuple):
    """Documents that had to be read in order, from an mbox, a pipe or a server."""

    messages: Sequence[bytes]
    sources: Sequence[str]
    label: str | None
    size: int = 0

    def open(self) -> Batch:
        return self.add_to(DocumentBatch())

    def add_to(self, batch: DocumentBatch) -> DocumentBatch:
        """Add those that can be read, and a problem for each of the others."""
        for data, source in zip(self.messages, self.sources, strict=True):
            try:
                if is_deleted(data):
                    batch.skipped["deleted messages"] += 1
                else:
                    batch.add(from_bytes(data, source), source, self.label)
            except InputError as error:
                batch.problems.append(problem(source, error))
        return batch


class File(NamedTuple):
    """A file to read. A pipe has no size."""

    path: str
    label: str | None
    origin: int
    size: int | None

    @classmethod
    def at(cls, path: str, label: str | None, origin: int) -> Self:
        """The file at this path, with its size."""
        return cls(path, label, origin, regular_size(path))


def file_parcels(files: Iterable[File]) -> Iterator[FilesParcel]:
    """The files in parcels, for workers to read."""
    for group, _ in in_groups(files, lambda file: max(file.size or 0, _LEAST_FILE_BYTES)):
        yield FilesParcel(group, sum(file.size or 0 for file in group))


class FilesParcel(NamedTuple):
    """Small files, which a worker reads itself."""

    files: Sequence[File]
    size: int

    def open(self) -> DocumentBatch:
        batch = DocumentBatch()
        batch.size, room = self.size, MAX_EXPANDED_BYTES
        for path, label, origin, _ in self.files:
            try:
                stored = _read(path)
                data = expanded(stored)
                is_whole = len(data) <= MAX_DOCUMENT_BYTES
                if data is not stored and is_whole:
                    room = _room_after(room, len(data), path)
                # Data past the limit has been cut short, and is to be refused whole.
                if origin != IN_MAILDIR and envelope_length(data) and is_whole:
                    messages = list(split_messages([data])) if b"\nFrom " in data else [data]
                    sources = numbered(path, 1, len(messages)) if messages[1:] else [path]
                    MessagesParcel(messages, sources, label).add_to(batch)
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
                    batch.skipped["messages that moved away"] += 1
                else:
                    batch.problems.append(problem(path, error))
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
