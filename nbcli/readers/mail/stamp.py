"""The header field that `nb filter` adds: where it goes, and how to take it out again."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from nbcli.readers.mail.mbox import envelope_length

if TYPE_CHECKING:
    from nbcli.results import Result

NAME = b"X-NB-Verdict"
# Patterns that few messages need are left for `re` to compile on first use.
FIELD = rb"[!-9;-~]+:"
_REST_OF_LINE = rb"[^\r\n]*+(?:\r*+\n|\r)?"
SPAM_FIELDS = b"X-Spam-"  # SpamAssassin's, which `nb serve` replaces
_VERDICTS = rb"(?im)^(?:%%s[ \t]*:%s(?:[ \t]%s)*)+" % (_REST_OF_LINE, _REST_OF_LINE)
_BLANK_LINE = rb"(?m)^\r?\n"
_GAP_BEFORE_INDENT = rb"[\r\n]++(?=[ \t])"


def without_verdicts(message: bytes, name: bytes = NAME) -> bytes:
    """The message less any verdict in its header. One that the body quotes stays."""
    if name.lower() not in message[: message.find(b"\n\n") + 1 or None].lower():
        return message
    blank = re.search(_BLANK_LINE, message)
    end = blank.start() if blank else len(message)
    names = name + rb"[\w-]*" if name.endswith(b"-") else name
    return re.sub(_VERDICTS % names, b"", message[:end]) + message[end:]


def unfiltered(data: bytes) -> bytes:
    """The same bytes whether or not the data has been through `nb filter`."""
    data = without_verdicts(data)
    start = after_envelope(data)
    # The filter keeps indented text apart from its field by a blank line.
    if data.startswith((b"\n", b"\r"), start) and (
        gap := re.compile(_GAP_BEFORE_INDENT).match(data, start)
    ):
        return data[:start] + data[gap.end() :]
    return data


def after_envelope(message: bytes) -> int:
    """Past the `From ` line of an mbox, but not the first line of a letter that starts so."""
    if not message.startswith(b"From "):
        return 0
    end = message.find(b"\n") + 1
    # The reader knows an envelope only by the field that follows it, as ours is about to.
    if known := envelope_length(message) or envelope_length(message[:end] + NAME + b":"):
        return known
    return end if re.compile(FIELD).match(message, end) else 0


_INDENTED_LINES = rb"(?:[ \t].*\n)*"
_INDENTS = (b" ", b"\t")


def with_verdict(message: bytes, result: Result, more: Sequence[str] = ()) -> bytes:
    """The message, which has no verdict yet, with one as its first field, and then any `more`."""
    start = after_envelope(message)
    line_end = _line_end(message, start)
    verdict = "".join(c if c.isprintable() else "?" for c in result.verdict).encode()
    field = b"%s: %s; probability=%.4f%s" % (NAME, verdict, result.probability, line_end)
    field += b"".join(other.encode() + line_end for other in more)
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
