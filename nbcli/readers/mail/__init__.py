"""Recognising a mail message, and clearing it of what mail systems add on its way."""

from __future__ import annotations

import re
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from nbcli.documents import MAX_FIELD_CHARACTERS, MAX_FIELDS, Content
from nbcli.readers.links import with_true_links
from nbcli.readers.mail.body import Body
from nbcli.readers.mail.headers import decode_words, header_end, split_fields
from nbcli.readers.mail.mbox import envelope_length
from nbcli.readers.mail.mime import Part
from nbcli.readers.mail.traces import cleared, is_evidence, untagged
from nbcli.readers.text import SAMPLE_BYTES, decode, encoding_of, is_ascii, is_utf8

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
