"""JSON, one object a line."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

import orjson

from nbcli.results import Explanation, Result

_C1_CONTROL = rb"\xc2([\x80-\x9f])"


def json_lines(objects: Iterable[Mapping[str, object]]) -> bytes:
    """An infinite number comes out as null."""
    data = b"".join(map(_line, objects))
    # JSON lets these through, and some terminals obey them.
    return re.sub(_C1_CONTROL, lambda m: b"\\u00%02x" % m[1][0], data) if b"\xc2" in data else data


def result_object(result: Result) -> dict[str, object]:
    return {
        "source": result.source,
        "label": result.label,
        "confident": result.confident,
        "probability": result.probability,
        "log_scores": result.log_scores,
        "probabilities": result.probabilities,
        "verdict": result.verdict,
        "reason": result.reason,
    }


def explanation_object(explanation: Explanation) -> dict[str, object]:
    contributions = [
        {"feature": part.feature, "weight": part.weight, "kind": part.kind}
        | {name: value for name in ("counts", "views", "value") if (value := getattr(part, name))}
        for part in explanation.contributions
    ]
    return result_object(explanation.result) | {
        "against": explanation.against,
        "log_odds": explanation.log_odds,
        "bias": explanation.bias,
        "contributions": contributions,
        "flip": explanation.flip,
        "columns": explanation.columns,
    }


def _line(value: Mapping[str, object]) -> bytes:
    try:
        return orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY)
    except orjson.JSONEncodeError:
        # A file name that is not UTF-8. Python's json escapes it so that it can be read back.
        return orjson.dumps(_escaped(value), option=orjson.OPT_APPEND_NEWLINE)


def _escaped(value: object) -> object:
    import json

    if isinstance(value, Mapping):
        return {key: _escaped(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_escaped, value))
    return orjson.Fragment(json.dumps(value)) if isinstance(value, str) else value
