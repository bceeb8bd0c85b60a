"""Telling by its content what a document is: mail, HTML, plain text, or nothing to read."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from nbcli.documents import MAX_DOCUMENT_BYTES, Content, too_large
from nbcli.errors import InputError
from nbcli.readers.mail import Mail, as_mail
from nbcli.readers.mail.stamp import unfiltered
from nbcli.readers.text import MARKS, decode, tidy, wide_codec

# No group is possessive, since Python 3.11.2 mismatches those.
_HTML_START = (
    r"(?is)\s*+(?:(?><\?xml[^>]*+>|<!--.*?-->)\s*+){0,1000}"
    r"<(?:!doctype\s+html|html|head|body|meta|title|style|div|p|table|h[1-6]|center|font|span|br"
    r"|ul|ol|img|a(?=\s+href))[\s/>]"
)
_JSON_START = rb"(?:\xef\xbb\xbf)?\s*(?:\[\s*)?\{"
# Formats that may start with a long stretch of printable bytes.
_BINARY_MAGIC = (
    b"%PDF-",
    b"%!PS-",
    b"\x89PNG",
    b"\xff\xd8\xff",
    b"GIF87a",
    b"GIF89a",
    b"PK\x03\x04",
    b"\x7fELF",
)
_WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_NOT_CONTROLS = bytes((*range(7, 16), *range(26, 256)))
BINARY_SAMPLE_BYTES = 1024
# Keeps a page apart from a plain text of the same characters.
_DIGEST_SEED = 2


class Html(NamedTuple):
    markup: str

    def digest(self) -> int:
        return xxh3_64_intdigest(self.markup.encode(), _DIGEST_SEED)

    def content(self) -> Content:
        from nbcli.readers.markup import markup_fields, render

        rendering = render(self.markup, shows_title=True)
        return Content(rendering.text, markup_fields([rendering]))


# A string is plain text that has been tidied.
RawDocument = str | Mail | Html


class BinaryError(InputError):
    def __init__(self, source: str) -> None:
        super().__init__(f"{source}: binary data, not text or mail; convert it to text first")


def from_bytes(data: bytes, source: str) -> RawDocument:
    """The one document that this decompressed data is."""
    if len(data) > MAX_DOCUMENT_BYTES:
        raise BinaryError(source) if is_binary(data) else too_large(source)
    data = unfiltered(data)
    if data.startswith(MARKS):
        data = unfiltered(decode(data).encode())
    if mail := as_mail(data):
        # Text under nothing but other filters' fields is the text that it was.
        if mail.header:
            return mail
        data = mail.body
    if is_binary(data):
        raise BinaryError(source)
    return _text_or_html(decode(data))


def from_text(text: str, source: str) -> RawDocument:
    """The document that a UTF-8 file of this text is, except that it is never binary."""
    may_have_header = ":" in text or text.startswith(("From ", "\n", "\r", "\ufeff"))
    # A character takes four bytes at most.
    if may_have_header or len(text) > MAX_DOCUMENT_BYTES // 4:
        data = text.encode("utf-8", "replace")
        if len(data) > MAX_DOCUMENT_BYTES:
            raise too_large(source)
        with suppress(BinaryError):
            return from_bytes(data, source)
    return _text_or_html(text)


def is_binary(data: bytes) -> bool:
    """Whether the data starts as no text does. A stray control character is not enough."""
    if wide_codec(data):
        return False
    sample = data[:BINARY_SAMPLE_BYTES]
    controls = len(sample.translate(None, _NOT_CONTROLS))
    # Compressed or random bytes are about 7% such controls.
    return data.startswith(_BINARY_MAGIC) or controls > 2 + len(sample) // 40


def table_suffix_of(start: bytes, source: str) -> str:
    """The suffix that fits a table which starts so."""
    if start.startswith(_WORKBOOK_MAGIC):
        return ".xlsx"
    if is_binary(start):
        raise BinaryError(source)
    return ".jsonl" if re.match(_JSON_START, start) else ".csv"


def _text_or_html(text: str) -> RawDocument:
    text = tidy(text)
    if "<" in text and re.match(_HTML_START, text):
        return Html(text.encode("utf-8", "replace").decode())
    return text
