"""Recognising a mail message, and reading it as a mail reader shows it."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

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
from nbcli.readers.mail.traces import cleared, is_evidence, untagged, with_true_links
from nbcli.readers.text import SAMPLE_BYTES, decode, encoding_of, is_ascii, is_utf8

if TYPE_CHECKING:
    from nbcli.readers.markup import Rendering

_FORWARDED = ("message/rfc822", "message/global")
# Of alternatives, a mail reader shows the last of the best kind. It shows no calendar there.
_PREFERENCE = {"text/html": 2, "text/plain": 1}
_LONGEST_EXTENSION = 10
# With the characters of no width that pad a newsletter's preview.
_BLANKS = " \t\n\xa0\xad\u034f\u2007\u200b\u200c\u200d\u2060\ufeff"

_LONE_CARRIAGE_RETURN = re.compile(rb"\r[^\r\n]")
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
        return xxh3_64_intdigest(self.body, xxh3_64_intdigest(self.header, _DIGEST_SEED))

    def content(self, may_be_report: bool = True) -> Content:
        header = self.header.decode("latin-1")
        fields = split_fields(header)
        first = dict(reversed(fields))
        is_mime = "\ncontent-" in header.lower()
        body = Body(Part(first, self.body), may_be_report) if is_mime else None
        if body and body.original and (original := as_mail(body.original)):
            return original.content(may_be_report=False)
        if not is_ascii(self.header):
            fields = split_fields(self._decoded_header(body.charset if body else None))
        if "=?" in header:
            # A boundary may look like an encoded word.
            fields = [(n, v if n == "content-type" else decode_words(v)) for n, v in fields]
        # Lines of a damaged header that are no field may well be the start of the body.
        texts = [untagged(value) for name, value in fields if name == "subject" or not name] or [""]
        kept = [
            (name, value[:MAX_FIELD_CHARACTERS])
            for name, value in fields[:MAX_FIELDS]
            if is_evidence(name)
        ]
        if body is None:
            return Content("\n".join([*texts, with_true_links(decode(self.body))]), kept)
        return Content(
            "\n".join(texts + [shown.text for shown in body.shown]), kept + body.fields()
        )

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
    return Mail(cleared(header, lowered), body)


def _with_unix_line_ends(data: bytes) -> bytes:
    if _LONE_CARRIAGE_RETURN.search(data):
        return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    # Ten times as fast as replacing the pair.
    return data.replace(b"\r", b"")


def _is_lone_subject(lowered: bytes) -> bool:
    return lowered.startswith(b"\nsubject:") and lowered.rfind(b"\n") == 0


class Shown(NamedTuple):
    text: str
    kind: str = "text/plain"
    rendering: Rendering | None = None

    def rank(self) -> tuple[bool, int]:
        has_picture = self.rendering is not None and "img" in self.rendering.tags
        return has_picture or bool(self.text.strip(_BLANKS).strip()), _PREFERENCE.get(self.kind, 0)


class Body:
    """What is nested too deeply, or comes after too many parts, is read as it stands."""

    def __init__(self, message: Part, may_be_report: bool) -> None:
        # The type, charset and file extension of each part, shown or not.
        self._descriptions: list[str] = []
        # The first charset that a part declares.
        self.charset: str | None = None
        # The message that SpamAssassin has wrapped in its report.
        self.original: bytes | None = None
        self._may_be_report = may_be_report
        self._room = MAX_MIME_PARTS
        self.shown = self._read(message, 0)

    def fields(self) -> list[tuple[str, str]]:
        """What the parts are like, as fields beside those of the header."""
        found = [("<part>", " ".join(self._descriptions)[:MAX_FIELD_CHARACTERS])]
        if renderings := [shown.rendering for shown in self.shown if shown.rendering]:
            from nbcli.readers.markup import markup_fields

            return markup_fields(renderings) + found
        return found

    def _read(self, part: Part, depth: int) -> list[Shown]:
        self._describe(part)
        kind = part.kind
        if kind == "text/html" and not part.is_attachment():
            from nbcli.readers.markup import render

            rendering = render(part.text())
            return [Shown(rendering.text, kind, rendering)]
        if kind in _FORWARDED and depth < MAX_MIME_DEPTH:
            forwarded = Part.of(part.data().replace(b"\r\n", b"\n"))
            subject = decode(forwarded.fields.get("subject", "").encode("latin-1"))
            return [Shown(decode_words(subject)), *self._read(forwarded, depth + 1)]
        is_multipart = kind.startswith("multipart/")
        if is_multipart and depth < MAX_MIME_DEPTH and (parts := list(part.parts(self._room))):
            self._room -= len(parts)
            if depth == 0 and self._may_be_report and _is_report(parts):
                self.original = parts[1].data()
            read = [self._read(inner, depth + 1) for inner in parts]
            if kind == "multipart/alternative":
                return max(reversed(read), key=lambda some: max(map(Shown.rank, some), default=()))
            return [shown for inner in read for shown in inner]
        is_text = kind.startswith("text/") and not part.is_attachment()
        # A multipart whose boundary never comes is all text.
        if is_text or is_multipart or kind in _FORWARDED:
            return [Shown(with_true_links(part.text()), kind)]
        return []

    def _describe(self, part: Part) -> None:
        _, dot, extension = part.file_name().lower().rpartition(".")
        is_extension = dot and extension.isalnum() and len(extension) <= _LONGEST_EXTENSION
        described = (part.kind, part.charset, f".{extension}" if is_extension else "")
        self._descriptions += filter(None, described)
        self.charset = self.charset or part.declared_charset()


def _is_report(parts: list[Part]) -> bool:
    marks = [part.parameters.get("x-spam-type") for part in parts]
    return marks == [None, "original"] and parts[0].kind == "text/plain"
