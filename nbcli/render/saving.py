"""Where a page is written, and what it must not be written over."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from nbcli.errors import InputError
from nbcli.readers import split_source
from nbcli.readers.streams import STDIN
from nbcli.render.screen import STRONG, Line, Styled
from nbcli.store.files import locked, replace

_PAGE_START = re.compile(rb"(\xef\xbb\xbf)?\s*(<!doctype html|<html)", re.IGNORECASE)


class PageFile:
    """Made before the work, so that a refusal comes at once. `inputs` are the model and sources."""

    def __init__(self, path: str, inputs: Sequence[str]) -> None:
        self._path = os.path.expanduser(path)
        if problem := _problem(self._path, inputs):
            raise InputError(f"{path}: {problem}; give --html another file, such as report.html")

    def save(self, page: str) -> Line:
        """Returns a line that says so."""
        with locked(self._path):
            replace(self._path, [page.encode(errors="backslashreplace")])
        return ["Wrote ", Styled(self._path, STRONG), "."]


def _problem(path: str, inputs: Sequence[str]) -> str | None:
    target = Path(os.path.realpath(path))
    if (
        path == STDIN
        or path.endswith(os.sep)
        or (os.path.exists(path or ".") and not target.is_file())
    ):
        return "not a plain file"
    if not os.access(target.parent, os.W_OK) or not target.parent.is_dir():
        return "its folder is missing or cannot be written to"
    if any(_holds(split_source(source)[1], target) for source in inputs):
        return "it is among this command's inputs"
    with suppress(FileNotFoundError), target.open("rb") as file:
        if (start := file.read(1024)) and not _PAGE_START.match(start):
            return "it is there already, and is not an HTML page"
    return None


def _holds(source: str, target: Path) -> bool:
    if source != STDIN and Path(os.path.realpath(source)) == target:
        return True
    try:
        identity = os.fstat(0) if source == STDIN else os.stat(source)
        return any(os.path.samestat(identity, place.stat()) for place in (target, *target.parents))
    except OSError:  # One of the two is not there.
        return False
