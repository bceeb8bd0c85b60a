"""The text of a file from Word 97 to 2003, as it is printed. The names are those of [MS-DOC]."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from itertools import pairwise
from struct import unpack_from

from olefile import OleFileIO

from nbcli.readers.streams import ENCRYPTED, ConversionError

_DELETED, _HIDDEN = 0x0800, 0x083C
# A field that holds no other: its code, then the result that is printed.
_FIELD = re.compile("\x13[^\x13-\x15]*(?:\x14([^\x13\x15]*))?\x15")
_SIGNS = dict.fromkeys(range(32), "") | dict.fromkeys(range(7, 15), "\n") | {8: "", 30: "-"}


def parts_of(source: str, data: bytes) -> Iterator[str]:
    """The whole text, with its headers and footers."""
    file = OleFileIO(io.BytesIO(data))
    if file.exists("EncryptedPackage"):  # a docx with a password
        raise ConversionError(source, ENCRYPTED)
    word = bytearray(file.openstream("WordDocument").read())
    version, flags = unpack_from("<2xH6xH", word)
    if flags & 0x100:
        raise ConversionError(source, ENCRYPTED)
    if version < 0xC0:
        raise ConversionError(source, "it is from Word 95 or earlier; save it again as docx")
    table = file.openstream("1Table" if flags & 0x200 else "0Table").read()
    for start, end in list(_unprinted(word, table)):
        word[start:end] = bytes(len(word[start:end]))
    units = b"".join(_pieces(word, table))
    # Comments come after the body, the footnotes and the headers, and before the text boxes.
    *before, comments = unpack_from("<3I4xI", word, 76)
    text = (units[: 2 * sum(before)] + units[2 * (sum(before) + comments) :]).decode(
        "utf-16-le", "replace"
    )
    while (plainer := _FIELD.sub(r"\1", text)) != text:
        text = plainer
    yield text.translate(_SIGNS)


def _pieces(word: bytearray, table: bytes) -> Iterator[bytes]:
    """The text in UTF-16, from the list of its pieces that ends the Clx."""
    (at,) = unpack_from("<I", word, 0x1A2)
    while table[at] == 1:
        at += 3 + unpack_from("<H", table, at + 1)[0]
    count = unpack_from("<I", table, at + 1)[0] // 12
    for piece, (first, last) in enumerate(pairwise(unpack_from(f"<{count + 1}I", table, at + 5))):
        (start,) = unpack_from("<I", table, at + 11 + 4 * count + 8 * piece)
        if start & 1 << 30:  # a byte for each character
            start = (start ^ 1 << 30) // 2
            yield word[start : start + last - first].decode("cp1252", "replace").encode("utf-16-le")
        else:
            yield bytes(word[start : start + 2 * (last - first)])


def _unprinted(word: bytearray, table: bytes) -> Iterator[tuple[int, int]]:
    """Where deleted and hidden text is, from the pages of the PlcBteChpx."""
    at, size = unpack_from("<2I", word, 0xFA)
    for number in unpack_from(f"<{size // 8}I", table, at + 4 + size // 8 * 4):
        page = word[512 * number : 512 * number + 512]
        edges = unpack_from(f"<{page[-1] + 1}I", page)
        for span, offset in zip(pairwise(edges), page[4 * len(edges) :], strict=False):
            sprms = page[2 * offset + 1 :][: page[2 * offset] if offset else 0]
            while len(sprms) > 2:
                sprm, value = unpack_from("<HB", sprms)
                if sprm in (_DELETED, _HIDDEN) and value & 1:
                    yield span
                sprms = sprms[2 + (1, 1, 2, 4, 2, 2, 1 + value, 3)[sprm >> 13] :]
