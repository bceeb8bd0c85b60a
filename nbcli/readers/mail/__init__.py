"""Recognising a mail message, and reading it as a mail reader shows it."""

from __future__ import annotations

import re
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from nbcli.documents import (
    MAX_FIELD_CHARACTERS,
    MAX_FIELDS,
    MAX_MIME_DEPTH,
    MAX_MIME_PARTS,
    Content,
)
from nbcli.readers.mail.headers import decode_words, header_end, split_fields
from nbcli.readers.mail.mbox import envelope_length
from nbcli.readers.mail.mime import Part
from nbcli.readers.mail.traces import cleared, is_evidence, untagged
from nbcli.readers.markup import markup_fields
from nbcli.readers.text import SAMPLE_BYTES, codec_named, decode, encoding_of, is_ascii, is_utf8

_FORWARDED = ("message/rfc822", "message/global")
# Among alternatives, a mail reader shows no calendar.
_PREFERENCE = {"text/html": 2, "text/plain": 1}
_LONGEST_EXTENSION = 10
# With the characters of no width that pad a newsletter's preview.
_BLANKS = " \t\n\xa0\xad\u034f\u2007\u200b\u200c\u200d\u2060\ufeff"

_LONE_CARRIAGE_RETURN = re.compile(rb"\r[^\r\n]")
# Several times as quick as `in`.
_QUOTED_FROM = re.compile(rb"F(?<=>F)rom ")
# These patterns see the header in lower case, with a line end in front of it.
_TELLTALE_FIELD = re.compile(
    rb"\n(?:(?:from|to):.*@|received:\s*(?:from|by|\()|return-path:|message-id:|mime-version:"
    rb"|content-t(?:ype|ransfer-encoding):|newsgroups:)"
)
# Without a telltale field only these count, so that "Note: buy milk" stays in the text.
_EVERYDAY_FIELDS = (
    rb"(?:\n(?:subject|from|to|cc|bcc|date|sender|reply-to|organization|status|lines"
    rb"|content-length|x-[\w-]+):.*(?:\n[ \t].*)*)*"
)
# Keeps a message apart from a plain text of the same bytes.
_DIGEST_SEED = 1


class Mail(NamedTuple):
    """A cleared message. Both its digest and its content come from these bytes alone."""

    header: bytes
    body: bytes

    def digest(self) -> int:
        """The identity by which a model knows the message."""
        return xxh3_64_intdigest(self.body, xxh3_64_intdigest(self.header, _DIGEST_SEED))

    def content(self, may_be_report: bool = True) -> Content:
        """The subject and the text that a mail reader shows, and the fields that are evidence."""
        message = Part(self.header, self.body).mended()
        body, fields = Body(message), message.fields
        if may_be_report and (original := body.inside_report()):
            return original.content(may_be_report=False)
        if not is_ascii(message.header):
            fields = split_fields(body.decoded_header())
        if b"=?" in message.header:
            # A boundary may look like an encoded word.
            fields = [(n, v if n == "content-type" else decode_words(v)) for n, v in fields]
        # Lines of a damaged header that are no field may well be the start of the body.
        texts = [untagged(value) for name, value in fields if name == "subject" or not name] or [""]
        kept = [
            (name, value[:MAX_FIELD_CHARACTERS])
            for name, value in fields[:MAX_FIELDS]
            if is_evidence(name)
        ]
        if b"\ncontent-" in message.header.lower():
            kept += body.fields()
        return Content("\n".join(texts + [part.shown().text for part in body.shown]), kept)


def as_mail(data: bytes) -> Mail | None:
    """The message that the data is, if it is one."""
    if b"\r" in data:
        data = _with_unix_line_ends(data)
    data = data.lstrip(b"\n").rstrip()
    start = envelope_length(data)
    end = header_end(data, start)
    if end <= start:
        return None
    header = b"\n" + data[start:end].removesuffix(b"\n")
    lowered = header.lower()
    is_lone_subject = lowered.startswith(b"\nsubject:") and lowered.rfind(b"\n") == 0
    if not (start or is_lone_subject or _TELLTALE_FIELD.search(lowered)):
        everyday = re.match(_EVERYDAY_FIELDS, lowered)
        lowered = everyday[0] if everyday else b""
        if b"\nsubject:" not in lowered:
            return None
        header, end = header[: len(lowered)], start + len(lowered)
    body = data[end:].lstrip(b"\n")
    if _QUOTED_FROM.search(body):
        body = re.sub(rb"(?m)^>+From ", b"From ", body)
    return Mail(cleared(header, lowered), body)


def _with_unix_line_ends(data: bytes) -> bytes:
    if _LONE_CARRIAGE_RETURN.search(data):
        return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    # Ten times as fast as replacing the pair.
    return data.replace(b"\r", b"")


class Body:
    """What is nested too deeply, or comes after too many parts, is read as it stands."""

    def __init__(self, message: Part) -> None:
        # The message and all that is in it, in order.
        self._parts: list[Part] = []
        self._room = MAX_MIME_PARTS
        self.shown = self._read(message, 0)

    def fields(self) -> list[tuple[str, str]]:
        """What the HTML and the parts are like, as fields beside those of the header."""
        described = " ".join(filter(None, (w for part in self._parts for w in _description(part))))
        found = markup_fields([part.shown() for part in self.shown])
        return [*found, ("<part>", described[:MAX_FIELD_CHARACTERS])]

    def inside_report(self) -> Mail | None:
        """The message that SpamAssassin has wrapped in its report, if this is one."""
        if len(self._parts) > 2 and self._parts[2].parameters.get("x-spam-type") == "original":
            inner = list(self._parts[0].parts(2))
            if len(inner) == 2 and inner[0].kind == "text/plain":
                return as_mail(inner[1].data())
        return None

    def decoded_header(self) -> str:
        """A raw 8-bit header is in the encoding of the body, and too short to tell it by itself."""
        header, body = self._parts[0].header, self._parts[0].body
        if is_utf8(header):
            return header.decode()
        charset = next((part.charset for part in self._parts if codec_named(part.charset)), "")
        # Not so if the body is in UTF-16.
        if charset and (decoded := decode(header, charset)).startswith("\n"):
            return decoded
        return decode(header, encoding_of(header + b"\n" + body[:SAMPLE_BYTES], is_whole=False))

    def _read(self, part: Part, depth: int) -> list[Part]:
        self._parts.append(part)
        kind = part.kind
        if kind in _FORWARDED and depth < MAX_MIME_DEPTH:
            forwarded = Part.of(part.data().replace(b"\r\n", b"\n"))
            subject = decode_words(decode(forwarded.first.get("subject", "").encode("latin-1")))
            return [Part(b"", subject.encode()), *self._read(forwarded, depth + 1)]
        is_multipart = kind.startswith("multipart/")
        if is_multipart and depth < MAX_MIME_DEPTH and (parts := list(part.parts(self._room))):
            self._room -= len(parts)
            read = [self._read(inner, depth + 1) for inner in parts]
            if kind == "multipart/alternative":
                return _best_alternative(read)
            return [shown for inner in read for shown in inner]
        is_text = kind.startswith("text/") and not part.is_attachment()
        # A multipart whose boundary never comes is all text.
        return [part] if is_text or is_multipart or kind in _FORWARDED else []


def _best_alternative(alternatives: list[list[Part]]) -> list[Part]:
    """The last of the best kind, as a mail reader shows it, unless that is blank."""
    alternatives.sort(key=lambda some: max((_PREFERENCE.get(p.kind, 0) for p in some), default=-1))
    for parts in reversed(alternatives):
        for shown in map(Part.shown, parts):
            if "img" in shown.tags or shown.text.strip(_BLANKS).strip():
                return parts
    return alternatives[-1]


def _description(part: Part) -> tuple[str, str, str]:
    _, dot, extension = part.file_name().lower().rpartition(".")
    is_extension = dot and extension.isalnum() and len(extension) <= _LONGEST_EXTENSION
    return part.kind, part.charset, f".{extension}" if is_extension else ""
