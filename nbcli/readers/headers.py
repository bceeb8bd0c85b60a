"""Mail headers: where they end, and what they say (RFC 5322 and 2047). Lines end in LF."""

from __future__ import annotations

import binascii
import re

from nbcli.readers.decoding import decode

_FIELD_LINES = re.compile(rb"(?:(?:[!-9;-~]++:(?!//)|[ \t]).*+\n?)*+")
# The patterns that few messages need are left for `re` to compile on first use.
_STRUCTURAL_FIELD = rb"(?i)\n(?:content-type|content-transfer-encoding|message-id|received):"
_ENCODED_WORD = r"=\?([^?\s]*)\?([bBqQ])\?([^?]*)\?=(?:\s+(?==\?))?"
_NOT_BASE64 = bytes(
    set(range(256)) - set(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=")
)


def header_end(data: bytes, start: int, end: int) -> int:
    """Where the header that begins at `start` ends. A blank line need not follow it."""
    match = _FIELD_LINES.match(data, start, end)
    position = match.end() if match else start
    if start < position < end and not data.startswith(b"\n", position):
        # Either the body starts right here, or this line is damage within the header.
        blank_line = data.find(b"\n\n", position, end)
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
    if "=?" not in value:
        return value
    # Senders cut characters in two between words, so neighbours are decoded together.
    runs: list[tuple[str, str, bytearray]] = []
    position = 0
    for word in re.finditer(_ENCODED_WORD, value):
        before, position = value[position : word.start()], word.end()
        charset = word[1].partition("*")[0].lower()
        if before or not runs or runs[-1][1] != charset:
            runs.append((before, charset, bytearray()))
        encoded = word[3].encode()
        runs[-1][2].extend(
            decode_base64(encoded) if word[2] in "bB" else binascii.a2b_qp(encoded, header=True)
        )
    decoded = "".join(before + decode(bytes(data), charset) for before, charset, data in runs)
    return decoded + value[position:]


def decode_base64(encoded: bytes) -> bytes:
    """Decode what can be decoded, whatever the padding, and ignoring foreign characters."""
    runs = encoded.translate(None, _NOT_BASE64).split(b"=")
    # One character left over holds less than a byte.
    return b"".join(
        binascii.a2b_base64((run[:-1] if len(run) % 4 == 1 else run) + b"==") for run in runs if run
    )
