"""Splicing the verdict into a message's raw bytes."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from nbcli.readers.verdicts import FIELD, NAME, after_envelope, without_verdicts

if TYPE_CHECKING:
    from nbcli.results import Result

__all__ = ["with_verdict", "without_verdicts"]

_INDENTED_LINES = rb"(?:[ \t].*\n)*"
_INDENTS = (b" ", b"\t")


def with_verdict(message: bytes, result: Result) -> bytes:
    """The message, which has no verdict yet, with one as its first field."""
    start = after_envelope(message)
    line_end = _line_end(message, start)
    verdict = "".join(c if c.isprintable() else "?" for c in result.verdict).encode()
    field = b"%s: %s; probability=%.4f%s" % (NAME, verdict, result.probability, line_end)
    if message.startswith(_INDENTS, start):
        # An indented line would be read as more of our field.
        if stray := re.compile(b"%s(?=%s)" % (_INDENTED_LINES, FIELD)).match(message, start):
            start = stray.end()
        else:
            field += line_end
    return message[:start] + field + message[start:]


def _line_end(message: bytes, start: int) -> bytes:
    """That of the header. A delivery agent may have put an envelope with LF before CRLF."""
    end = max(message.find(b"\n", start), start - 1)
    return b"\r\n" if end > 0 and message.startswith(b"\r", end - 1) else b"\n"
