"""JSON Lines, and other rows that name their own cells."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

from nbcli.documents import MAX_DOCUMENT_BYTES, name_key, too_large
from nbcli.errors import InputError
from nbcli.readers.streams import Input
from nbcli.readers.tables.cells import Numeral, cell_of, shown
from nbcli.readers.tables.grid import Block, Columns, Grid, cell_blocks, line_chunks

Record = Mapping[str, object]
_key = lru_cache(maxsize=4096)(name_key)
# Numbers keep their spelling, as in any other table.
_DECODER = json.JSONDecoder(parse_float=Numeral, parse_int=Numeral, strict=False)


class Records:
    """Rows by column. Names match in any case, and nested ones are joined, as `user.name`."""

    def __init__(self, records: Iterable[Record]) -> None:
        # Each name as it was first spelt, by its key.
        self.names: dict[str, str] = {}
        self._rows = [self._flattened(record, {}) for record in records]

    def __len__(self) -> int:
        return len(self._rows)

    def columns(self, header: Sequence[str]) -> Columns:
        """The cells under each of these names; a row that lacks one has an empty cell."""
        return [[cell_of(row.get(key)) for row in self._rows] for key in map(name_key, header)]

    def _flattened(self, record: Record, row: dict[str, object], prefix: str = "") -> Record:
        for name, value in record.items():
            if isinstance(value, dict):
                self._flattened(value, row, f"{prefix}{name}.")
            else:
                row[key := _key(f"{prefix}{name}")] = value
                if key not in self.names:
                    self.names[key] = cell_of(f"{prefix}{name}").strip()
        return row


def read(source: Input, _wanted: frozenset[str]) -> Grid:
    """The columns are the keys of the first objects."""
    groups = (group for group in _groups(source) if group[0])
    if (head := next(groups, None)) is None:
        raise InputError(f"{source.path}: the table is empty; it needs one JSON object a line")

    def blocks(names: Mapping[str, str]) -> Iterator[Block]:
        late = None
        for records, urgent in chain([head], groups):
            if not late and (late := [n for key, n in records.names.items() if key not in names]):
                grid.notes.append(
                    f"Keys such as {shown(late[0])} come too late in the file to be columns; "
                    "add them to the first object to use them."
                )
            *others, last = cell_blocks(records.columns(grid.header), len(records))
            yield from [*others, last._replace(urgent=urgent)]

    grid = Grid(source.path, list(head[0].names.values()), blocks(head[0].names))
    return grid


def _groups(source: Input) -> Iterator[tuple[Records, bool]]:
    """The objects, and whether the next may be long in coming."""
    path, chunks, first = source.path, line_chunks(source), 1
    for lines, _, urgent in chunks:
        if first == 1 and "".join(lines[:10]).lstrip().startswith("["):
            text = "\n".join(lines)
            for more, _, _ in chunks:
                if len(text := "\n".join([text, *more])) > MAX_DOCUMENT_BYTES:
                    raise too_large(f"{path}: a JSON array")
            items = enumerate(_decoded(path, 1, text), 1)
            yield Records(_record(f"{path}:{number}", item) for number, item in items), False
        else:
            values = ((n, _decoded(path, n, s)) for n, s in enumerate(lines, first) if s.strip())
            yield Records(_record(f"{path}: line {n}", value) for n, value in values), urgent
        first += len(lines)


def _decoded(source: str, line: int, text: str) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        line += error.lineno - 1
        cause = f"{error.msg.removesuffix(' at').lower()} at column {error.colno}"
    except RecursionError:
        cause = "nested too deeply"
    raise InputError(f"{source}: line {line} is not JSON ({cause}); write one object a line")


def _record(place: str, value: object) -> Record:
    if not isinstance(value, dict):
        raise InputError(
            f"{place}: {shown(cell_of(value))} is not a JSON object; "
            'write one a line, such as {"label": "ham", "text": "hello"}'
        )
    return value
