"""The forms in which the Python API takes documents."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import NamedTuple, TypeAlias

from nbcli.documents import PARCEL_BYTES, PARCEL_DOCUMENTS, Batch, Parcel, Schema
from nbcli.documents.labels import Label, class_of
from nbcli.errors import InputError
from nbcli.readers import Reader
from nbcli.readers.batches import batch_of

# A text, the bytes of a file or a message, or a table row by column name.
Document: TypeAlias = str | bytes | Mapping[str, object]

_ROWS_TO_INFER_FROM = 10_000


class GivenParcel(NamedTuple):
    """A parcel of documents that the caller holds."""

    documents: Sequence[Document]
    labels: Sequence[str | None]
    schema: Schema
    size: int = 0

    def open(self) -> Batch:
        rows = [document for document in self.documents if not isinstance(document, str | bytes)]
        if not rows:
            return batch_of(self.documents, self.labels)  # type: ignore[arg-type]
        if len(rows) < len(self.documents) or not all(isinstance(row, Mapping) for row in rows):
            raise InputError("documents must be all text (str or bytes) or all rows (mappings)")
        from nbcli.readers.tables import batch_of_rows

        return batch_of_rows(rows, self.schema, self.labels)


class GivenDocuments:
    """Labelled documents that the caller holds, read as a `Reader` reads files."""

    def __init__(self, pairs: Iterable[tuple[str | None, Document]], schema: Schema | None) -> None:
        self._pairs = iter(pairs)
        self.schema = schema
        self.notes: list[str] = []

    def size(self) -> None:
        """Not known in advance."""

    def parcels(self) -> Iterator[Parcel]:
        first = list(islice(self._pairs, 1))
        if self.schema is None and first and isinstance(first[0][1], Mapping):
            from nbcli.readers.tables import infer_schema

            first += islice(self._pairs, _ROWS_TO_INFER_FROM - 1)
            self.schema = infer_schema([row for _, row in first if isinstance(row, Mapping)])
        schema = self.schema or Schema()
        labels: list[str | None] = []
        documents: list[Document] = []
        size = 0
        for label, document in chain(first, self._pairs):
            labels.append(label)
            documents.append(document)
            size += _size(document)
            if size >= PARCEL_BYTES or len(documents) >= PARCEL_DOCUMENTS:
                yield GivenParcel(documents, labels, schema, size)
                labels, documents, size = [], [], 0
        yield GivenParcel(documents, labels, schema, size)


def _size(document: object) -> int:
    if isinstance(document, str | bytes):
        return len(document)
    # What is no row either is refused on opening.
    cells = document.values() if isinstance(document, Mapping) else ()
    return sum(len(cell) if isinstance(cell, str) else 1 for cell in cells)


Documents: TypeAlias = Document | Iterable[Document] | Reader | GivenDocuments
Labelled: TypeAlias = Iterable[tuple[Label, Document]] | Reader


def unlabelled_source(documents: Documents, schema: Schema | None) -> Reader | GivenDocuments:
    if isinstance(documents, GivenDocuments):
        return documents
    if isinstance(documents, Reader):
        return documents.using(schema)
    several = [documents] if isinstance(documents, str | bytes | Mapping) else documents
    return GivenDocuments(((None, document) for document in several), schema)


def labelled_source(documents: Labelled, schema: Schema | None) -> Reader | GivenDocuments:
    if isinstance(documents, Reader):
        return documents.using(schema)
    return GivenDocuments(((class_of(label), document) for label, document in documents), schema)
