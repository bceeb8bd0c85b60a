"""Files of results: how each kind is written, and what it must not be written over."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

from nbcli.documents import Sheet
from nbcli.errors import InputError
from nbcli.readers import split_source
from nbcli.readers.streams import STDIN
from nbcli.render import csv_text, encoded
from nbcli.render.screen import STRONG, Line, Styled
from nbcli.store.files import locked, replace

_SUFFIXES = (".xlsx", ".csv", ".tsv", ".jsonl")
_PAGE_START = re.compile(rb"(\xef\xbb\xbf)?\s*(<!doctype html|<html)", re.IGNORECASE)


class _File:
    """Made before the work, so that a refusal comes at once. `inputs` are the model and sources."""

    way_out: str

    def __init__(self, path: str, inputs: Sequence[str]) -> None:
        self.path = os.path.expanduser(path)
        if problem := _problem(self.path, inputs) or self._unfit():
            raise InputError(f"{path}: {problem}; {self.way_out}")

    def _unfit(self) -> str | None:
        raise NotImplementedError

    def _write(self, pieces: Iterable[bytes]) -> Line:
        """Whole or not at all. Returns a line that says so."""
        with locked(self.path):
            replace(self.path, pieces)
        return ["Wrote ", Styled(self.path, STRONG), "."]


class PageFile(_File):
    way_out = "give --html another file, such as report.html"

    def save(self, page: str) -> Line:
        return self._write([page.encode(errors="backslashreplace")])

    def _unfit(self) -> str | None:
        with suppress(FileNotFoundError), open(self.path, "rb") as file:
            if (start := file.read(1024)) and not _PAGE_START.match(start):
                return "it is there already, and is not an HTML page"
        return None


class ResultsFile(_File):
    way_out = "give -o another file, such as results.xlsx"

    @property
    def format(self) -> str:
        """What `save` takes: lines of "json", or a "sheet" at a time."""
        return "json" if self._suffix == ".jsonl" else "sheet"

    @property
    def _suffix(self) -> str:
        return os.path.splitext(self.path)[1].lower()

    def save(self, pieces: Iterable[bytes | Sheet]) -> Line:
        if self.format == "json":
            return self._write(piece for piece in pieces if isinstance(piece, bytes))
        sheets = (piece for piece in pieces if isinstance(piece, Sheet))
        first = next(sheets, Sheet([], []))
        if self._suffix != ".xlsx":
            return self._write(_delimited(first, sheets, self._suffix))
        from nbcli.render.workbook import workbook

        return self._write([workbook(first.header, chain([first], sheets))])

    def _unfit(self) -> str | None:
        listed = f"{', '.join(_SUFFIXES[:-1])} or {_SUFFIXES[-1]}"
        return None if self._suffix in _SUFFIXES else f"its name does not end in {listed}"


def _delimited(first: Sheet, others: Iterable[Sheet], suffix: str) -> Iterable[bytes]:
    """In the dialect of the first."""
    delimiter, decimal, encoding, preamble = first.dialect
    if suffix == ".tsv":
        delimiter, preamble = "\t", preamble.partition("sep=")[0]
    delimiter = delimiter or (";" if decimal == "," else ",")

    def rows(sheet: Sheet) -> Iterator[Sequence[str]]:
        for row in sheet.rows:
            marked = sheet.figures if decimal != "." else None
            yield (
                [c.replace(".", decimal) if at in marked else c for at, c in enumerate(row)]
                if marked
                else row
            )

    head = preamble + csv_text([first.header] if first.header else [], delimiter)
    texts = chain([head], (csv_text(rows(sheet), delimiter) for sheet in chain([first], others)))
    if encoding == "utf-8":
        return map(encoded, texts)
    text = "".join(texts)
    try:
        return [text.encode(encoding)]
    except UnicodeEncodeError:  # Some class's name is beyond the code page.
        return [encoded("\ufeff" + text.removeprefix("\ufeff"))]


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
    return None


def _holds(source: str, target: Path) -> bool:
    if source != STDIN and Path(os.path.realpath(source)) == target:
        return True
    try:
        identity = os.fstat(0) if source == STDIN else os.stat(source)
        return any(os.path.samestat(identity, place.stat()) for place in (target, *target.parents))
    except OSError:  # One of the two is not there.
        return False
