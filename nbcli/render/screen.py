"""Styled lines and tables. A terminal gets colour and bars from rich; a pipe gets the same words.

Laying tables out here keeps rich, which is slow to import, out of pipes.
"""

from __future__ import annotations

import io
import os
import sys
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from math import inf
from time import monotonic
from typing import TYPE_CHECKING, NamedTuple, TextIO

from nbcli.render import encoded, visible

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress

GOOD, BAD, DOUBTFUL, QUIET, STRONG = "green", "red", "yellow", "dim", "bold"

GAP = "  "
BAR_WIDTH = 20

_EIGHTHS = " ▏▎▍▌▋▊▉"


class Styled(NamedTuple):
    text: str
    style: str = ""


Cell = str | Styled
Line = Sequence[Cell]


class Screen:
    """Standard output or standard error."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.is_terminal = stream.isatty()

    @cached_property
    def _console(self) -> Console:
        from rich.console import Console

        return Console(file=io.StringIO(), force_terminal=True, soft_wrap=True)

    @cached_property
    def width(self) -> int:
        return (
            os.get_terminal_size(self.stream.fileno()).columns if self.is_terminal else 0
        ) or 100

    def render(self, lines: Iterable[Line]) -> bytes:
        if not self.is_terminal:
            plain = (visible("".join(map(text_of, line))).rstrip() for line in lines)
            return encoded("".join([line + "\n" for line in plain]))
        from rich.segment import Segment, Segments

        console, segments = self._console, []
        for line in lines:
            cells = (cell if isinstance(cell, Styled) else Styled(cell) for cell in line)
            segments += [Segment(visible(t), console.get_style(s or "none")) for t, s in cells]
            segments.append(Segment.line())
        with console.capture() as captured:
            console.print(Segments(segments), end="")
        return encoded(captured.get())

    def show(self, lines: Iterable[Line]) -> None:
        self.write(self.render(lines))

    def write(self, data: bytes) -> None:
        self.stream.buffer.write(data)
        self.stream.buffer.flush()

    def room_beside(self, lines: Iterable[Line]) -> int:
        """The columns that are left for one more column of a table."""
        return self.width - max(map(line_width, lines)) - len(GAP)

    def bar(self, share: float, style: str, width: int) -> Styled:
        """On a terminal only."""
        whole, eighths = divmod(round(8 * width * min(share, 1)), 8)
        return Styled(("█" * whole + _EIGHTHS[eighths]).rstrip() if self.is_terminal else "", style)


def stdout() -> Screen:
    return Screen(sys.stdout)


def stderr() -> Screen:
    return Screen(sys.stderr)


def table(header: Sequence[str], rows: Iterable[Line], align: str) -> list[Line]:
    """`align` has `<` or `>` for each column. A column with nothing in it takes no room."""
    grid = [*([[Styled(title, QUIET) for title in header]] if header else []), *rows]
    sizes = [[width_of(visible(text_of(cell))) for cell in row] for row in grid]
    widths = [max(column) for column in zip(*sizes, strict=True)]
    lines: list[Line] = []
    for row, row_sizes in zip(grid, sizes, strict=True):
        line: list[Cell] = []
        for cell, size, width, side in zip(row, row_sizes, widths, align, strict=True):
            gap = " " * (width - size)
            line += ([cell, gap, GAP] if side == "<" else [gap, cell, GAP]) if width else []
        while line and not text_of(line[-1]).strip():
            line.pop()
        lines.append(line)
    return lines


def beside(lines: Sequence[Line], cells: Sequence[Cell]) -> list[Line]:
    """A table with one more column, in which the first cell goes beside the header."""
    width = max(map(line_width, lines))
    return [
        [*line, " " * (width - line_width(line)) + GAP, cell] if text_of(cell) else line
        for line, cell in zip(lines, cells, strict=True)
    ]


def percent(share: float) -> str:
    """To one decimal, but never rounded up to certainty."""
    return f"{min(share, 0.999):.1%}" if share < 1 else "100.0%"


def plural(count: int, noun: str, many: str = "") -> str:
    return f"{count:,} {noun if count == 1 else many or noun + 's'}"


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else text[: max(width - 3, 1)] + "..."


def fitted(text: str, room: int) -> str:
    """Cut to so many columns of a terminal."""
    text = visible(text)
    if width_of(text) <= room:
        return text
    text = text[: max(room - 3, 0)]
    while text and width_of(text) > room - 3:
        text = text[:-1]
    return text + "..."


def text_of(cell: Cell) -> str:
    return cell if isinstance(cell, str) else cell.text


def line_width(line: Line) -> int:
    return width_of(visible("".join(map(text_of, line))))


def width_of(text: str) -> int:
    if text.isascii():
        return len(text)
    spacing = (c for c in text if unicodedata.category(c) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in spacing)


_PATIENCE = 0.3  # seconds


class Bar:
    """`total` is asked only if the bar appears, and may not know."""

    def __init__(self, screen: Screen, wanted: bool, total: Callable[[], int | None]) -> None:
        self._screen, self._total = screen, total
        self._due = monotonic() + _PATIENCE if wanted and screen.is_terminal else inf
        self._progress: Progress | None = None

    def update(self, text: str, done: int, total: int | None = None) -> None:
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
