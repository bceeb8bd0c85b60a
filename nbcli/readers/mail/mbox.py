"""The files in which mail programs keep messages: an mbox (RFC 4155), and Apple Mail's emlx."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from nbcli.documents import MAX_DOCUMENT_BYTES

# Not every writer quotes "From " in bodies, so a separator has to look like one: a sender with a
# date or alone, or nothing as Thunderbird has it, and a header on the next line.
_SEPARATOR = re.compile(
    rb"From (?:.{0,300}(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? .{0,20}\d:\d\d.{0,40}"
    rb"|(?:\S{1,99}@\S{1,200}|MAILER-DAEMON|-) ?\r?|\r?(?=\n[\w-]{1,99}:\s))"
    rb"\n(?=[!-9;-~]{1,99}:|>From )"
)
# A byte order mark or blank lines may come before the first separator.
_PADDING = b"\xef\xbb\xbf\r\n"
_FIRST_BYTES = (b"From ", b"\xef", b"\r", b"\n")
# More than the pattern can span.
SEPARATOR_BYTES = 512
# The bits by which Thunderbird marks a message as expunged, or as deleted on the IMAP server.
_DELETED = rb"(?im)^X-Mozilla-Status(?:: *[0-9a-f]{3}[89a-f]|2: *[0-9a-f]{2}[2367abef].{5})\r?$"
_THUNDERBIRD_ENVELOPES = (b"From - ", b"From \n", b"From \r")
_LONGEST_HEADER = 1 << 16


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


def is_deleted(message: bytes) -> bool:
    """Whether a message of an mbox only waits for Thunderbird to compact the folder."""
    header = message[: max(message.find(b"\n\n", 0, _LONGEST_HEADER), 0) or _LONGEST_HEADER]
    if b"\nX-Mozilla-Status" not in header or not envelope_length(message):
        return False
    # In another program's mbox, what comes after a relay's field is the sender's.
    if not message.startswith(_THUNDERBIRD_ENVELOPES):
        header = header.partition(b"\nReceived:")[0]
    return re.search(_DELETED, header.partition(b"\n\r\n")[0]) is not None


def inside_emlx(data: bytes) -> bytes | None:
    """Apple Mail puts a message's length before it, and a list of its properties after it."""
    if length := data[:1].isdigit() and re.match(rb"([0-9]{1,10}) *\r?\n", data):
        message, start, properties = data[length.end() :].rpartition(b"<?xml")
        if start and properties.rstrip().endswith(b"</plist>"):
            return message
        if int(length[1]) == len(data) - length.end():
            return data[length.end() :]
    return None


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
