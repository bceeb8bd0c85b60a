"""The header field that `nb filter` adds: where it goes, and how to take it out again."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from nbcli.readers.mail.mbox import envelope_length

if TYPE_CHECKING:
    from nbcli.results import Result

NAME = b"X-NB-Verdict"
SPAM_FIELDS = b"X-Spam-"  # SpamAssassin's, which `nb serve` replaces
_FIELD = re.compile(rb"[!-9;-~]++:")
BLANK_LINE = re.compile(rb"\n\r?\n")
_GAP_BEFORE_INDENT = re.compile(rb"[\r\n]++(?=[ \t])")
# Patterns that few messages need are left for `re` to compile on first use.
_STRAY_LINES = rb"(?:[ \t].*\n)*(?=%s)" % _FIELD.pattern
_REST_OF_LINE = rb"[^\r\n]*+(?:\r*+\n|\r)?"
_VERDICTS = rb"(?im)^(?:%%s[ \t]*:%s(?:[ \t]%s)*)+" % (_REST_OF_LINE, _REST_OF_LINE)


def without_verdicts(message: bytes, name: bytes = NAME) -> bytes:
    """The message less any verdict in its header. One that the body quotes stays."""
    blank = BLANK_LINE.search(message)
    end = blank.start() + 1 if blank else len(message)
    if name.lower() not in message[:end].lower() or message.startswith((b"\n", b"\r\n")):
        return message
    names = name + rb"[\w-]*" if name.endswith(b"-") else name
    return re.sub(_VERDICTS % names, b"", message[:end]) + message[end:]


def unfiltered(data: bytes) -> bytes:
    """The same bytes whether or not the data has been through `nb filter`."""
    data = without_verdicts(data)
    start = after_envelope(data)
    # The filter keeps indented text apart from its field by a blank line.
    gap = _GAP_BEFORE_INDENT.match(data, start)
    return data[:start] + data[gap.end() :] if gap else data


def after_envelope(message: bytes) -> int:
    """Past the `From ` line of an mbox, but not the first line of a letter that starts so."""
    if not message.startswith(b"From "):
        return 0
    end = message.find(b"\n") + 1
    if _FIELD.match(message, end):
        return end
    # The reader knows an envelope only by the field that follows it, as ours is about to.
    return envelope_length(message) or envelope_length(message[:end] + NAME + b":")


def with_verdict(message: bytes, result: Result, more: Sequence[str] = ()) -> bytes:
    """The message, which has no verdict yet, with one as its first field, and then any `more`."""
    start = after_envelope(message)
    line_end = _line_end(message, start)
    verdict = "".join(c if c.isprintable() else "?" for c in result.verdict).encode()
    field = b"%s: %s; probability=%.4f%s" % (NAME, verdict, result.probability, line_end)
    field += b"".join(other.encode() + line_end for other in more)
    if message.startswith((b" ", b"\t"), start):
        # An indented line would be read as more of our field.
        if stray := re.compile(_STRAY_LINES).match(message, start):
            start = stray.end()
        else:
            field += line_end
    return message[:start] + field + message[start:]


def _line_end(message: bytes, start: int) -> bytes:
    """That of the header. A delivery agent may have put an envelope with LF before CRLF."""
    end = max(message.find(b"\n", start), start - 1)
    return b"\r\n" if end > 0 and message.startswith(b"\r", end - 1) else b"\n"
