"""The text of a word processor's file: docx, doc, odt or RTF."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import anydoc

from nbcli.readers.streams import DAMAGED, ENCRYPTED, ConversionError

_FORMATS = ("docx", "doc", "odt", "rtf")


def text_of(data: bytes, source: str) -> str | None:
    """None for another kind of archive."""
    # Only its name tells what a file was that has been cut short or encrypted.
    kind = anydoc.format_from_bytes(data) or anydoc.format_from_path(source)
    if kind not in _FORMATS:
        return None
    try:
        document = anydoc.to_document(data, kind)
    except anydoc.EncryptedError as error:
        raise ConversionError(source, ENCRYPTED) from error
    except anydoc.ResourceLimitError as error:
        raise ConversionError(source, "it unpacks to too much; split it") from error
    except anydoc.ConvertError as error:
        raise ConversionError(source, DAMAGED) from error
    # The library reads an RTF file as far as it goes.
    if kind == "rtf" and _is_cut_short(data):
        raise ConversionError(source, DAMAGED)
    notes = [block for note in document.notes for block in note.blocks]
    return "\n".join(_paragraphs([*document.blocks, *notes]))


def _is_cut_short(rtf: bytes) -> bool:
    """Either sign alone may be a careless writer's: an open group, or bytes after the last."""
    return rtf.count(b"{") > rtf.count(b"}") and not rtf.rstrip(b"\0 \r\n").endswith(b"}")


def _paragraphs(blocks: Iterable[anydoc.Block]) -> Iterator[str]:
    for block in blocks:
        if text := block.text or _words(block.content or ()):
            yield text
        yield from _paragraphs(block.blocks or ())
        for item in block.list.items if block.list else ():
            yield from _paragraphs(item.blocks)
        for row in block.table.grid if block.table else ():
            yield from _paragraphs(inner for slot in row if slot.cell for inner in slot.cell.blocks)


def _words(inlines: Iterable[anydoc.Inline]) -> str:
    return "".join(
        "\n" if inline.kind == "line_break" else inline.text or _words(inline.content or ())
        for inline in inlines
    )
