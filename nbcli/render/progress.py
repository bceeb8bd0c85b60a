"""A progress bar that appears on a terminal once the work has gone on for a moment."""

from __future__ import annotations

from collections.abc import Callable
from math import inf
from time import monotonic
from typing import TYPE_CHECKING

from nbcli.render.screen import Screen

if TYPE_CHECKING:
    from rich.progress import Progress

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
