"""Self-contained pages, without scripts. Users' text gets in only through `text`."""

from __future__ import annotations

import re
from base64 import b64encode
from collections.abc import Iterable, Sequence
from hashlib import sha256
from html import escape
from itertools import zip_longest
from math import ceil, sqrt
from pathlib import Path

from nbcli.render import visible
from nbcli.render.screen import QUIET, Cell, Line, Section, as_styled

_DEPTHS = 4  # of colour, as in the style sheet
_LONGEST_UNBROKEN = 20  # characters
_JOINT = r"(?<=\w[_/.:,|])(?=[^\W\d])|(?<=[a-z]{2})(?=[A-Z][a-z])"


def page(title: str, parts: Iterable[str], more_style: str = "") -> str:
    """A whole page around parts that are HTML already."""
    style = Path(__file__).with_name("page.css").read_text(encoding="utf-8") + more_style
    digest = b64encode(sha256(style.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'"
    return "\n".join(
        [
            '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{text(title)}</title>\n<style>{style}</style>\n</head>\n<body>",
            f"<h1>{wrapping(title)}</h1>",
            *parts,
            "</body>\n</html>\n",
        ]
    )


def text(words: str) -> str:
    """Safe in an element or a quoted attribute."""
    return escape(visible(words))


def wrapping(words: str) -> str:
    """As `text`, for an element, with places to break a long name between its words."""
    pieces = re.split(_JOINT, words) if len(words) > _LONGEST_UNBROKEN else [words]
    return "<wbr>".join(map(text, pieces))


def styled(line: Line) -> str:
    """A line as HTML, in which each style is a class."""
    return "".join(
        f'<span class="{style}">{wrapping(words)}</span>' if style else wrapping(words)
        for words, style in map(as_styled, line)
    )


def paragraphs(notes: Iterable[Cell]) -> str:
    """Notes as HTML, faint unless they have a style."""
    return "".join(f"<p>{styled([as_styled(note, QUIET)])}</p>" for note in notes)


def card(section: Section | None, figure: str = "") -> str:
    """A section, with a figure above its table."""
    if section is None:
        return ""
    title = f"<h2>{wrapping(section.title)}</h2>" * bool(section.title)
    grid = table(section) if section.rows else ""
    return f"<section>{title}{figure}{grid}{paragraphs(section.notes)}</section>"


def table(section: Section, tints: Sequence[str] = ("for", "against")) -> str:
    """A section's rows. `tints` are the classes of its bars, above zero and below."""

    def cells(tag: str, row: Line) -> str:
        kinds = (' class="number"' if side == ">" else "" for side in section.align)
        pairs = zip(row, kinds, strict=True)
        return "".join(f"<{tag}{kind}>{styled([cell])}</{tag}>" for cell, kind in pairs)

    ends = [f'<td class="prose" dir="auto">{text(words)}</td>' for words in section.prose]
    ends += [_bar(share, section.is_signed, tints[share < 0]) for share in section.bars]
    rows = zip_longest(section.rows, ends, fillvalue="<td></td>" * bool(ends))
    body = "\n".join(f"<tr>{cells('td', row)}{end}</tr>" for row, end in rows)
    return f"<table><tr>{cells('th', section.header)}{'<th></th>' * bool(ends)}</tr>{body}</table>"


def depth(share: float) -> str:
    """The style sheet's class for how deeply to shade this share of the strongest."""
    return f"d{ceil(_DEPTHS * sqrt(min(share, 1)))}"


def _bar(share: float, is_signed: bool, tint: str) -> str:
    zero, length = (0.5, share / 2) if is_signed else (0, share)
    shape = f'x="{zero + min(length, 0):.1%}" width="{abs(length):.1%}" height="100%" rx="2"'
    axis = f'<rect class="frame" x="{zero:.0%}" width="0.1" height="100%"/>'
    return (
        f'<td class="bar"><svg aria-hidden="true"><rect class="{tint}" {shape}/>{axis}</svg></td>'
    )
