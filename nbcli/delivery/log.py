"""An account's log: a line for each move and each lesson."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable
from contextlib import suppress

from nbcli.delivery.moving import write_like_folder
from nbcli.documents import Content

MOST_LINES = 1000  # lessons of one run that are logged one by one
_MOST_BYTES = 1_000_000
_MOST_CHARACTERS = 100  # of a sender or a subject
_TIME = "%Y-%m-%d %H:%M:%S"


def log_line(what: str, why: str, content: Content | None = None) -> str:
    """With the message's sender and subject, if it is given."""
    parts = [time.strftime(_TIME), what, why]
    if content:
        fields = dict(reversed(content.fields))
        parts += [fields.get(name, "")[:_MOST_CHARACTERS] for name in ("from", "subject")]
    # A sender must be able neither to command a terminal nor to forge a line or a column.
    safe = ("".join(c if c.isprintable() and c != "|" else " " for c in part) for part in parts)
    return " | ".join(safe)


class Log:
    """Its files are replaced whole, so a kill leaves no half line. Hold the account's lock."""

    def __init__(self, folder: str) -> None:
        self._path = os.path.join(folder, "nb.log")
        self._older = f"{self._path}.1"

    def add(self, lines: Iterable[str], may_repeat: bool = False) -> None:
        """If a killed run `may_repeat` lines, those that are there already are left out."""
        held = _lines(self._path)
        repeats = set(held if may_repeat else ())
        if new := [line for line in lines if line not in repeats]:
            if held and len("\n".join(held + new).encode()) >= _MOST_BYTES:
                os.replace(self._path, self._older)
                held = []
            write_like_folder(self._path, "\n".join([*held, *new, ""]).encode())

    def scrub(self, contents: Iterable[Content]) -> None:
        """Take these messages' senders and subjects off their lines."""
        ends = {log_line("", "", content).split(" | ", 3)[3] for content in contents}
        for path in self._older, self._path:
            rows = [line.split(" | ", 3) for line in _lines(path)]
            if any(row[-1] in ends for row in rows):
                kept = (" | ".join(row[:3] if row[-1] in ends else row) + "\n" for row in rows)
                write_like_folder(path, "".join(kept).encode())

    def since(self, start: float) -> list[list[str]]:
        """The columns of each line from this time on."""
        first = time.strftime(_TIME, time.localtime(start))
        return [n.split(" | ") for n in _lines(self._older) + _lines(self._path) if n >= first]


def _lines(path: str) -> list[str]:
    with suppress(FileNotFoundError), open(path, encoding="utf-8", errors="replace") as file:
        return file.read().splitlines()
    return []
