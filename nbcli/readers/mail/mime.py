"""The parts of a MIME message (RFC 2045 and 2046), however carelessly it was written.

The standard library's parser goes line by line, at a tenth of this speed, and the compiled ones
drop text from damaged parts.
"""

from __future__ import annotations

import binascii
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from nbcli.readers.mail.headers import closed_up, decode_words, header_end, parameters, split_fields
from nbcli.readers.text import decode

_DIGITS = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
_NOT_BASE64 = bytes(set(range(256)).difference(_DIGITS + b"="))
# What a mailing list appends to base64 starts with a rule, a sentence or an address.
_FOOTER = rb"(?m)^(?:[-_*=#~]{2}|.*?(?:\S[ \t]+\S|://|@))"
_UP_TO_LAST_FULL_LINE = rb"(?s).*[A-Za-z0-9+/]{56}"
_LONGEST_DELIMITER_PADDING = 200


class Part:
    """A message or a part of one, given its header fields read as Latin-1."""

    def __init__(self, fields: Mapping[str, str], body: bytes, kind: str = "text/plain") -> None:
        self.fields, self.body = fields, body
        content_type = fields.get("content-type", kind)
        words = content_type.partition(";")[0].lower().replace("(", " ").split()
        self.kind = words[0].strip("\"'") if words and words[0].count("/") == 1 else "text/plain"
        self.parameters = parameters(content_type)
        self.charset = self.parameters.get("charset", "").lower().partition(" ")[0].strip("\"'")

    @classmethod
    def of(cls, data: bytes, kind: str = "text/plain") -> Part:
        """`kind` is what it is if it does not say."""
        end = 0
        if not data[:1].isspace():
            data = closed_up(data)
            end = header_end(data, 0)
        fields = dict(reversed(split_fields(data[:end].decode("latin-1"))))
        return cls(fields, data[end + data.startswith(b"\n", end) :], kind)

    def is_attachment(self) -> bool:
        return self.fields.get("content-disposition", "").lower().startswith("attachment")

    def file_name(self) -> str:
        name = parameters(self.fields.get("content-disposition", "")).get("filename")
        return decode_words(name or self.parameters.get("name", "")).strip()

    def declared_charset(self) -> str | None:
        """ASCII is what mailers claim by default; it says nothing about bytes beyond it."""
        return None if self.charset in ("", "us-ascii", "ascii") else self.charset

    def parts(self, most: int) -> Iterator[Part]:
        """Those of a multipart. After the most that are wanted, the rest is one text."""
        boundary = self.parameters.get("boundary", "").rstrip().encode("latin-1")
        if boundary.startswith(b"'") and boundary not in self.body:  # They were meant as quotes.
            boundary = boundary.strip(b"'")
        kind = "message/rfc822" if self.kind == "multipart/digest" else "text/plain"
        body, delimiter = b"\n" + self.body, b"\n--" + boundary
        start = position = 0
        while boundary and (end := body.find(delimiter, position)) >= 0:
            position = end + len(delimiter)
            rest = body[position : position + _LONGEST_DELIMITER_PADDING].partition(b"\n")[0]
            if rest.strip() not in (b"", b"--"):
                continue
            if 0 < start <= end:
                yield Part.of(body[start:end], kind)
                most -= 1
            if rest.strip():
                return
            start = position + len(rest) + 1
            if most <= 0:
                yield Part({}, body[start:])
                return
        if start:
            yield Part.of(body[start:], kind)

    def data(self) -> bytes:
        """The body, with its transfer encoding undone."""
        encoding = self.fields.get("content-transfer-encoding", "").lower().partition("(")[0]
        if "base64" in encoding or "base-64" in encoding:
            return _from_base64(self.body)
        if "printable" in encoding:
            # White space may have crept in after a soft line break.
            return binascii.a2b_qp(re.sub(rb"=[ \t]++\n", b"", self.body))
        return _from_uuencode(self.body) if "uue" in encoding else self.body

    def text(self) -> str:
        text = decode(self.data(), self.declared_charset())
        if "\r" in text:
            text = text.replace("\r\n", "\n")
        if self.parameters.get("delsp", "").lower() == "yes" and self.kind == "text/plain":
            # RFC 3676: a space at a line's end joins it to the next, which may be quoted.
            return re.sub(r"(?m) (?<!^-- )\n(?!\n)>* ?", "", text)
        return text


def _from_base64(data: bytes) -> bytes:
    """The same on every Python, since the library never sees padding but at the end."""
    digits = data
    if data.translate(None, _DIGITS + b"=\n"):
        full = re.match(_UP_TO_LAST_FULL_LINE, data)
        if footer := re.compile(_FOOTER).search(data, full.end() if full else 0):
            digits = data[: footer.start()]
    first, *more = digits.translate(None, _NOT_BASE64).split(b"=")
    # Each chunk that is whole may have been padded by itself. A last lone digit holds no byte.
    chunks = [first, *more[:-1], *(last for last in more[-1:] if len(last) % 4 == 0)]
    decoded = (binascii.a2b_base64(c[: len(c) - (len(c) % 4 == 1)] + b"==") for c in chunks)
    # A relay may have decoded the text and left the field.
    return b"".join(decoded) or data


def _from_uuencode(data: bytes) -> bytes:
    with suppress(binascii.Error):
        if found := re.search(rb"(?m)^begin [0-7]+ .*\n([ -`\n]+)", data):
            return b"".join(map(binascii.a2b_uu, filter(None, found[1].split(b"\n"))))
    return data
