"""Self-contained pages, without scripts. Users' text gets in only through `text`."""

from __future__ import annotations

import re
from base64 import b64encode
from collections.abc import Iterable, Sequence
from hashlib import sha256
from html import escape
from pathlib import Path

from nbcli.render import visible
from nbcli.render.screen import QUIET, Cell, Line, Section, as_styled

_WHOLE = 20  # characters, which need no breaking
_JOINT = r"(?<=\w[_/.:,|])(?=[^\W\d])|(?<=[a-z]{2})(?=[A-Z][a-z])"


def page(title: str, parts: Iterable[str], more_style: str = "") -> str:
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
    return "<wbr>".join(map(text, re.split(_JOINT, words) if len(words) > _WHOLE else [words]))


def styled(line: Line) -> str:
    return "".join(
        f'<span class="{style}">{wrapping(words)}</span>' if style else wrapping(words)
        for words, style in map(as_styled, line)
    )


def paragraphs(notes: Iterable[Cell]) -> str:
    return "".join(f"<p>{styled([as_styled(note, QUIET)])}</p>" for note in notes)


def card(section: Section | None, figure: str = "") -> str:
    """A section, with a figure above its table."""
    if section is None:
        return ""
    last = [f'<td class="prose" dir="auto">{text(words)}</td>' for words in section.prose]
    last = last or [bar(0, share, "for") for share in section.bars]
    grid = table(section.header, section.rows, section.align, last) if section.rows else ""
    title = f"<h2>{wrapping(section.title)}</h2>" * bool(section.title)
    return f"<section>{title}{figure}{grid}{paragraphs(section.notes)}</section>"


def table(header: Sequence[str], rows: Sequence[Line], align: str, last: Sequence[str] = ()) -> str:
    """`last` has a further cell for each row, as HTML."""

    def cells(tag: str, row: Line) -> str:
        kinds = (' class="number"' if side == ">" else "" for side in align)
        pairs = zip(row, kinds, strict=True)
        return "".join(f"<{tag}{kind}>{styled([cell])}</{tag}>" for cell, kind in pairs)

    ends = last or [""] * len(rows)
    body = (f"<tr>{cells('td', row)}{end}</tr>" for row, end in zip(rows, ends, strict=True))
    head = f"<tr>{cells('th', header)}{'<th></th>' * bool(last)}</tr>"
    return "\n".join(["<table>", head, *body, "</table>"])


def bar(zero: float, end: float, tint: str) -> str:
    """A table cell with a bar between two shares of its width."""
    shape = f'x="{min(zero, end):.1%}" width="{abs(end - zero):.1%}" height="100%" rx="2"'
    axis = f'<rect class="frame" x="{zero:.0%}" width="0.1" height="100%"/>'
    drawing = f'<svg aria-hidden="true"><rect class="{tint}" {shape}/>{axis}</svg>'
    return f'<td class="bar">{drawing}</td>'
