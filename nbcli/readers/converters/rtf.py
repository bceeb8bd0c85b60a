"""The text of an RTF file, as it is printed."""

from __future__ import annotations

import re
from binascii import a2b_qp
from collections.abc import Iterator
from operator import add
from typing import NamedTuple

from nbcli.readers.streams import DAMAGED, ConversionError
from nbcli.readers.text import decode

MAX_PARAGRAPHS = 1_000_000
_PIECES_A_PART = 1000
_IGNORED = b"\r\n\0"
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
_MAC = 10000
_PAGES = {0: 1252, 128: 932, 129: 949, 134: 936, 136: 950, 161: 1253, 162: 1254, 163: 1258}
_PAGES |= {177: 1255, 178: 1256, 186: 1257, 204: 1251, 222: 874, 238: 1250, 77: _MAC}
_HIDING = (b"v", b"deleted", b"mvf")  # hidden, deleted, or moved away
_WORDS = [*_UNPRINTED, *_APART, *_SIGNS, *_HIDING, *b"plain f uc bin ansicpg mac deff u".split()]
# After any words that only format: text, a brace, or a control word with its number.
# After \* the word starts an optional group.
_TOKEN = re.compile(
    rb"(?:\\(?!(?:%s)[^a-zA-Z])[a-zA-Z]++(?:-?\d++)? ?[\r\n]*+){0,999}"
    % b"|".join(_WORDS)
    + rb"(?:((?:[^\\{}]+|\\'[0-9a-fA-F]{2}|\\[\\{}]|\\u-?\d+)+)|([{}])"
    rb"|(\\\*\s*)?\\([a-zA-Z]+|[^a-zA-Z])(?:(?<=[a-zA-Z])(-?\d+)? ?)?)"
)
# The rest of a group, if those within it are nested no more than four deep.
_REST = re.compile(rb"[^{}]*+(?:\{" * 4 + rb"[^{}]*+" + rb"\}[^{}]*+)*" * 4 + rb"\}")


class _Group(NamedTuple):
    font: int | None = None
    stand_ins: int = 1  # how many bytes follow a Unicode character, for readers that lack it
    unprinted: frozenset[bytes] = frozenset()  # the words that hide its text
    end: str = ""


def parts_of(source: str, data: bytes) -> Iterator[str]:
    """The text, with its headers and footers, some lines at a time."""
    # Either sign alone may be a careless writer's: an open group, or bytes after the last.
    if data.count(b"{") > data.count(b"}") and not data.rstrip(b"\0 \r\n").endswith(b"}"):
        raise ConversionError(source, DAMAGED)
    fonts = re.findall(rb"\\f(\d+)[^;{}]{0,99}\\fcharset(\d+)", data)
    pages: dict[int | None, int | None] = {int(font): _PAGES.get(int(of)) for font, of in fonts}
    texts: list[str] = []
    group, outer = _Group(), []
    at, paragraphs, usual_page, usual_font = 0, 0, 1252, None
    while token := _TOKEN.search(data, at):
        at, (run, brace, is_optional, word, digits) = token.end(), token.groups()
        number = int(digits) if digits else 1
        if run:
            if not group.unprinted:
                page = pages.get(usual_font if group.font is None else group.font) or usual_page
                charset = "macintosh" if page == _MAC else f"cp{page}"
                texts.append(_text(run, charset, group.stand_ins))
        elif brace == b"{":
            outer.append(group)
            group = group._replace(end="") if group.end else group
        elif brace:
            texts.append(group.end)
            group = outer.pop()
            if not outer:
                break
        elif word in _APART:
            texts.append("\n")
            group = group._replace(end="\n")
        elif b"*" in group.unprinted and word != b"bin":
            continue
        elif is_optional or word in _UNPRINTED:
            # Styles and pictures are most of a file, so leap over them if their braces are plain.
            rest = _REST.match(data, at)
            if rest and not any(map(rest[0].__contains__, (b"\\{", b"\\}", b"\\bin"))):
                at = rest.end() - 1
            group = group._replace(unprinted=group.unprinted | {b"*"})
        elif word in _HIDING:
            words = group.unprinted | {word} if number else group.unprinted - {word}
            group = group._replace(unprinted=words)
        elif word == b"plain":
            group = group._replace(font=None, unprinted=frozenset())
        elif word == b"f" and number != group.font:
            group = group._replace(font=number)
        elif word == b"uc":
            group = group._replace(stand_ins=max(number, 0))
        elif word == b"bin":
            at += max(number, 0)
        elif word in (b"ansicpg", b"mac"):
            usual_page = number if digits else _MAC
        elif word == b"deff":
            usual_font = number
        elif word in _SIGNS and not group.unprinted:
            texts.append(_SIGNS[word])
            if (paragraphs := paragraphs + (word == b"par")) > MAX_PARAGRAPHS:
                raise ConversionError(source, f"more than {MAX_PARAGRAPHS:,} paragraphs; split it")
            if len(texts) > _PIECES_A_PART and texts[-1] == "\n":
                yield _joined(texts[:-1])
                texts = []
    yield _joined(texts)


def _text(run: bytes, charset: str, stand_ins: int) -> str:
    if run.isascii() and b"\\" not in run:
        return run.translate(None, _IGNORED).decode()
    # As quoted-printable, whose escapes a library undoes.
    run = run.replace(b"=", b"=3d").replace(b"\\\\", b"=5c").replace(b"\\'", b"=")
    run = run.replace(b"\\{", b"{").replace(b"\\}", b"}")
    pieces = re.split(rb"\\u(-?\d+) ?(?:[\r\n]*+(?:=..|[^\\])){0,%d}" % stand_ins, run)
    texts = [
        decode(a2b_qp(piece.translate(None, _IGNORED)), charset) if piece else ""
        for piece in pieces[::2]
    ]
    letters = [chr(int(number) % 0x10000) for number in pieces[1::2]]
    return "".join(map(add, texts, [*letters, ""]))


def _joined(texts: list[str]) -> str:
    """The two halves of a character beyond the first 65,536 are written apart."""
    return "".join(texts).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
