"""JSON Lines, and other rows that name their own cells."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from io import BufferedReader, FileIO
from itertools import chain, repeat
from typing import BinaryIO

from nbcli.documents import MAX_DOCUMENT_BYTES, too_large
from nbcli.errors import InputError
from nbcli.readers.lines import line_parcels
from nbcli.readers.streams import Input
from nbcli.readers.tables.cells import Numeral, cell_of, name_key, shown, typed_cell_of
from nbcli.readers.tables.grid import Grid, Row, RowBlock, cell_blocks, line_chunks

Record = Mapping[str, object]
_key = lru_cache(maxsize=4096)(name_key)
# Numbers keep their spelling, as in any other table.
_DECODER = json.JSONDecoder(parse_float=Numeral, parse_int=Numeral, strict=False)


def read(source: str, stream: BinaryIO, _wanted: frozenset[str]) -> Grid:
    """The columns are the keys of the first objects."""
    groups = (group for group in _record_groups(source, _chunks(source, stream)) if group[0])
    head = next(groups, None)
    if head is None:
        raise InputError(f"{source}: the table is empty; it needs one JSON object a line")
    header = header_of(head[0])
    notes: list[str] = []
    return Grid(header, _blocks(chain([head], groups), header, notes), notes, has_numbers=True)


def _chunks(source: str, stream: BinaryIO) -> Iterator[tuple[list[str], bool]]:
    """Lines, and whether the next may be long in coming, as from a pipe that has run dry."""
    if (
        isinstance(stream, BufferedReader)
        and isinstance(stream.raw, FileIO)
        and not stream.seekable()
    ):
        for parcel in line_parcels(Input(source, stream), None, False):
            yield [content.text for content in parcel.open().contents()], parcel.urgent
    else:
        yield from zip(line_chunks(source, stream), repeat(False))


def _blocks(
    groups: Iterable[tuple[list[Record], bool]], header: list[str], notes: list[str]
) -> Iterator[RowBlock]:
    known = set(map(name_key, header))
    is_noted = False
    for records, urgent in groups:
        keyed = list(map(_keyed, records))
        if not is_noted and (late := set().union(*keyed) - known):
            is_noted = True
            name = next(name for name in header_of(records) if name_key(name) in late)
            notes.append(
                f"Keys such as {shown(name)} come too late in the file to be columns; "
                "add them to the first object to use them."
            )
        *blocks, last = cell_blocks(_rows(keyed, header))
        yield from [*blocks, last._replace(urgent=urgent)]


def header_of(records: Iterable[Record]) -> list[str]:
    names: dict[str, str] = {}
    for record in records:
        for name, _ in _flattened(record):
            names.setdefault(_key(name), cell_of(name).strip())
    return list(names.values())


def rows_of(records: Iterable[Record], header: Sequence[str]) -> list[Row]:
    return _rows(map(_keyed, records), header)


def _rows(keyed: Iterable[Record], header: Sequence[str]) -> list[Row]:
    keys = [name_key(name) for name in header]
    return [[typed_cell_of(values.get(key)) for key in keys] for values in keyed]


def _keyed(record: Record) -> Record:
    return {_key(name): value for name, value in _flattened(record)}


def _flattened(record: Record, prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _record_groups(
    source: str, chunks: Iterator[tuple[list[str], bool]]
) -> Iterator[tuple[list[Record], bool]]:
    lines_read = 0
    for lines, urgent in chunks:
        if not lines_read and "".join(lines[:10]).lstrip().startswith("["):
            yield _array(source, chain([lines], (more for more, _ in chunks))), False
            return
        numbered = ((n, line) for n, line in enumerate(lines, lines_read + 1) if line.strip())
        records = [
            _record(f"{source}: line {n}", _decoded(source, n, line)) for n, line in numbered
        ]
        yield records, urgent
        lines_read += len(lines)


def _array(source: str, chunks: Iterable[list[str]]) -> list[Record]:
    text = ""
    for lines in chunks:
        text += "\n".join(lines) + "\n"
        if len(text) > MAX_DOCUMENT_BYTES:
            raise too_large(f"{source}: a JSON array")
    items = _decoded(source, 1, text)
    assert isinstance(items, list)
    return [_record(f"{source}:{number}", item) for number, item in enumerate(items, 1)]


def _decoded(source: str, line: int, text: str) -> object:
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
