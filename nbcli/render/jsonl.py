"""JSON, one object a line."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from operator import methodcaller

import orjson

from nbcli.documents import Batch, Sheet
from nbcli.results import Explanation, Result

Json = dict[str, object]

# JSON lets C1 controls and direction overrides through, and some terminals obey them.
_OBEYED = rb"\xc2[\x80-\x9f]|\xe2\x80[\xaa-\xae]|\xe2\x81[\xa6-\xa9]"
_OPTIONS = orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY
_fields = methodcaller("_asdict")


def json_lines(objects: Iterable[object]) -> bytes:
    """A named tuple is an object, and an infinite number comes out as null."""
    data = b"".join(map(_line, objects))
    if data.isascii():
        return data
    return re.sub(_OBEYED, lambda match: b"\\u%04x" % ord(match[0].decode()), data)


def result_objects(batch: Batch, results: Iterable[Result], top: int | None) -> Iterator[Json]:
    """What `nb classify -f json` says of each document."""
    for result, original in zip(results, originals(batch), strict=True):
        found = _result_object(result)
        if top:
            ranked = result.ranked()[:top]
            found["top"] = [{"label": c, "probability": result.probabilities[c]} for c in ranked]
        found.update(original)
        yield found


def originals(batch: Batch) -> Iterable[Json]:
    """What is added to each result of a line or a row."""
    if batch.lines() is not None:
        return [{"line": content.text} for content in batch.contents()]
    if sheet := batch.table():
        return row_objects(sheet, batch.row_numbers() or [None] * len(batch))
    return [{}] * len(batch)


def row_objects(sheet: Sheet, numbers: Sequence[int | None]) -> Iterator[Json]:
    """Columns without a name, or with that of an earlier one, get their number."""
    keys: list[str] = []
    for column, name in enumerate(sheet.header, 1):
        keys.append(name if name and name not in keys else f"{name or 'column'} {column}")
    is_text = set(map(type, chain.from_iterable(sheet.rows))) == {str}
    for row, number in zip(sheet.rows, numbers, strict=True):
        values = row if is_text else map(_cell_value, row)
        yield {"row": dict(zip(keys, values, strict=True)), "row_number": number}


def _cell_value(cell: str) -> object:
    from nbcli.readers.tables.cells import Numeral

    if isinstance(cell, Numeral) and cell[-1:].isdigit():
        return orjson.Fragment(str(cell))  # as it was spelt, with all its digits
    value = getattr(cell, "value", None)
    return value if isinstance(value, bool) else cell


def _result_object(result: Result) -> Json:
    found: Json = {**result._asdict(), "verdict": result.verdict}
    del found["threshold"]
    if result.labels is None:
        del found["labels"]
    return found


def explanation_object(explanation: Explanation) -> Json:
    """What `nb explain -f json` says of a document."""
    contributions = [
        {"feature": part.feature, "weight": part.weight, "kind": part.kind}
        | {name: value for name in ("counts", "views", "value") if (value := getattr(part, name))}
        for part in explanation.contributions
    ]
    found = _result_object(explanation.result)
    if working := explanation.working:
        found |= {"steps": working.steps, "factor": working.factor}
    return found | {
        "for": explanation.label,
        "against": explanation.against,
        "log_odds": explanation.log_odds,
        "bias": explanation.bias,
        "contributions": contributions,
        "flip": explanation.flip,
        "columns": explanation.columns,
        "set_aside": explanation.set_aside,
    }


def _line(value: object) -> bytes:
    try:
        return orjson.dumps(value, _fields, _OPTIONS)
    except orjson.JSONEncodeError:
        # A file name that is not UTF-8. Python's json escapes it so that it can be read back.
        return orjson.dumps(_escaped(value), _fields, _OPTIONS)


def _escaped(value: object) -> object:
    import json

    value = _fields(value) if hasattr(value, "_asdict") else value
    if isinstance(value, Mapping):
        return {key: _escaped(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_escaped, value))
    return orjson.Fragment(json.dumps(value)) if isinstance(value, str) else value
