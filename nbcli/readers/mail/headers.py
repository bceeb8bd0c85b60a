"""Mail headers: where they end, and what they say (RFC 5322 and 2047). Lines end in LF."""

from __future__ import annotations

import re

from nbcli.readers.text import decode

_FIELD_LINE = re.compile(rb"[!-9;-~]++:(?!//)|[ \t]")
_BEFORE_OTHER_LINE = re.compile(rb"\n(?!%s)" % _FIELD_LINE.pattern)
# The patterns that few messages need are left for `re` to compile on first use.
_STRUCTURAL_FIELD = rb"(?i)\n(?:content-type|content-transfer-encoding|message-id|received):"
# The library garbles what is not ASCII, and takes time quadratic in the length.
_ENCODED_STRETCH = r"=\?[\t -~]{1,8000}"


def header_end(data: bytes, start: int) -> int:
    """Where the header that begins at `start` ends. A blank line need not follow it."""
    if not _FIELD_LINE.match(data, start):
        return start
    last_line_end = _BEFORE_OTHER_LINE.search(data, start)
    position = last_line_end.end() if last_line_end else len(data)
    if not data.startswith(b"\n", position):
        # Either the body starts right here, or this line is damage within the header.
        blank_line = data.find(b"\n\n", position)
        if blank_line > 0 and re.search(_STRUCTURAL_FIELD, data[position:blank_line]):
            return blank_line + 1
    return position


def split_fields(header: str) -> list[tuple[str, str]]:
    """Each field as (lower-case name, unfolded value). A line that is no field has no name."""
    fields = []
    for line in header.replace("\n\t", " ").replace("\n ", " ").split("\n"):
        name, colon, value = line.partition(":")
        if colon and " " not in name:
            fields.append((name.lower(), value.strip()))
        elif line:
            fields.append(("", line))
    return fields


def decode_words(value: str) -> str:
    """A header value with its encoded words decoded."""
    return re.sub(_ENCODED_STRETCH, _decoded_stretch, value) if "=?" in value else value


def _decoded_stretch(stretch: re.Match[str]) -> str:
    from email.errors import HeaderParseError
    from email.header import decode_header

    words, end, rest = stretch[0].rpartition("?=")
    try:
        pieces = decode_header(words + end)
    except HeaderParseError:
        return stretch[0]
    # RFC 2231 lets a language follow the charset.
    texts = (
        piece if isinstance(piece, str) else decode(piece, charset and charset.partition("*")[0])
        for piece, charset in pieces
    )
    return "".join(texts) + rest
