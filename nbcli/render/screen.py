"""Styled lines and tables. A terminal gets colour and bars from rich; a pipe gets the same words.

Laying tables out here keeps rich, which is slow to import, out of pipes.
"""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import repeat, zip_longest
from math import inf
from time import monotonic
from typing import TYPE_CHECKING, NamedTuple, TextIO

from nbcli.errors import naming
from nbcli.render import encoded, fitted, visible, width_of

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress

GOOD, BAD, DOUBTFUL, QUIET, STRONG = "green", "red", "yellow", "dim", "bold"

_GAP = "  "
_LEAST_BAR, _BAR_WIDTH = 7, 25  # columns
_LEAST_PROSE = 32  # columns, under which a row's prose gets a line of its own
_EIGHTHS = " ▏▎▍▌▋▊▉"
_PROGRESS_DELAY = 0.3  # seconds


class Styled(NamedTuple):
    """Text with a style as rich spells it, such as "bold green"."""

    text: str
    style: str = ""


Cell = str | Styled
Line = Sequence[Cell]


class Section(NamedTuple):
    """A part of a report, which a terminal and a page each lay out in their own way."""

    title: str
    header: Sequence[str] = ()
    rows: Sequence[Line] = ()
    align: str = ""
    notes: Sequence[Cell] = ()  # paragraphs, after the table
    # For each row, a share to draw as a bar, or else running text to cut to the room that is left.
    bars: Sequence[float] = ()
    prose: Sequence[str] = ()
    tints: Sequence[str] = ()  # the bars' styles, where they differ
    is_signed: bool = False  # The bars then go from -1 to 1, either side of an axis.


class Screen:
    """Standard output or standard error."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.is_terminal = stream.isatty()

    @cached_property
    def _console(self) -> Console:
        from rich.console import Console

        return Console(file=io.StringIO(), force_terminal=True, soft_wrap=True)

    @property
    def width(self) -> int:
        return self._size().columns or 100

    @property
    def height(self) -> int:
        return self._size().lines or 24

    def _size(self) -> os.terminal_size:
        if self.is_terminal:
            return os.get_terminal_size(self.stream.fileno())
        return os.terminal_size((0, 0))

    @contextmanager
    def whole(self) -> Iterator[None]:
        """Take over the terminal, without a cursor or wrapping, and give it back as it was."""
        self.write(b"\x1b[?1049h\x1b[?25l\x1b[?7l")
        try:
            yield
        finally:
            self.write(b"\x1b[?7h\x1b[?25h\x1b[?1049l")

    def fill(self, lines: Sequence[Line]) -> None:
        """Draw over the `whole` screen. Each row is cleared as it is drawn, so nothing flickers."""
        rows = self.render(lines[-self.height :]).splitlines()
        self.write(b"\x1b[H\x1b[K" + b"\r\n\x1b[K".join(rows) + b"\x1b[J")

    def wrapped(self, running: Line, width: int) -> list[Line]:
        """Running text, which may have line ends and tabs, broken between its words."""
        from rich.text import Text

        text = Text()
        for words, style in map(as_styled, running):
            text.append("\n".join(map(visible, words.expandtabs(4).split("\n"))), style)
        rows = (row.render(self._console) for row in text.wrap(self._console, width))
        return [[Styled(part.text, str(part.style or "")) for part in row] for row in rows]

    def render(self, lines: Iterable[Line]) -> bytes:
        """The bytes that `show` would write."""
        if not self.is_terminal:
            plain = (visible("".join(map(_text_of, line))).rstrip() for line in lines)
            return encoded("".join([line + "\n" for line in plain]))
        from rich.segment import Segment, Segments

        console, segments = self._console, []
        for line in lines:
            cells = map(as_styled, line)
            segments += [Segment(visible(t), console.get_style(s or "none")) for t, s in cells]
            segments.append(Segment.line())
        with console.capture() as captured:
            console.print(Segments(segments), end="")
        return encoded(captured.get())

    def show(self, lines: Iterable[Line]) -> None:
        """Print lines, with their styles if this is a terminal."""
        self.write(self.render(lines))

    def write(self, data: bytes) -> None:
        """Write and flush."""
        with naming("the output"):
            self.stream.buffer.write(data)
            self.stream.buffer.flush()

    def laid_out(self, sections: Iterable[Section]) -> list[Line]:
        """Each section's title, table and notes, to fit the screen's width."""
        from textwrap import wrap

        lines: list[Line] = []
        for section in sections:
            lines += [[], [Styled(section.title, STRONG)]] if section.title else []
            lines += self._table(section) if section.rows else []
            for text, style in (as_styled(note, QUIET) for note in section.notes):
                pieces = wrap(text, min(self.width, 100), break_on_hyphens=False)
                lines += [[Styled(piece, style)] for piece in pieces]
        return lines

    def _table(self, section: Section) -> list[Line]:
        lines = table(section.header, section.rows, section.align)
        room = self.width - max(map(_line_width, lines)) - len(_GAP)
        header = [""] * bool(section.header)
        if section.bars and self.is_terminal and room >= _LEAST_BAR:
            pairs = zip(section.bars, section.tints or repeat("cyan"), strict=False)
            draw = _signed_bar if section.is_signed else _bar
            return _beside(lines, [*header, *(draw(*bar, min(room, _BAR_WIDTH)) for bar in pairs)])
        if not section.prose:
            return lines
        prose = [*header, *section.prose]
        if room >= _LEAST_PROSE:
            return _beside(lines, [Styled(fitted(text, room), QUIET) for text in prose])
        laid: list[Line] = []
        for line, text in zip(lines, prose, strict=True):
            below = [Styled("    " + fitted(text, self.width - 4), QUIET)]
            laid += [line, below] if text else [line]
        return laid


def stdout() -> Screen:
    """For results."""
    return Screen(sys.stdout)


def stderr() -> Screen:
    """For reports and errors."""
    return Screen(sys.stderr)


def table(header: Sequence[str], rows: Iterable[Line], align: str) -> list[Line]:
    """`align` has `<` or `>` for each column. A column with nothing in it takes no room."""
    grid = [*([[Styled(title, QUIET) for title in header]] if header else []), *rows]
    sizes = [[width_of(visible(_text_of(cell))) for cell in row] for row in grid]
    widths = [max(column) for column in zip(*sizes, strict=True)]
    lines: list[Line] = []
    for row, row_sizes in zip(grid, sizes, strict=True):
        line: list[Cell] = []
        for cell, size, width, side in zip(row, row_sizes, widths, align, strict=True):
            gap = " " * (width - size)
            line += ([cell, gap, _GAP] if side == "<" else [gap, cell, _GAP]) if width else []
        while line and not _text_of(line[-1]).strip():
            line.pop()
        lines.append(line)
    return lines


def _beside(lines: Sequence[Line], cells: Sequence[Cell]) -> list[Line]:
    """A table with one more column, in which the first cell goes beside the header."""
    width = max(map(_line_width, lines))
    return [
        [*line, " " * (width - _line_width(line)) + _GAP, cell] if _text_of(cell) else line
        for line, cell in zip_longest(lines, cells, fillvalue="")
    ]


def _bar(share: float, style: str, width: int) -> Styled:
    whole, eighths = divmod(round(8 * width * min(share, 1)), 8)
    return Styled(("█" * whole + _EIGHTHS[eighths]).rstrip(), style)


def _signed_bar(share: float, style: str, width: int) -> Styled:
    side = (width - 1) // 2
    whole, half = divmod(round(2 * side * max(-share, 0)), 2)
    left, right = "▐" * half + "█" * whole, _bar(max(share, 0), style, side).text
    return Styled(f"{left:>{side}}│{right}", style)


def as_styled(cell: Cell, style: str = "") -> Styled:
    """`style` is for a cell that has none."""
    return cell if isinstance(cell, Styled) else Styled(cell, style)


def _text_of(cell: Cell) -> str:
    return cell if isinstance(cell, str) else cell.text


def _line_width(line: Line) -> int:
    return width_of(visible("".join(map(_text_of, line))))


class Bar:
    """A progress bar for slow work. `total` is asked only if the bar appears, and may not know."""

    def __init__(self, screen: Screen, wanted: bool, total: Callable[[], int | None]) -> None:
        self._screen, self._total = screen, total
        self._due = monotonic() + _PROGRESS_DELAY if wanted and screen.is_terminal else inf
        self._progress: Progress | None = None

    def update(self, text: str, done: int, total: int | None = None) -> None:
        """Show how far the work has come, once it has taken a while."""
        if monotonic() < self._due:
            return
        progress = self._progress = self._progress or self._start()
        (task,) = progress.task_ids
        progress.update(task, description=text, completed=done, total=total, refresh=True)

    def skip_wait(self) -> None:
        """For work whose updates are far apart: the next one shows the bar."""
        self._due = 0 if self._due < inf else inf

    def close(self) -> None:
        """A later update shows it again."""
        if self._progress:
            self._progress.stop()
            self._progress = None

    def _start(self) -> Progress:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

        # No refresh thread, since workers are forked while it shows.
        progress = Progress(
            BarColumn(),
            TaskProgressColumn(),
            TextColumn("{task.description}", markup=False),
            console=Console(file=self._screen.stream),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        progress.add_task("", total=self._total())
        progress.start()
        return progress
