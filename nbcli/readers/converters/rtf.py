"""The text of an RTF file, as it is printed."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from nbcli.readers.streams import DAMAGED, ConversionError
from nbcli.readers.text import decode

_ESCAPE = re.compile(rb"\\'(..)|\\(.)|[\r\n\0]")
_UNPRINTED = b"""fonttbl colortbl stylesheet info pict objdata fldinst sp shprslt listtext pntext
    xe tc revtbl listtable listoverridetable""".split()
# Groups whose text stands apart from that around them.
_APART = b"""header headerl headerr headerf footer footerl footerr footerf footnote shpinst
    do""".split()
_SIGNS = dict.fromkeys(b"par line row cell nestcell sect page column".split(), "\n")
_SIGNS |= {b"\n": "\n", b"\r": "\n", b"tab": "\t", b"~": " ", b"_": "-", b"bullet": "•"}
_SIGNS |= {b"emspace": " ", b"enspace": " ", b"qmspace": " ", b"emdash": "—", b"endash": "–"}
_SIGNS |= {b"lquote": "‘", b"rquote": "’", b"ldblquote": "“", b"rdblquote": "”"}
# The code page of each of a font's possible character sets.
_PAGES = {0: 1252, 128: 932, 129: 949, 134: 936, 136: 950, 161: 1253, 162: 1254, 163: 1258}
_PAGES |= {177: 1255, 178: 1256, 186: 1257, 204: 1251, 222: 874, 238: 1250}
_HIDING = (b"v", b"deleted", b"mvf")  # hidden, deleted, or moved away
_WORDS = [*_UNPRINTED, *_APART, *_SIGNS, *_HIDING, *b"plain f uc bin ansicpg deff u".split()]
# After any words that only format: text, a brace, or a control word with its number.
# After \* the word starts an optional group.
_TOKEN = re.compile(
    rb"(?:\\(?!(?:%s)[^a-zA-Z])[a-zA-Z]++(?:-?\d++)? ?[\r\n]*+){0,999}"
    % b"|".join(_WORDS)
    + rb"(?:((?:[^\\{}]+|\\'[0-9a-fA-F]{2}|\\[\\{}])+)|([{}])"
    rb"|(\\\*\s*)?\\([a-zA-Z]+|[^a-zA-Z])(?:(?<=[a-zA-Z])(-?\d+)? ?)?)"
)


class _Group(NamedTuple):
    font: int | None = None
    stand_ins: int = 1  # how many bytes follow a Unicode character, for readers that lack it
    unprinted: frozenset[bytes] = frozenset()  # the words that hide its text
    end: str = ""


def parts_of(source: str, data: bytes) -> Iterator[str]:
    """The whole text, with its headers and footers."""
    # Either sign alone may be a careless writer's: an open group, or bytes after the last.
    if data.count(b"{") > data.count(b"}") and not data.rstrip(b"\0 \r\n").endswith(b"}"):
        raise ConversionError(source, DAMAGED)
    fonts = re.findall(rb"\\f(\d+)[^;{}]{0,99}\\fcharset(\d+)", data)
    pages: dict[int | None, int | None] = {int(font): _PAGES.get(int(of)) for font, of in fonts}
    texts, group, outer = [], _Group(), []
    at, skip, usual_page, usual_font = 0, 0, 1252, None
    while token := _TOKEN.search(data, at):
        at, (run, brace, is_optional, word, digits) = token.end(), token.groups()
        number = int(digits or 1)
        if run:
            if not group.unprinted:
                run = _ESCAPE.sub(lambda m: bytes([int(m[1], 16)]) if m[1] else m[2] or b"", run)
                page = pages.get(usual_font if group.font is None else group.font) or usual_page
                texts.append(decode(run[skip:], f"cp{page}"))
            skip = 0
        elif brace == b"{":
            outer.append(group)
            group, skip = group._replace(end="") if group.end else group, 0
        elif brace:
            texts.append(group.end)
            group, skip = outer.pop(), 0
            if not outer:
                break
        elif word in _APART:
            texts.append("\n")
            group = group._replace(end="\n")
        elif is_optional or word in _UNPRINTED:
            group = group._replace(unprinted=group.unprinted | {b"*"})
        elif word in _HIDING:
            words = group.unprinted | {word} if number else group.unprinted - {word}
            group = group._replace(unprinted=words)
        elif b"*" in group.unprinted and word != b"bin":
            continue
        elif word == b"plain":
            group = group._replace(font=None, unprinted=frozenset())
        elif word == b"f":
            group = group._replace(font=number)
        elif word == b"uc":
            group = group._replace(stand_ins=number)
        elif word == b"bin":
            at += max(number, 0)
        elif word == b"ansicpg":
            usual_page = number
        elif word == b"deff":
            usual_font = number
        elif word == b"u" and not group.unprinted:
            texts.append(chr(number % 0x10000))
            skip = group.stand_ins
        elif word in _SIGNS and not group.unprinted:
            texts.append(_SIGNS[word])
    yield "".join(texts).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
