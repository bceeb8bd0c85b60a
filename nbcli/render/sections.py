"""The parts of a report, which a terminal and a page each lay out in their own way."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from textwrap import wrap
from typing import NamedTuple

from nbcli.render.screen import (
    BAR_WIDTH,
    QUIET,
    STRONG,
    Cell,
    Line,
    Screen,
    Styled,
    beside,
    fitted,
    table,
)

_LEAST_PROSE = 32  # columns, under which a row's prose gets a line of its own


class Section(NamedTuple):
    title: str
    header: Sequence[str] = ()
    rows: Sequence[Line] = ()
    align: str = ""
    notes: Sequence[Cell] = ()  # paragraphs, after the table
    # For each row, a share to draw as a bar, or else running text to cut to the room that is left.
    bars: Sequence[float] = ()
    prose: Sequence[str] = ()


def section_lines(screen: Screen, sections: Iterable[Section]) -> list[Line]:
    lines: list[Line] = []
    for section in sections:
        lines += [[], [Styled(section.title, STRONG)]] if section.title else []
        lines += _table(screen, section) if section.rows else []
        for note in section.notes:
            text, style = note if isinstance(note, Styled) else Styled(note, QUIET)
            pieces = wrap(text, min(screen.width, 100), break_on_hyphens=False)
            lines += [[Styled(piece, style)] for piece in pieces]
    return lines


def _table(screen: Screen, section: Section) -> list[Line]:
    lines = table(section.header, section.rows, section.align)
    room, header = screen.room_beside(lines), [""] * bool(section.header)
    if section.bars and room >= BAR_WIDTH // 2:
        bars = (screen.bar(share, "cyan", min(room, BAR_WIDTH)) for share in section.bars)
        return beside(lines, [*header, *bars])
    if not section.prose:
        return lines
    prose = [*header, *section.prose]
    if room >= _LEAST_PROSE:
        return beside(lines, [Styled(fitted(text, room), QUIET) for text in prose])
    laid: list[Line] = []
    for line, text in zip(lines, prose, strict=True):
        laid += [line, [Styled("    " + fitted(text, screen.width - 4), QUIET)]] if text else [line]
    return laid
