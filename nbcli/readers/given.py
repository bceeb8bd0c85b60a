"""The forms in which the Python API takes documents."""

from __future__ import annotations

import os
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from nbcli.documents import PARCEL_BYTES, PARCEL_DOCUMENTS, Batch, Parcel, Schema, name_key
from nbcli.documents.labels import class_of
from nbcli.errors import InputError
from nbcli.readers import Reader, ReadOptions
from nbcli.readers.batches import batch_of, in_groups, numbered, picked

# A text, the bytes of a file or a message, or a table row by column name.
Document: TypeAlias = str | bytes | Mapping[str, object]

_ROWS_TO_INFER_FROM = 10_000
_PAIRS_TO_CHECK = 100
_LEFT_OUT = ""  # as a label: training passes the document over


class GivenParcel(NamedTuple):
    """A parcel of documents that the caller holds."""

    documents: Sequence[Any]
    labels: Sequence[str | None]
    schema: Schema
    size: int = 0
    first: int = 1  # the number of its first document

    def open(self) -> Batch:
        documents, labels = self.documents, self.labels
        sources = numbered("document", self.first, len(labels))
        if _LEFT_OUT in labels:
            kept = [at for at, label in enumerate(labels) if label != _LEFT_OUT]
            documents, labels = picked(documents, kept), picked(labels, kept)
            sources = picked(sources, kept)
        kinds = set(map(type, documents))
        if kinds and all(issubclass(kind, Mapping) for kind in kinds):
            from nbcli.readers.tables import batch_of_rows

            return batch_of_rows(self.documents, self.schema, self.labels, self.first)
        if not all(issubclass(kind, str | bytes) for kind in kinds):
            odd = next(document for document in documents if not isinstance(document, str | bytes))
            way_out = '; fill in missing texts, as with fillna("")' if is_missing(odd) else ""
            raise InputError(
                "documents must be all text (str or bytes) or all rows (mappings), "
                f"and one is {odd!r:.40} ({type(odd).__name__}){way_out}"
            )
        return batch_of(documents, labels, sources)


class GivenDocuments:
    """Labelled documents that the caller holds, read as a `Reader` reads files."""

    def __init__(
        self,
        pairs: Iterable[tuple[str | None, Document]],
        schema: Schema | None,
        columns: Schema | None = None,
    ) -> None:
        self._pairs = iter(pairs)
        self.schema, self._columns = schema, columns or Schema()
        self.notes: list[str] = []

    def size(self) -> None:
        """Not known in advance."""

    def parcels(self) -> Iterator[Parcel]:
        first = list(islice(self._pairs, 1))
        if self.schema is None and first and isinstance(first[0][1], Mapping):
            from nbcli.readers.tables import infer_schema

            first += islice(self._pairs, _ROWS_TO_INFER_FROM - 1)
            rows = [row for _, row in first if isinstance(row, Mapping)]
            self.schema = infer_schema(rows, self._columns)
        elif self.schema is None and any(self._columns):
            raise InputError("columns= is for rows and frames, and these documents are not")
        schema = self.schema or Schema()
        labels: list[str | None] = []
        documents: list[Document] = []
        number, size = 1, 0
        # Not `in_groups`: keeping a pair for each short text would take half as long again.
        for label, document in chain(first, self._pairs):
            labels.append(label)
            documents.append(document)
            size += len(document) if type(document) is str else _size(document)
            if size >= PARCEL_BYTES or len(documents) >= PARCEL_DOCUMENTS:
                yield GivenParcel(documents, labels, schema, size, number)
                labels, documents, size, number = [], [], 0, number + len(documents)
        yield GivenParcel(documents, labels, schema, size, number)


class GivenFrame(GivenDocuments):
    """A frame, read as a table is. Its labels are in a column, or are `labels`, or are unwanted."""

    def __init__(
        self,
        columns: Sequence[tuple[object, Any]],
        schema: Schema | None,
        options: ReadOptions,
        labels: Sequence[str] | None = None,
    ) -> None:
        super().__init__((), schema)
        self._frame, self._options, self._labels = columns, options, labels

    def parcels(self) -> Iterator[Parcel]:
        from nbcli.readers.tables import SOURCE, TableSource
        from nbcli.readers.tables.choice import LeftOutNote
        from nbcli.readers.tables.grid import frame_grid

        grid = frame_grid(SOURCE, self._frame)
        try:
            table = TableSource(grid, self._options, self.schema, self._labels)
        except InputError as error:  # It is worded for a file and a command.
            problem = re.sub(r"--(label|text|category|number)", r"Schema(\1=)", str(error))
            raise InputError("the frame" + problem.removeprefix(SOURCE)) from None
        self.schema, self.notes = self.schema or table.schema, table.notes
        for note in self.notes:
            if isinstance(note, LeftOutNote):
                warnings.warn(f"{note} To choose for yourself, give columns=.", stacklevel=2)
        yield from table.parcels()


def _size(document: object) -> int:
    if isinstance(document, str | bytes):
        return len(document)
    # What is no row either is refused on opening.
    cells = document.values() if isinstance(document, Mapping) else ()
    return sum(len(cell) if isinstance(cell, str) else 1 for cell in cells)


# Frames and series are among the iterables. Otherwise labelled ones give (label, document) pairs.
Documents: TypeAlias = Document | Iterable[Any] | Reader | GivenDocuments
Labelled: TypeAlias = Iterable[Any] | Reader | GivenDocuments


def unlabelled_source(documents: Documents, schema: Schema | None) -> Reader | GivenDocuments:
    """Documents in any form, to be read by the columns of a model's `schema`."""
    if isinstance(documents, GivenDocuments):
        return documents
    if isinstance(documents, Reader):
        return documents.using(schema)
    if frame := columns_of(documents):
        return GivenFrame(frame, schema, ReadOptions())
    return GivenDocuments(((None, document) for document in _each(documents, schema)), schema)


def labelled_source(
    documents: Labelled,
    schema: Schema | None,
    columns: Schema | None = None,
    label_fallbacks: tuple[str, ...] | None = None,
) -> Reader | GivenDocuments:
    """Labelled documents in any form. `schema` is a model's, and `columns` are the caller's."""
    if isinstance(documents, Reader | GivenDocuments):
        if columns is not None:
            raise InputError("give columns= to nbcli.read, which reads these documents")
        if isinstance(documents, Reader):
            return documents.using(schema, True, label_fallbacks)
        return documents
    if isinstance(documents, str | os.PathLike):
        raise InputError(f"give nbcli.read({os.fspath(documents)!r}) to read files")
    if frame := columns_of(documents):
        options = ReadOptions(True, columns=named_columns(columns), label_fallbacks=label_fallbacks)
        return GivenFrame(frame, schema, options)
    return GivenDocuments(_pairs(documents), schema, named_columns(columns))


def labelled_apart(
    documents: Any, labels: Sequence[str], schema: Schema | None, columns: Schema | None
) -> GivenDocuments:
    """Documents whose labels are given beside them. An empty label leaves its document out."""
    if frame := columns_of(documents):
        return GivenFrame(frame, schema, ReadOptions(True, columns=named_columns(columns)), labels)
    pairs = zip(labels, _each(documents, schema), strict=True)
    return GivenDocuments(pairs, schema, named_columns(columns))


def named_columns(columns: Schema | None) -> Schema:
    """The caller's `columns=`, checked. One name may stand for a tuple of one."""
    if not isinstance(columns, Schema | None):
        raise InputError("columns= takes a nbcli.Schema, such as Schema('team', text=['subject'])")
    label, *kinds = (columns or Schema())[:4]
    text, category, number = ((k,) if isinstance(k, str) else tuple(map(str, k)) for k in kinds)
    return Schema(tuple(label) if isinstance(label, list) else label, text, category, number)


def is_missing(value: object) -> bool:
    """None, NaN, or pandas' NA or NaT."""
    return value is None or (not isinstance(value, str) and str(value) in ("nan", "<NA>", "NaT"))


def is_a(kind: str, value: object) -> bool:
    """A `DataFrame` or a `Series`. If a library has not been imported, it made no such thing."""
    return any(
        isinstance(value, getattr(sys.modules.get(n), kind, ())) for n in ("pandas", "polars")
    )


def columns_of(frame: Any) -> list[tuple[object, Any]] | None:
    """The names and columns of a frame or a 2-D array; None for anything else."""
    if is_a("LazyFrame", frame):
        raise InputError("a LazyFrame has no rows yet; call its collect()")
    if isinstance(frame, np.ndarray) and frame.ndim == 2:
        columns = [(f"column {at}", column) for at, column in enumerate(frame.T, 1)]
    elif is_a("DataFrame", frame):
        is_polars = hasattr(type(frame), "get_columns")
        columns = list(zip(frame.columns, frame, strict=True) if is_polars else frame.items())
    else:
        return None
    if not columns:
        raise InputError("the frame has no columns")
    return list(columns)


def _pairs(given: Iterable[Any]) -> Iterator[tuple[str, Any]]:
    """Refuse them if the first look swapped: labels are shorter than texts, and fewer."""
    pairs = map(_pair, given)
    first, _ = next(in_groups(islice(pairs, _PAIRS_TO_CHECK), lambda p: _size(p[1])), ([], 0))
    filled = [(label, text) for label, text in first if isinstance(text, str) and text and label]
    labels, texts = [label for label, _ in filled], [text for _, text in filled]
    size = len if len(set(texts)) < len(set(labels)) else lambda text: len(text.split())
    are_longer = sum(map(size, labels)) > 2 * sum(map(size, texts))
    if are_longer and len(set(texts)) <= len(set(labels)) > 1:
        raise InputError(
            f"{labels[0][:40]!r} looks like a text and {texts[0][:40]!r} like its label; "
            "the label comes first, so give zip(labels, texts)"
        )
    yield from chain(first, pairs)


def _pair(pair: Any) -> tuple[str, Any]:
    if not isinstance(pair, tuple | str | bytes | Mapping) and isinstance(pair, Iterable):
        pair = tuple(pair)
    if not isinstance(pair, tuple) or len(pair) != 2:
        raise InputError(f"{pair!r:.40} is not a (label, document) pair; give zip(labels, texts)")
    label, document = pair
    if is_missing(label):
        return _LEFT_OUT, document
    name = class_of(
        list(label) if isinstance(label, np.ndarray) or is_a("Series", label) else label
    )
    return name if name.strip(" \t\r\n") else _LEFT_OUT, document


def _each(documents: Any, schema: Schema | None) -> Iterable[Any]:
    """The documents of anything but a frame."""
    if is_a("Series", documents):
        names = set(map(name_key, (schema or Schema()).feature_columns))
        # A row of a pandas frame is a series too, with the columns as its index.
        if any(name_key(str(key)) in names for key in islice(getattr(documents, "index", ()), 999)):
            return [dict(documents.items())]
        if schema and schema.text != (documents.name,) and name_key(str(documents.name)) in names:
            return ({documents.name: value} for value in documents.to_list())
        return ("" if is_missing(value) else value for value in documents.to_list())
    values = documents.values() if isinstance(documents, Mapping) else ()
    if values and all(isinstance(v, list | np.ndarray) or is_a("Series", v) for v in values):
        raise InputError("a mapping is one row, but this one holds columns; make a frame of it")
    if isinstance(documents, str | bytes | Mapping):
        return [documents]
    return documents  # type: ignore[no-any-return]


def batch_of_one(document: Any, schema: Schema) -> Batch:
    """A frame of one row, or a row of a pandas frame, is a document too."""
    if isinstance(document, str | bytes):
        return batch_of([document])
    if columns := columns_of(document):
        if len(document) != 1:
            raise InputError(f"{len(document):,} rows are not one document; use classify_many")
        document = {name: next(iter(column)) for name, column in columns}
    elif is_a("Series", document) and hasattr(document, "items"):
        document = dict(document.items())
    return GivenParcel([document], [None], schema).open()
