"""The parts of a MIME message (RFC 2045 and 2046), however carelessly it was written.

The standard library's parser goes line by line, at a tenth of this speed, and the compiled ones
drop text from damaged parts.
"""

from __future__ import annotations

import binascii
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache

from nbcli.documents import MAX_FIELD_CHARACTERS
from nbcli.readers.links import with_true_links
from nbcli.readers.mail.headers import closed_up, decode_words, header_end, parameters, split_fields
from nbcli.readers.markup import Rendering, render
from nbcli.readers.text import charset_of_page, codec_named, decode

_DIGITS = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
_NOT_BASE64 = bytes(set(range(256)).difference(_DIGITS + b"="))
# What a mailing list appends to base64 starts with a rule, a sentence or an address.
_FOOTER = rb"(?m)^(?:[-_*=#~]{2}|.*?(?:\S[ \t]+\S|://|@))"
_UP_TO_LAST_FULL_LINE = rb"(?s).*[A-Za-z0-9+/]{56}"
_LONGEST_DELIMITER_PADDING = 200
_LONGEST_FIELD = 2000  # characters, of one that has parameters
_QUOTED_OR_COMMENT = r'("(?:[^"\\]|\\.)*")|(?<![^\s;="])\((?:[^()]|\([^()]*\))*\)'
# A line of spaces that was meant to end the header, since no field goes on after it.
_UNCLEAN_BLANK_LINE = re.compile(rb"\n[ \t]++\n(?<![;,]\n[ \t]\n)(?![!-9;-~]++:)")
_BEFORE_DELIMITER = rb"(?:\n(?![!-9;-~]++:|[ \t]).*+){0,20}?\n[ \t]*+(?=--%s[ \t]*+(?:\n|$))"


class Part:
    """A message or a part of one. `kind` is what it is if it does not say."""

    def __init__(self, header: bytes, body: bytes, kind: str = "text/plain") -> None:
        self.header, self.body = header, body
        self._shown: Rendering | None = None
        self.fields = split_fields(header.decode("latin-1"))
        self.first = dict(reversed(self.fields))
        content_type = self.first.get("content-type", kind)[:_LONGEST_FIELD]
        self.kind, self.charset, self.parameters = _content_type(content_type)

    @classmethod
    def of(cls, data: bytes, kind: str = "text/plain") -> Part:
        """The part that these bytes are, which need not have a header."""
        end = 0
        if not data[:1].isspace() or re.match(rb"(?i)[ \t]+content-[\w-]+:", data):
            data = closed_up(data)
            end = header_end(data, 0)
        return cls(data[:end], data[end + data.startswith(b"\n", end) :], kind).mended(kind)

    def mended(self, kind: str = "text/plain") -> Part:
        """Without a clean blank line, a header takes in the start of the body. Give that back."""
        found = _UNCLEAN_BLANK_LINE.search(self.header)
        if not found and (boundary := self._boundary()) and b"--" + boundary in self.header:
            # Any preamble goes with the first delimiter.
            found = re.search(_BEFORE_DELIMITER % re.escape(boundary), self.header)
        if not found:
            return self
        start = self.header[found.end() :].removesuffix(b"\n")
        return Part(self.header[: found.start()], start + b"\n\n" + self.body, kind)

    def is_attachment(self) -> bool:
        """Whether a mail reader offers it as a file, and does not show it."""
        return self.first.get("content-disposition", "").lower().startswith("attachment")

    def file_name(self) -> str:
        """The name that it would be saved under, if it has one."""
        disposition = self.first.get("content-disposition", "")[:_LONGEST_FIELD]
        name = disposition and parameters(disposition).get("filename")
        return decode_words(name or self.parameters.get("name", "")).strip()

    def _boundary(self) -> bytes:
        """Without the quotes, escapes or following words that its delimiters do not have."""
        if not (given := self.parameters.get("boundary", "").rstrip().encode("latin-1")):
            return b""
        for boundary in given, given.strip(b"'").replace(b"\\", b""), re.split(rb"[\s(]", given)[0]:
            if b"--" + boundary in self.body or b"--" + boundary in self.header:
                return boundary
        return b""

    def parts(self, most: int) -> Iterator[Part]:
        """Those of a multipart. After the most that are wanted, the rest is one text."""
        boundary = self._boundary()
        kind = "message/rfc822" if self.kind == "multipart/digest" else "text/plain"
        body, delimiter = b"\n" + self.body.lstrip(), b"\n--" + boundary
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
                yield Part(b"", body[start:])
                return
        if start:
            yield Part.of(body[start:], kind)

    def data(self) -> bytes:
        """The body, with its transfer encoding undone."""
        encoding = self.first.get("content-transfer-encoding", "").lower().partition("(")[0]
        if "base64" in encoding or "base-64" in encoding:
            return _from_base64(self.body)
        if "printable" in encoding:
            # White space may have crept in after a soft line break.
            return binascii.a2b_qp(re.sub(rb"=[ \t]++\n", b"", self.body))
        return _from_uuencode(self.body) if "uue" in encoding else self.body

    def shown(self) -> Rendering:
        """The text that a reader sees. Most plain alternatives are never asked for theirs."""
        if self._shown is None:
            data, charset = self.data(), self.charset
            if self.kind == "text/html":
                charset = charset if codec_named(charset) else charset_of_page(data)
                self._shown = render(decode(data, charset))
            else:
                self._shown = Rendering(with_true_links(self._unwrapped(decode(data, charset))))
        return self._shown

    def _unwrapped(self, text: str) -> str:
        if "\r" in text:
            text = text.replace("\r\n", "\n")
        flow = [self.parameters.get(name, "").lower() for name in ("format", "delsp")]
        if flow == ["flowed", "yes"] and self.kind == "text/plain":
            # RFC 3676: a space at a line's end joins it to the next, which may be quoted.
            return re.sub(r"(?m) (?<!^-- )\n(?!\n)>* ?", "", text)
        return text


@lru_cache(maxsize=64)
def _content_type(value: str) -> tuple[str, str, Mapping[str, str]]:
    """The kind, the charset and all the parameters. Most parts have one of a few values."""
    if "(" in value:
        value = re.sub(_QUOTED_OR_COMMENT, r"\1", value[:MAX_FIELD_CHARACTERS])
    words, found = value.partition(";")[0].lower().replace("(", " ").split(), parameters(value)
    kind = words[0].strip("\"'") if words and words[0].count("/") == 1 else "text/plain"
    return kind, found.get("charset", "").lower().partition(" ")[0].strip("\"'"), found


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
