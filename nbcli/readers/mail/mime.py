"""The standard library's MIME parser, held to our limits. Its strings are bytes as Latin-1."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from email.errors import InvalidBase64LengthDefect
from email.feedparser import FeedParser
from email.message import Message
from functools import partial
from itertools import count
from typing import Any, cast

from nbcli.documents import MAX_MIME_DEPTH, MAX_MIME_LINES, MAX_MIME_PARTS

_CONTENT_FIELDS = ("content-type", "content-transfer-encoding", "content-disposition")
_ENCODINGS = ("base64", "quoted-printable")
_FORWARDED = ("message/rfc822", "message/global")
# The library takes time quadratic in the length of a field's parameters.
_LONGEST_FIELD = 2000
_MOST_PARAMETERS = 40
_LAST_BASE64_DIGIT = r"[A-Za-z0-9+/][^A-Za-z0-9+/]*+\Z"


class LimitError(Exception):
    """The message has too many parts or lines, or nests too deeply."""


class Part(Message):
    """The parser builds its tree of these, so it stops as soon as a limit is passed."""

    def __init__(self, numbers: Iterator[int], depth: int = 0) -> None:
        super().__init__()
        self._numbers = numbers
        self._depth = depth

    def attach(self, payload: Any) -> None:
        payload._depth = self._depth + 1
        if payload._depth > MAX_MIME_DEPTH or next(self._numbers) >= MAX_MIME_PARTS:
            raise LimitError
        super().attach(payload)

    def set_raw(self, name: str, value: str) -> None:
        """Keep only the fields that are read, since the library searches them one by one."""
        if name.lower() in (*_CONTENT_FIELDS, "subject") and name not in self:
            value = ";".join(value[:_LONGEST_FIELD].split(";")[:_MOST_PARAMETERS])
            super().set_raw(name, value.replace("\r", "").replace("\n", "").strip(" \t"))

    def get_param(self, param: str, failobj: Any = None, *args: Any, **options: Any) -> Any:
        """Never by the charset of RFC 2231, which may name any codec; only ASCII is wanted."""
        try:
            value = super().get_param(param, failobj, *args, **options)
        except TypeError:  # on sections both with and without a number
            return failobj
        return value[2] if isinstance(value, tuple) else value

    def get_content_maintype(self) -> str:
        """The parser would look into a forwarded message without undoing its encoding."""
        is_encoded = self.get("content-transfer-encoding", "").lower() in _ENCODINGS
        maintype = super().get_content_maintype()
        return "application" if maintype == "message" and is_encoded else maintype

    def kind(self) -> str:
        return self.get_content_type().split()[0].strip("\"'")

    def parts(self) -> list[Part]:
        return cast("list[Part]", self.get_payload()) if self.is_multipart() else []

    def forwarded(self) -> Part | None:
        """The message that this part is, if it is one."""
        if self.kind() not in _FORWARDED:
            return None
        if self.is_multipart():
            return self.parts()[0]
        return _parsed(self.data().decode("latin-1"), self._numbers, self._depth + 1)

    def data(self) -> bytes:
        """The body, with its transfer encoding undone."""
        data = cast("bytes | None", self.get_payload(decode=True)) or b""
        # Base64 that was cut off one digit into a byte would come back still encoded.
        if self.defects and isinstance(self.defects[-1], InvalidBase64LengthDefect):
            self.set_payload(re.sub(_LAST_BASE64_DIGIT, "", str(self.get_payload())))
            data = cast("bytes", self.get_payload(decode=True))
        return data


def parse(fields: Mapping[str, str], body: bytes) -> Part:
    """The message of these header fields and this body. Raises LimitError."""
    message = Part(count())
    for name in fields.keys() & _CONTENT_FIELDS:
        message.set_raw(name, fields[name])
    text = body.decode("latin-1")
    if message.get_content_maintype() in ("multipart", "message"):
        header = "".join(f"{name}: {value}\n" for name, value in message.items())
        return _parsed(f"{header}\n{text}", count(), 0)
    message.set_payload(text)
    return message


def _parsed(text: str, numbers: Iterator[int], depth: int) -> Part:
    if depth > MAX_MIME_DEPTH or text.count("\n") + text.count("\r") > MAX_MIME_LINES:
        raise LimitError
    parser = FeedParser(partial(Part, numbers, depth))
    parser.feed(text)
    return parser.close()
