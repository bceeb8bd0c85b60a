"""Rows given as mappings, from Python or from the command line."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from nbcli.documents import Batch, Schema
from nbcli.readers.options import ReadOptions
from nbcli.readers.tables.batch import Layout, TableBatch
from nbcli.readers.tables.choice import Choice, feature_names
from nbcli.readers.tables.grid import CellBlock, cell_blocks
from nbcli.readers.tables.numeric import NumberStyle, shared_unit
from nbcli.readers.tables.records import Record, header_of, rows_of
from nbcli.readers.tables.sample import profiles

SOURCE = "row"


def batch_of_rows(
    rows: Sequence[Record], schema: Schema, labels: Sequence[str | None] | None = None
) -> Batch:
    """Names match in any case. One that a row lacks is a missing value; others are passed over."""
    header = feature_names(schema)
    columns = list(zip(*rows_of(rows, header), strict=True)) or [()] * len(header)
    at = {name: position for position, name in enumerate(header)}
    layout = Layout(
        SOURCE,
        header,
        {name: [at[name]] for name in schema.text},
        {name: at[name] for name in schema.category},
        {
            name: (at[name], NumberStyle(unit=shared_unit(columns[at[name]])))
            for name in schema.number
        },
    )
    labels = [None] * len(rows) if labels is None else labels
    block = CellBlock(columns, len(rows), size=0)
    return TableBatch(layout, block, block.parse(()), 1, np.arange(len(rows)), labels)


def infer_schema(rows: Sequence[Record]) -> Schema:
    """Type the columns of rows whose labels are kept apart from them."""
    header = header_of(rows)
    columns = profiles(header, list(cell_blocks(rows_of(rows, header))))
    return Choice("the rows", columns, ReadOptions(labelled=True), None, needs_label=False).schema
