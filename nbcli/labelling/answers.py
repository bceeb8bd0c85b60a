"""The file of answers: a table that `nb train` reads, and that a person may edit."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from nbcli import store
from nbcli.arrays import Keys
from nbcli.documents import Dialect, Schema, Sheet, name_key
from nbcli.documents.parsed import ParsedBatch
from nbcli.errors import InputError, naming
from nbcli.readers.streams import Input
from nbcli.readers.tables import batch_of_rows, delimited
from nbcli.readers.tables.cells import labels_of, shown
from nbcli.readers.text import text_digest
from nbcli.render import inert, visible
from nbcli.render.saving import delimited_pieces
from nbcli.store.files import locked, replace

_OWN_COLUMNS = ("nb_source", "nb_test")


class Answer(NamedTuple):
    """A row of the file."""

    label: str | None  # None for a document that was skipped
    cells: Sequence[str]  # those of the schema's feature columns
    is_test: bool  # It was drawn at random, to measure the accuracy.


def row_key(cells: Sequence[str]) -> int:
    """An identity for a document that survives being written to a table and read again."""
    return text_digest("\t".join([" ".join(inert(cell.strip()).split()) for cell in cells]))


def labelled_batch(answers: Sequence[Answer], schema: Schema) -> ParsedBatch:
    """The documents as `nb train` would read them from the file."""
    rows = [dict(zip(schema.feature_columns, answer.cells, strict=True)) for answer in answers]
    batch = ParsedBatch.of(batch_of_rows(rows, schema, [answer.label for answer in answers]))
    batch.schema = schema
    return batch


def possible_digests(answers: Sequence[Answer], schema: Schema) -> Keys:
    """Two rows, since a model may know `@home` with or without the quote that `inert` adds."""
    spelled = (
        [a._replace(cells=list(map(f, a.cells))) for a in answers] for f in (inert, _unquoted)
    )
    return np.stack([labelled_batch(each, schema).digests() for each in spelled])


def _unquoted(cell: str) -> str:
    return cell[1:] if inert(cell[1:]) == cell else cell


class AnswersFile:
    """Each change replaces the file whole, and keeps what others have written to it meanwhile."""

    def __init__(self, path: str, schema: Schema) -> None:
        self.path, self.schema = path, schema
        self._names = [*schema.label_columns, *schema.feature_columns, *_OWN_COLUMNS]
        if len(set(map(name_key, self._names))) < len(self._names):
            raise InputError(f"{path}: two columns would have one name; give --label another")
        self._read()

    def _read(self) -> None:
        self._stamp = store.stamp(self.path)
        # In a file that commas divide, the decimal 1,250 would be read as over a thousand.
        dialect = Dialect(decimal="," if "," in self.schema.decimals.values() else ".")
        header, rows, self._dialect = Sheet(self._names, [], dialect)[:3]
        if not store.is_vacant(self.path):
            with Input(self.path) as source:
                grid = delimited.read(source, frozenset(map(name_key, self._names)))
                rows = [row for block in grid.blocks for row in zip(*block.columns(), strict=True)]
            header, self._dialect = grid.header, grid.dialect
            if grid.notes:  # Writing it back would lose its titles or its odd cells.
                raise InputError(f"{self.path}: not a plain table; give -o another file")
        keys = list(map(name_key, header))
        lacking = [name for name in self._names if name_key(name) not in keys]
        if needed := [name for name in lacking if name not in _OWN_COLUMNS]:
            way_out = "name its columns with --label and --text, or give -o another file"
            raise InputError(f"{self.path}: no column {shown(needed[0])}; {way_out}")
        self._header = [*header, *lacking]
        self._places = [[*keys, *map(name_key, lacking)].index(name_key(n)) for n in self._names]
        self._rows: list[list[str]] = []
        self.answers: list[Answer] = []
        self.keys: list[int] = []
        for row in rows:
            self._append([*row, *[""] * len(lacking)])

    def labelled(self) -> list[Answer]:
        """In the order of the file, without those that were skipped."""
        return [answer for answer in self.answers if answer.label]

    def add(self, answer: Answer, source: str) -> None:
        """Append a row, in which no cell can be taken for a formula."""
        cells = answer.label or "", *answer.cells, visible(source), "yes" * answer.is_test
        with self._changing():
            by_place = dict(zip(self._places, map(inert, cells), strict=True))
            self._append([by_place.get(at, "") for at in range(len(self._header))])

    def remove(self, key: int) -> None:
        """Delete the rows of the document with this `row_key`."""
        with self._changing():
            for at in reversed([at for at, own in enumerate(self.keys) if own == key]):
                del self._rows[at], self.answers[at], self.keys[at]

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with locked(self.path), naming(self.path):
            if store.stamp(self.path) != self._stamp:
                self._read()
            yield
            sheet = Sheet(self._header, self._rows, self._dialect)
            replace(self.path, delimited_pieces(sheet, (), self.path[-4:].lower()))
            self._stamp = store.stamp(self.path)

    def _append(self, row: list[str]) -> None:
        label, *cells, _, is_test = (row[at] for at in self._places)
        self._rows.append(row)
        self.answers.append(Answer(labels_of(label, True), cells, is_test == "yes"))
        self.keys.append(row_key(cells))
