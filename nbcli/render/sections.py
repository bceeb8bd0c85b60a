"""The parts of a report, which a terminal and a page each lay out in their own way."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from textwrap import wrap
from typing import NamedTuple

from nbcli.render.escaping import visible
from nbcli.render.screen import QUIET, STRONG, Cell, Line, Screen, Styled, table, text_of, width_of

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


def fitted(text: str, room: int) -> str:
    """Cut to so many columns of a terminal."""
    text = visible(text)
    if width_of(text) <= room:
        return text
    text = text[: max(room - 3, 0)]
    while text and width_of(text) > room - 3:
        text = text[:-1]
    return text + "..."


def _table(screen: Screen, section: Section) -> list[Line]:
    lines = table(section.header, section.rows, section.align)
    widths = [width_of(visible("".join(map(text_of, line)))) for line in lines]
    room, first = screen.width - max(widths) - 2, len(lines) - len(section.rows)
    laid = lines[:first]
    for row, (line, width) in enumerate(zip(lines[first:], widths[first:], strict=True)):
        gap = " " * (max(widths) - width + 2)
        if section.bars and room >= 10:
            laid.append([*line, gap, screen.bar(section.bars[row], "cyan", min(room, 20))])
        elif section.prose and room >= _LEAST_PROSE:
            laid.append([*line, gap, Styled(fitted(section.prose[row], room), QUIET)])
        elif section.prose and section.prose[row]:
            laid += [line, [Styled("    " + fitted(section.prose[row], screen.width - 4), QUIET)]]
        else:
            laid.append(line)
    return laid
