"""JSON, one object a line."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

import orjson

from nbcli.results import Explanation, Result

# JSON lets C1 controls and direction overrides through, and some terminals obey them.
_OBEYED = rb"\xc2[\x80-\x9f]|\xe2\x80[\xaa-\xae]|\xe2\x81[\xa6-\xa9]"


def json_lines(objects: Iterable[Mapping[str, object]]) -> bytes:
    """An infinite number comes out as null."""
    data = b"".join(map(_line, objects))
    if data.isascii():
        return data
    return re.sub(_OBEYED, lambda match: b"\\u%04x" % ord(match[0].decode()), data)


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
        "familiarity": result.familiarity,
    } | ({} if result.labels is None else {"labels": result.labels})


def explanation_object(explanation: Explanation) -> dict[str, object]:
    contributions = [
        {"feature": part.feature, "weight": part.weight, "kind": part.kind}
        | {name: value for name in ("counts", "views", "value") if (value := getattr(part, name))}
        for part in explanation.contributions
    ]
    steps: dict[str, object] = {}
    if working := explanation.working:
        steps["steps"] = {c: [step._asdict() for step in own] for c, own in working.steps.items()}
        steps["factor"] = working.factor
    return (
        result_object(explanation.result)
        | steps
        | {
            "for": explanation.label,
            "against": explanation.against,
            "log_odds": explanation.log_odds,
            "bias": explanation.bias,
            "contributions": contributions,
            "flip": explanation.flip,
            "columns": explanation.columns,
            "set_aside": explanation.set_aside,
        }
    )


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
