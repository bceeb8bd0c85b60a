"""Recognising a mail message, and clearing it of what mail systems add on its way."""

from __future__ import annotations

import re
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from nbcli.documents import (
    MAX_FIELD_CHARACTERS,
    MAX_FIELDS,
    MAX_MIME_DEPTH,
    MAX_MIME_LINES,
    MAX_MIME_PARTS,
    Content,
)
from nbcli.readers.mail.body import Body
from nbcli.readers.mail.headers import decode_words, header_end, split_fields
from nbcli.readers.mail.mbox import envelope_length
from nbcli.readers.text import SAMPLE_BYTES, decode, encoding_of, is_ascii, is_utf8

_LONE_CARRIAGE_RETURN = re.compile(rb"\r[^\r\n]")
# These patterns see the header in lower case, with a line end in front of it.
_TELLTALE_FIELD = re.compile(
    rb"\n(?:(?:from|to):.*@|received:\s*(?:from|by|\()|return-path:|message-id:|mime-version:"
    rb"|content-t(?:ype|ransfer-encoding):|newsgroups:)"
)
_ADDED_FIELD = re.compile(
    rb"\n(?:status|lines|content-length|x-(?:nb-|status|uid|keywords|label|mozilla-|imap|tuid"
    rb"|offlineimap|evolution|gmail-labels|gm-thrid|bogosity|crm114|virus|amavis|barracuda"
    rb"|ms-exchange-organization-scl|[\w-]{0,40}?(?:spam|mailscanner))[\w-]*):.*(?:\n[ \t].*)*"
)
# Without a telltale field only these count, so that "Note: buy milk" stays in the text.
_EVERYDAY_FIELDS = (
    rb"(?:\n(?:subject|from|to|cc|bcc|date|sender|reply-to|organization|status|lines"
    rb"|content-length|x-[\w-]+):.*(?:\n[ \t].*)*)*"
)
_SUBJECT = rb"\nsubject:.*(?:\n[ \t].*)*"
_SPAM_TAG = r"(?i)(?:\*{2,9} ?spam[\d ().:=/]{0,20}\*{2,9}|[\[{]spam[\d ().:=/?]{0,20}[\]}]) ?"
# Keeps a message apart from a plain text of the same bytes.
_DIGEST_SEED = 1


class Mail(NamedTuple):
    """A cleared message. Both its digest and its content come from these bytes alone."""

    header: bytes
    body: bytes

    def digest(self) -> int:
        return xxh3_64_intdigest(self.body, xxh3_64_intdigest(self.header, _DIGEST_SEED))

    def content(self) -> Content:
        header = self.header.decode("latin-1")
        fields = split_fields(header)
        body = Body(dict(reversed(fields)), self.body) if "\ncontent-" in header.lower() else None
        if not is_ascii(self.header):
            fields = split_fields(self._decoded_header(body.charset if body else None))
        if "=?" in header:
            fields = [(name, _decoded_value(name, value)) for name, value in fields]
        # Lines of a damaged header that are no field may well be the start of the body.
        texts = [value for name, value in fields if name == "subject" or not name] or [""]
        kept = _capped(fields)
        if body is None:
            texts.append(decode(self.body))
            return Content("\n".join(texts), kept)
        markup: list[tuple[str, str]] = []
        if any(shown.is_html for shown in body.shown):
            from nbcli.readers.markup import HtmlReader

            page = HtmlReader()
            texts += [page.read(text) if is_html else text for text, is_html in body.shown]
            markup = page.fields()
        else:
            texts += [shown.text for shown in body.shown]
        markup.append(("<part>", " ".join(body.descriptions)))
        return Content("\n".join(texts), kept + _capped(markup))

    def is_past_limits(self) -> bool:
        """Whether its MIME is too much. Only a message that might be is parsed."""
        header = self.header.lower()
        if b"multipart/" not in header and b"message/" not in header:
            return False
        might_be = (
            self.body.lower().count(b"content-type:") >= MAX_MIME_DEPTH // 2
            or self.body.count(b"\n--") >= MAX_MIME_PARTS
            or self.body.count(b"\n") >= MAX_MIME_LINES
        )
        if not might_be:
            return False
        fields = split_fields(self.header.decode("latin-1"))
        return Body(dict(reversed(fields)), self.body).is_past_limits

    def _decoded_header(self, charset: str | None) -> str:
        if is_utf8(self.header):
            return self.header.decode()
        # A raw 8-bit header is in the encoding of the body, and too short to tell it by itself.
        # Not so if the body is in UTF-16.
        if charset and (decoded := decode(self.header, charset)).startswith("\n"):
            return decoded
        sample = self.header + b"\n" + self.body[:SAMPLE_BYTES]
        return decode(self.header, encoding_of(sample, is_whole=False))


def as_mail(data: bytes) -> Mail | None:
    """The message that the data is, if it is one."""
    if b"\r" in data:
        data = _with_unix_line_ends(data)
    data = data.lstrip(b"\n").rstrip()
    start = envelope_length(data)
    has_envelope = start > 0
    end = header_end(data, start)
    if end <= start:
        return None
    header = b"\n" + data[start:end].removesuffix(b"\n")
    lowered = header.lower()
    if not (has_envelope or _is_lone_subject(lowered) or _TELLTALE_FIELD.search(lowered)):
        everyday = re.match(_EVERYDAY_FIELDS, lowered)
        lowered = everyday[0] if everyday else b""
        if b"\nsubject:" not in lowered:
            return None
        header, end = header[: len(lowered)], start + len(lowered)
    body = data[end:].lstrip(b"\n")
    if b">From " in body:
        body = re.sub(rb"(?m)^>+From ", b"From ", body)
    return Mail(_cleared(header, lowered), body)


def _with_unix_line_ends(data: bytes) -> bytes:
    if _LONE_CARRIAGE_RETURN.search(data):
        return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    # Ten times as fast as replacing the pair.
    return data.replace(b"\r", b"")


def _is_lone_subject(lowered: bytes) -> bool:
    return lowered.startswith(b"\nsubject:") and lowered.rfind(b"\n") == 0


def _cleared(header: bytes, lowered: bytes) -> bytes:
    """The header without other filters' opinions and the mailbox's own bookkeeping."""
    pieces = []
    position = 0
    for added in _ADDED_FIELD.finditer(lowered):
        pieces.append(header[position : added.start()])
        position = added.end()
    if pieces:
        header = b"".join((*pieces, header[position:]))
    if b"spam" in lowered:
        subject = re.search(_SUBJECT, header.lower())
        if subject and b"spam" in subject[0]:
            start, end = subject.span()
            untagged = re.sub(_SPAM_TAG.encode(), b"", header[start:end])
            header = header[:start] + untagged + header[end:]
    return header


def _decoded_value(name: str, value: str) -> str:
    # A boundary may look like an encoded word.
    if "=?" not in value or name == "content-type":
        return value
    value = decode_words(value)
    return re.sub(_SPAM_TAG, "", value) if name == "subject" and "spam" in value.lower() else value


def _capped(fields: list[tuple[str, str]]) -> list[tuple[str, str]]:
    return [(name, value[:MAX_FIELD_CHARACTERS]) for name, value in fields[:MAX_FIELDS] if name]
