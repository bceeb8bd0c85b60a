"""The documents that wait for a label."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from nbcli.documents import TEXT_COLUMN_BREAK, Batch, Schema, Watcher, name_key
from nbcli.documents.parsed import ParsedBatch
from nbcli.labelling.answers import row_key
from nbcli.methods.data import ModelData
from nbcli.parallel import map_batches
from nbcli.readers import Reader

_LONGEST = 10_000  # characters of a document that are scored and shown


class Pool(NamedTuple):
    """Distinct documents in a random order."""

    schema: Schema
    keys: Sequence[int]
    documents: ParsedBatch
    cells: Sequence[Sequence[str]]
    places: Sequence[str]  # as people are shown them


def read_pool(
    reader: Reader, data: ModelData, seed: bytes, jobs: int | None, watch: Watcher
) -> Pool:
    """Leave out blank documents, and those that the model has learned."""
    known = data.schema if data.counts.labels else None
    parts = list(map_batches(_parsed, reader.using(known).parcels(), jobs, watch))
    documents = ParsedBatch.joined([part[0] for part in parts])
    places = [place for part in parts for place in part[1]]
    values = [row for part in parts for row in part[2]]
    schema = reader.schema or data.schema
    schema = schema if schema.feature_columns else schema._replace(text=("text",))
    texts, width = len(schema.text), len(schema.feature_columns)

    def cells_of(text: str, values: Sequence[str]) -> list[str]:
        cells = text.split(TEXT_COLUMN_BREAK, texts - 1) if texts else []
        return [*cells, *[""] * (width - len(cells) - len(values)), *values]

    cells = [cells_of(c.text, v) for c, v in zip(documents.contents(), values, strict=True)]
    new = np.flatnonzero(~data.counts.ledger.knows(documents.digests()))[::-1].tolist()
    firsts = {row_key(cells[at]): at for at in new if any(map(str.strip, cells[at]))}
    keys = sorted(firsts)
    Random(seed).shuffle(keys)
    order = [firsts[key] for key in keys]
    documents = documents.take(order)
    cut = documents.rewritten([c._replace(text=c.text[:_LONGEST]) for c in documents.contents()])
    return Pool(schema, keys, cut, [cells[at] for at in order], [places[at] for at in order])


def _parsed(batch: Batch) -> tuple[ParsedBatch, Sequence[str], list[Sequence[str]]]:
    return ParsedBatch.of(batch), list(batch.places()), list(_values(batch))


def _values(batch: Batch) -> Iterator[Sequence[str]]:
    """Each row's categories and numbers, as they were written."""
    names = [*batch.categories(), *batch.numbers()]
    if not (sheet := names and batch.table()):
        return iter([()] * len(batch))
    places = [list(map(name_key, sheet.header)).index(name_key(name)) for name in names]
    return ([row[at] for at in places] for row in sheet.rows)
