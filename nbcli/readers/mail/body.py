"""A message's body as a mail reader shows it."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from nbcli.documents import MAX_FIELD_CHARACTERS, MAX_MIME_DEPTH, MAX_MIME_PARTS
from nbcli.readers.links import with_true_links
from nbcli.readers.mail.headers import decode_words
from nbcli.readers.mail.mime import Part
from nbcli.readers.text import decode

if TYPE_CHECKING:
    from nbcli.readers.markup import Rendering

_FORWARDED = ("message/rfc822", "message/global")
# Of alternatives, a mail reader shows the last of the best kind. It shows no calendar there.
_PREFERENCE = {"text/html": 2, "text/plain": 1}
_LONGEST_EXTENSION = 10


class Shown(NamedTuple):
    text: str
    kind: str = "text/plain"
    rendering: Rendering | None = None

    def rank(self) -> tuple[bool, int]:
        has_picture = self.rendering is not None and "img" in self.rendering.tags
        return has_picture or bool(self.text.strip()), _PREFERENCE.get(self.kind, 0)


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
