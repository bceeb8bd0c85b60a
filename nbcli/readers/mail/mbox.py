"""Cutting an mbox into messages (RFC 4155)."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from nbcli.documents import MAX_DOCUMENT_BYTES

# Not every writer quotes "From " in bodies, so a separator has to look like one: a sender with a
# date or alone, and a header on the next line.
_SEPARATOR = re.compile(
    rb"From (?:.{0,300}(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? .{0,20}\d:\d\d.{0,40}"
    rb"|(?:\S{1,99}@\S{1,200}|MAILER-DAEMON|-) ?\r?)\n(?=[!-9;-~]{1,99}:|>From )"
)
# A byte order mark or blank lines may come before the first separator.
_PADDING = b"\xef\xbb\xbf\r\n"
_FIRST_BYTES = (b"From ", b"\xef", b"\r", b"\n")
# More than the pattern can span.
SEPARATOR_BYTES = 512


def envelope_length(data: bytes) -> int:
    """The length of the `From ` line that the data starts with, padding included, or 0."""
    if not data.startswith(_FIRST_BYTES):
        return 0
    match = _SEPARATOR.match(data, len(data) - len(data.lstrip(_PADDING)))
    if match is None:
        return 0
    # A relay that adds its own envelope line quotes the one before.
    if data.startswith(b">From ", match.end()):
        return data.find(b"\n", match.end()) + 1
    return match.end()


def split_messages(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """The messages in these blocks. One that is too large is cut off, still past the limit."""
    pending = bytearray()
    searched = 0
    for block in blocks:
        pending += block if pending else block.lstrip(_PADDING)
        while (start := _next_separator(pending, searched)) > 0:
            yield bytes(pending[:start])
            del pending[:start]
            searched = 0
        del pending[MAX_DOCUMENT_BYTES + 1 : -SEPARATOR_BYTES]
        searched = max(0, len(pending) - SEPARATOR_BYTES)
    yield bytes(pending)


def _next_separator(data: bytearray, position: int) -> int:
    while position := data.find(b"\nFrom ", position) + 1:
        if _SEPARATOR.match(data, position):
            break
    return position
