"""Telling by its content what a document is: mail, HTML, paperwork, text, or nothing to read."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from nbcli.documents import MAX_DOCUMENT_BYTES, Content, too_large
from nbcli.errors import InputError
from nbcli.readers.mail import Mail, as_mail
from nbcli.readers.mail.headers import closed_up
from nbcli.readers.mail.mbox import inside_emlx
from nbcli.readers.mail.stamp import unfiltered
from nbcli.readers.markup import markup_fields, render
from nbcli.readers.streams import DAMAGED, ConversionError
from nbcli.readers.text import (
    MARKS,
    charset_of_page,
    decode,
    is_utf8,
    text_digest,
    tidy,
    wide_codec,
)

ARCHIVE_MAGIC = _ZIP, _OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_PDF, _OFFICE = "nbcli.readers.converters.pdf", "nbcli.readers.converters.office"
# How each kind of paperwork starts, and the module whose `parts_of` yields its text.
CONVERTERS = {
    b"%PDF-": _PDF,
    b"{\\rtf": "nbcli.readers.converters.rtf",
    _OLE: "nbcli.readers.converters.doc",
    _ZIP: _OFFICE,
}
# Only its name tells what a file was that has lost its start or its end.
_PAPERWORK_SUFFIXES = (".pdf", ".docx", ".doc", ".odt", ".rtf")
_PDF_START = rb"%PDF-\d\.\d\s*+(?:%[^\r\n]*+\s*+)*\d+ \d+ obj"
_FLAT_ODT = rb"<\?xml[^>]*>\s*<office:document\s[^>]*opendocument\.text"
# No group is possessive, since Python 3.11.2 mismatches those.
_HTML_START = (
    r"(?is)\s*+(?:(?><\?xml[^>]*+>|<!--.*?-->)\s*+){0,1000}"
    r"<(?:!doctype\s+html|html|head|body|meta|title|style|div|p|table|h[1-6]|center|font|span|br"
    r"|ul|ol|img|a(?=\s+href))[\s/>]"
)
_SPACED_NAME = re.compile(rb":(?<=[ \t]:)")
# Formats that may start with a long stretch of printable bytes.
_BINARY_MAGIC = (
    b"%PDF-",
    b"%!PS-",
    b"\x89PNG",
    b"\xff\xd8\xff",
    b"GIF87a",
    b"GIF89a",
    _ZIP,
    b"\x7fELF",
    b"// <!-- <mdb:mork",  # Thunderbird's index of a folder
)
_NOT_CONTROLS = bytes((*range(7, 16), *range(26, 256)))
_SAMPLE_BYTES = 1024
_LONGEST_PREAMBLE = 8192
_LONGEST_START = 100
# Some web servers put blank lines or a byte order mark before a file.
_PADDING = b"\xef\xbb\xbf\r\n "
# Keeps a page apart from a plain text of the same characters.
_DIGEST_SEED = 2


class Html(NamedTuple):
    """A web page that is a document of its own."""

    markup: str

    def digest(self) -> int:
        return xxh3_64_intdigest(self.markup.encode(), _DIGEST_SEED)

    def content(self) -> Content:
        rendering = render(self.markup, shows_title=True)
        return Content(rendering.text, markup_fields([rendering]))


class Extracted(NamedTuple):
    """A document that was taken out of a file, or that its file had to be mended for."""

    document: str | Mail | Html
    identity: int
    # The file, if a stored model may know it as a plain text that was read otherwise.
    file: bytes | None = None

    def digest(self) -> int:
        return self.identity

    def content(self) -> Content:
        return content_of(self.document)


# A string is plain text that has been tidied.
RawDocument = str | Mail | Html | Extracted


class BinaryError(InputError):
    def __init__(self, source: str) -> None:
        super().__init__(f"{source}: binary data, not text or mail; convert it to text first")


class NoTextError(InputError):
    def __init__(self, source: str) -> None:
        super().__init__(f"{source}: it has no text; if it is a scan, run OCR on it first")


def content_of(document: RawDocument) -> Content:
    """Parse a document of any kind."""
    return Content(document) if isinstance(document, str) else document.content()


def digest_of(document: RawDocument) -> int:
    """The identity by which a model knows it."""
    return text_digest(document) if isinstance(document, str) else document.digest()


def from_bytes(data: bytes, source: str) -> RawDocument:
    """The one document that this decompressed data is."""
    if len(data) > MAX_DOCUMENT_BYTES:
        if converter_for(data, source) and not data.startswith(ARCHIVE_MAGIC):
            raise _too_much(source)
        raise BinaryError(source) if is_binary(data) else too_large(source)
    data = unfiltered(data)
    converter = converter_for(data, source)
    return _converted(converter, data, source) if converter else _readable(data, source)


def converter_for(data: bytes, source: str) -> str | None:
    """The module that can read this file, if it needs one."""
    start = data[:_LONGEST_START].lstrip(_PADDING)
    if start.startswith(tuple(CONVERTERS)):
        return next(module for magic, module in CONVERTERS.items() if start.startswith(magic))
    if start.startswith(b"<?xml") and re.search(_FLAT_ODT, data[:_LONGEST_PREAMBLE]):
        return _OFFICE
    # A server's warning or a printer's commands may come first. A text may only quote a start.
    if (at := data.find(b"%PDF-", 0, _LONGEST_PREAMBLE)) > 0:
        is_whole = re.compile(_PDF_START).match(data, at) and b"%%EOF" in data[-1024:]
        if source.lower().endswith(".pdf") or (is_whole and not as_mail(data)):
            return _PDF
    return None


def _converted(converter: str, data: bytes, source: str) -> Extracted:
    from nbcli.readers.converters import convert

    parts, room = [], MAX_DOCUMENT_BYTES
    try:
        for part in convert(converter, source, data.lstrip(_PADDING)):
            parts.append(part)
            if (room := room - len(part)) < 0:
                raise _too_much(source)
    except ConversionError as error:
        is_named = source.lower().endswith(_PAPERWORK_SUFFIXES)
        if error.why == DAMAGED and data.startswith(ARCHIVE_MAGIC) and not is_named:
            raise BinaryError(source) from None  # another kind of archive
        raise
    # A hyphen that does not break is a hyphen, and one that only may break is not printed.
    text = tidy("\n".join(parts).replace("\u2011", "-").replace("\xad", "")).lstrip()
    if not text:
        raise NoTextError(source)
    # Known by its bytes, since the next release of a library may give slightly other text.
    return Extracted(text, xxh3_64_intdigest(data), None if is_binary(data) else data)


def _too_much(source: str) -> ConversionError:
    return ConversionError(source, f"more than {MAX_DOCUMENT_BYTES >> 20} MiB; split it")


def _readable(data: bytes, source: str) -> RawDocument:
    """Mail, HTML or text."""
    if data.startswith(MARKS):
        data = unfiltered(decode(data).encode())
    if (inside := inside_emlx(data)) and (mail := as_mail(unfiltered(inside))):
        return Extracted(mail, mail.digest(), data)
    mail = as_mail(data)
    # Text under nothing but other filters' fields is the text that it was.
    document = mail if mail and mail.header else _from_plain(mail.body if mail else data, source)
    start = mail.header + mail.body[:_LONGEST_START] if mail else data[:_SAMPLE_BYTES]
    closed = closed_up(data) if _SPACED_NAME.search(start) else data
    mended = None if closed is data else as_mail(closed)
    if mended and mended != mail:
        return Extracted(mended, digest_of(document))
    return document


def _from_plain(data: bytes, source: str) -> RawDocument:
    if is_binary(data):
        is_paperwork = source.lower().endswith(_PAPERWORK_SUFFIXES)
        raise ConversionError(source, DAMAGED) if is_paperwork else BinaryError(source)
    document = _text_or_html(decode(data))
    if isinstance(document, Html) and (charset := charset_of_page(data)):
        return Extracted(_text_or_html(decode(data, charset)), digest_of(document), data)
    return document if is_utf8(data) else Extracted(document, digest_of(document), data)


def from_text(text: str, source: str) -> RawDocument:
    """The document that a UTF-8 file of this text is, except that it is never binary."""
    may_have_header = ":" in text or text.startswith(("From ", "\n", "\r", "\ufeff"))
    # A character takes four bytes at most.
    if may_have_header or len(text) > MAX_DOCUMENT_BYTES // 4:
        data = text.encode("utf-8", "replace")
        if len(data) > MAX_DOCUMENT_BYTES:
            raise too_large(source)
        with suppress(BinaryError):
            return _readable(unfiltered(data), source)
    return _text_or_html(text)


def is_binary(data: bytes) -> bool:
    """Whether the data starts as no text does. A stray control character is not enough."""
    if wide_codec(data):
        return False
    sample = data[:_SAMPLE_BYTES]
    controls = len(sample.translate(None, _NOT_CONTROLS))
    # Compressed or random bytes are about 7% such controls.
    return data.startswith(_BINARY_MAGIC) or controls > 2 + len(sample) // 40


def _text_or_html(text: str) -> str | Html:
    text = tidy(text)
    if "<" in text and re.match(_HTML_START, text):
        return Html(text.encode("utf-8", "replace").decode())
    return text
