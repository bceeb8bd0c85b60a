"""Options to what a command works on: its settings, its model and its documents."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import click

import nbcli
from nbcli.cli import ERROR, complain
from nbcli.documents import Receipt, Schema, strictly
from nbcli.errors import InputError
from nbcli.render.progress import Bar
from nbcli.render.screen import QUIET, Line, Styled, plural, stderr
from nbcli.settings import Settings

if TYPE_CHECKING:
    from nbcli.inputs import Listed
    from nbcli.readers import Reader


def settings_in(given: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that the user chose."""
    return {name: given[name] for name in Settings._fields if given.get(name) is not None}


def model_for(path: str, given: Mapping[str, Any]) -> nbcli.Model:
    return nbcli.load(path).with_settings(**settings_in(given))


def is_typed(sources: Sequence[str]) -> bool:
    """Whether the document would come from the keyboard."""
    return not sources and sys.stdin is not None and sys.stdin.isatty()


def reader_for(
    sources: Sequence[str],
    given: Mapping[str, Any],
    schema: Schema | None,
    labelled: bool = False,
    one_message: bool = False,
) -> Reader:
    from nbcli.readers import Reader, ReadOptions

    if is_typed(sources):
        stderr().show([[Styled("Type the text, then Ctrl-D on a new line.", QUIET)]])
    named = Schema(given.get("label"), *(given.get(kind, ()) for kind in Schema._fields[1:]))
    lines, ignore = given.get("lines", False), given.get("ignore", ())
    return Reader(
        sources or ["-"],
        ReadOptions(labelled, lines, one_message, schema=schema, columns=named, ignore=ignore),
    )


def asked_about(
    sources: Sequence[str], given: Mapping[str, Any], schema: Schema
) -> Reader | Listed:
    """The row of `--set`, or else the sources."""
    if not given["row"]:
        return reader_for(sources, given, schema)
    if sources or given["lines"]:
        raise click.UsageError("Give either --set or sources, not both.")
    from nbcli.inputs import Listed

    names = {name.casefold(): name for name in (*schema.text, *schema.category, *schema.number)}
    row = {}
    for setting in given["row"]:
        name, is_set, value = setting.partition("=")
        if not is_set or name.strip().casefold() not in names:
            listed = ", ".join(names.values()) or "none, since it was not trained on a table"
            raise InputError(
                f"--set {setting}: give COLUMN=VALUE; the model's columns are {listed}"
            )
        row[names[name.strip().casefold()]] = value
    return Listed([(None, row)], schema)


class Report:
    """Watches a command read: shows progress and problems as they come, and notes at the end."""

    def __init__(
        self, source: Reader | Listed, quiet: bool, strict: bool = False, with_bar: bool = True
    ) -> None:
        self.status = 0
        self.documents = 0
        self._source, self._quiet, self._strict = source, quiet, strict
        self._skipped: Counter[str] = Counter()
        self._bytes = 0
        self.bar = Bar(stderr(), with_bar and not quiet, source.size)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: object, _traceback: object) -> None:
        self.bar.close()
        if isinstance(error, BrokenPipeError) and self.status:
            raise click.exceptions.Exit(self.status)

    def __call__(self, receipt: Receipt) -> None:
        if self._strict:
            strictly(receipt)
        for problem in receipt.problems:
            self.fail(problem)
        self._skipped += receipt.skipped
        self._bytes += receipt.size
        self.documents += receipt.documents
        self.bar.update(plural(self.documents, "document"), self._bytes)

    def fail(self, problem: str) -> None:
        """Go on, but end with an error status."""
        self.bar.close()
        complain(problem)
        self.status = ERROR

    def conclude(self, summary: Sequence[Line] = ()) -> int:
        """Show the notes and the summary, and return the exit status."""
        self.bar.close()
        skipped = [f"Skipped {reason}: {count:,}." for reason, count in self._skipped.items()]
        lines = [*([note] for note in [*self._source.notes, *skipped]), *summary]
        if lines and not self._quiet:
            stderr().show(lines)
        return self.status
