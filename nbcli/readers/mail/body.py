"""A message's body as a mail reader shows it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from nbcli.readers.mail.headers import decode_words
from nbcli.readers.text import decode

if TYPE_CHECKING:
    from nbcli.readers.mail.mime import Part

_PLAIN_TYPE = re.compile(
    r'(text/plain|text/html)(?:; ?charset="?([\w.:-]+)"?)?(?:; ?format=flowed)?;?'
)
_NOT_ENCODED = ("7bit", "8bit", "binary")
_LONGEST_EXTENSION = 10


class Shown(NamedTuple):
    text: str
    is_html: bool = False


class Body:
    """The parts of one message, given its header fields read as Latin-1."""

    def __init__(self, fields: Mapping[str, str], data: bytes) -> None:
        # The type, charset and file extension of each part, shown or not.
        self.descriptions: list[str] = []
        # The first charset that a part declares.
        self.charset: str | None = None
        self.is_past_limits = False
        # Plain mail has nothing to parse, and is spared loading the parser.
        if plain := _plain_type(fields):
            charset = self._describe(plain[1], plain[2] or "", "")
            self.shown = [Shown(decode(data, charset), plain[1] == "text/html")]
            return
        from nbcli.readers.mail import mime

        try:
            self.shown = self._read(mime.parse(fields, data))
        except mime.LimitError:
            self.is_past_limits = True
            self.shown = [Shown(decode(data))]

    def _read(self, part: Part) -> list[Shown]:
        kind = part.kind()
        charset = self._describe(kind, part.get_content_charset(""), part.get_filename(""))
        if (forwarded := part.forwarded()) is not None:
            subject = decode(forwarded.get("subject", "").encode("latin-1"))
            return [Shown(decode_words(subject)), *self._read(forwarded)]
        if kind.startswith("multipart/") and part.parts():
            parts = [self._read(inner) for inner in part.parts()]
            if kind == "multipart/alternative":
                return max(reversed(parts), key=_preference)
            return [shown for inner in parts for shown in inner]
        is_text = kind.startswith("text/") and part.get_content_disposition() != "attachment"
        # A multipart whose boundary never comes is all text.
        if is_text or kind.startswith("multipart/"):
            text = decode(part.data(), charset).replace("\r\n", "\n")
            return [Shown(text, kind == "text/html")]
        return []

    def _describe(self, kind: str, charset: str, file_name: str) -> str | None:
        """Note a part's description, and return its charset."""
        charset = charset.partition(" ")[0].strip("\"'")
        _, dot, extension = decode_words(file_name).lower().rpartition(".")
        is_extension = dot and extension.isalnum() and len(extension) <= _LONGEST_EXTENSION
        self.descriptions += filter(None, (kind, charset, f".{extension}" if is_extension else ""))
        # ASCII is what mailers claim by default; it says nothing about bytes beyond it.
        if charset in ("", "us-ascii", "ascii"):
            return None
        self.charset = self.charset or charset
        return charset


def _plain_type(fields: Mapping[str, str]) -> re.Match[str] | None:
    """The type and charset of a body that is one text, not encoded."""
    if (
        fields.get("content-transfer-encoding", "7bit").lower() in _NOT_ENCODED
        and fields.get("content-disposition", "inline").lower() == "inline"
    ):
        content_type = fields.get("content-type", "text/plain")
        return _PLAIN_TYPE.fullmatch(" ".join(content_type.lower().split()))
    return None


def _preference(alternative: list[Shown]) -> tuple[bool, bool]:
    return (
        any(shown.is_html for shown in alternative),
        any(shown.text.strip() for shown in alternative),
    )
