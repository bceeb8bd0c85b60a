"""A message's body as a mail reader shows it (RFC 2045 and 2046). Lines end in LF."""

from __future__ import annotations

import binascii
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from nbcli.readers.decoding import decode
from nbcli.readers.headers import decode_base64, decode_words, header_end, split_fields
from nbcli.readers.limits import MAX_MIME_DEPTH

_PARAMETER = r'[;\s]([\w-]++)(\*\d++)?\*?\s*+=\s*+(?:"([^"]*+)"?|([^;]*+))'
# Mailing lists append their footer to a base64 body as it is.
_PLAIN_LINE = rb"\n(?:--|__|(?:\S{1,15} ){2})"
_FORWARDED = ("message/rfc822", "message/global")
_LONGEST_EXTENSION = 10
_LONGEST_PARAMETERS = 1 << 16


class Shown(NamedTuple):
    text: str
    is_html: bool = False


class Body:
    """The parts of one message. Parts are spans of the data, so nesting copies nothing."""

    def __init__(self, fields: Mapping[str, str], data: bytes) -> None:
        # The type, charset and file extension of each part, shown or not.
        self.descriptions: list[str] = []
        # The first charset that a part declares.
        self.charset: str | None = None
        self.is_too_deep = False
        self.shown = self._read(fields, data, 0, len(data), 0, "text/plain")

    def _read(
        self, fields: Mapping[str, str], data: bytes, start: int, end: int, depth: int, kind: str
    ) -> list[Shown]:
        content_type = fields.get("content-type", "")
        disposition = fields.get("content-disposition", "")
        declared_kind = _first_word(content_type)
        kind = declared_kind if "/" in declared_kind else kind
        parameters = _parameters(f"{content_type};{disposition}")
        charset = self._describe(kind, parameters)
        is_multipart = kind.startswith("multipart/")
        if depth >= MAX_MIME_DEPTH and (is_multipart or kind in _FORWARDED):
            self.is_too_deep = True
            return [Shown(decode(data[start:end]))]
        if is_multipart:
            spans = _part_spans(data, start, end, parameters.get("boundary", ""))
            default = "message/rfc822" if kind == "multipart/digest" else "text/plain"
            parts = [self._read_part(data, *span, depth + 1, default)[1] for span in spans]
            if parts and kind == "multipart/alternative":
                return max(reversed(parts), key=_preference)
            if parts:
                return [shown for part in parts for shown in part]
        elif kind not in _FORWARDED and (
            not kind.startswith("text/") or _first_word(disposition) == "attachment"
        ):
            return []
        encoding = _first_word(fields.get("content-transfer-encoding", ""))
        if encoding in ("base64", "quoted-printable"):
            data = _transfer_decoded(data[start:end], encoding)
            start, end = 0, len(data)
        if kind in _FORWARDED:
            subject, shown = self._read_part(data, start, end, depth + 1, "text/plain")
            return [Shown(decode_words(subject)), *shown]
        return [Shown(decode(data[start:end], charset), kind == "text/html")]

    def _read_part(
        self, data: bytes, start: int, end: int, depth: int, default_kind: str
    ) -> tuple[str, list[Shown]]:
        """The subject and the body of a part or a forwarded message."""
        if data.startswith((b"From ", b">From "), start, end):
            start = data.find(b"\n", start, end) + 1 or start
        body_start = header_end(data, start, end)
        fields = dict(reversed(split_fields(decode(data[start:body_start]))))
        if not fields.keys() - {""}:
            body_start = start
        body_start += data.startswith(b"\n", body_start, end)
        shown = self._read(fields, data, body_start, end, depth, default_kind)
        return fields.get("subject", ""), shown

    def _describe(self, kind: str, parameters: Mapping[str, str]) -> str | None:
        """Note a part's description, and return its charset."""
        charset = _first_word(parameters.get("charset", ""))
        name = decode_words(parameters.get("filename") or parameters.get("name", ""))
        _, dot, extension = name.lower().rpartition(".")
        is_extension = dot and extension.isalnum() and len(extension) <= _LONGEST_EXTENSION
        self.descriptions += filter(None, (kind, charset, f".{extension}" if is_extension else ""))
        # ASCII is what mailers claim by default; it says nothing about bytes beyond it.
        if charset in ("", "us-ascii", "ascii"):
            return None
        self.charset = self.charset or charset
        return charset


def _first_word(value: str) -> str:
    return value.partition(";")[0].strip().partition(" ")[0].strip("\"'").lower()


def _parameters(value: str) -> dict[str, str]:
    parameters: dict[str, str] = {}
    if "=" in value:
        for name, section, quoted, bare in re.findall(_PARAMETER, value[:_LONGEST_PARAMETERS]):
            # RFC 2231 lets a long value come in numbered sections.
            earlier = parameters.get(name.lower(), "") if section else ""
            if section or name.lower() not in parameters:
                parameters[name.lower()] = earlier + (quoted or bare.strip())
    return parameters


def _part_spans(data: bytes, start: int, end: int, boundary: str) -> Iterator[tuple[int, int]]:
    """Where each part starts and ends. The last one needs no closing boundary."""
    delimiter = b"--" + boundary.rstrip().encode()
    part_start = None
    position = start
    while boundary and (found := data.find(delimiter, position, end)) >= 0:
        position = data.find(b"\n", found, end) + 1 or end
        rest = data[found + len(delimiter) : position].strip()
        # One boundary may be the start of another, or be quoted within a line.
        if rest not in (b"", b"--") or not (found == start or data.startswith(b"\n", found - 1)):
            continue
        if part_start is not None:
            yield part_start, max(part_start, found - 1)
        if rest:
            return
        part_start = position
    if part_start is not None:
        yield part_start, end


def _preference(alternative: list[Shown]) -> tuple[bool, bool]:
    return (
        any(shown.is_html for shown in alternative),
        any(shown.text.strip() for shown in alternative),
    )


def _transfer_decoded(data: bytes, encoding: str) -> bytes:
    if encoding == "quoted-printable":
        # Transport may pad a soft line break, which binascii would then keep.
        return binascii.a2b_qp(re.sub(rb"=[ \t]++\n", b"=\n", data))
    plain = re.search(_PLAIN_LINE, b"\n" + data)
    cut = plain.start() if plain else len(data)
    decoded = decode_base64(data[:cut])
    if plain:
        decoded += b"\n" + data[cut:]
    return decoded.replace(b"\r\n", b"\n")
