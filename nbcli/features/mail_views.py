"""The views of a message's headers, links, tags and attachments."""

from __future__ import annotations

from collections.abc import Iterator, Sequence, Set
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

import numpy as np

from nbcli.arrays import Indexes
from nbcli.documents import Content
from nbcli.features.keys import View
from nbcli.features.windows import Found, combine, opening, sequences
from nbcli.tokenizer import Tokens

FIELD_WORDS = 40

# A mailing list or relay repeats itself across these. In a view of their own they cannot drown
# out what the author wrote.
_ROUTE = (
    "received",
    "return-path",
    "delivered-to",
    "sender",
    "errors-to",
    "precedence",
    "list-",
    "mailing-list",
    "x-beenthere",
    "x-mailman",
    "x-original-to",
    "arc-",
    "authentication-results",
)


class Fields(NamedTuple):
    """The fields of all the documents of a batch."""

    documents: list[int]
    names: list[str]
    values: list[str]


def fields_of(contents: Sequence[Content]) -> Fields:
    """All but the subject, which is the start of the text."""
    documents, names, values = fields = Fields([], [], [])
    for number, content in enumerate(contents):
        for name, value in content.fields:
            if name != "subject":
                names.append(name)
                # The leading word makes a feature of the field's mere presence.
                values.append("0 " + (_undated(name, value) if _is_dated(name) else value))
        documents += [number] * (len(names) - len(documents))
    return fields


def mail_views(
    tokens: Tokens, words: Indexes, bounds: Indexes, fields: Fields, views: Set[View]
) -> Iterator[Found]:
    """`bounds` are each field's share of `words`."""
    window = opening(words, bounds, FIELD_WORDS)
    field = window.texts.view(np.int64)
    window = window._replace(documents=np.array(fields.documents, np.uint64).take(field))
    salts = np.array(list(map(_salt, fields.names)), np.uint64).take(field)
    hashes = combine(salts, tokens.hashes.exact.take(window.tokens))
    is_route = (salts & 1).astype(bool)
    yield Found(View.ROUTE, window, hashes, kept=is_route)
    yield Found(View.HEADERS, window, hashes, kept=~is_route)
    if View.HEADER_PAIRS in views:
        values = tokens.hashes.masked.take(window.tokens) ^ salts
        yield sequences(View.HEADER_PAIRS, window, values, 2)


@lru_cache(maxsize=4096)
def _is_dated(name: str) -> bool:
    return name.endswith("received") or "date" in name or "time" in name or name == "expires"


def _undated(name: str, value: str) -> str:
    """Junk folders hold recent mail and archives old mail, so dates would give the label away."""
    if name.endswith("received"):
        return value.rpartition(";")[0] or value
    return value.rpartition(":")[2].partition(" ")[2] if name == "date" else ""


@lru_cache(maxsize=4096)
def _salt(name: str) -> int:
    """A hash of the name, whose lowest bit says whether it is part of the route."""
    return crc32(name.encode(errors="replace")) << 1 | name.startswith(_ROUTE)
